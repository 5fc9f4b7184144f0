/* Samples that carry a copy of the top of the user stack. They need neither BPF nor root. */
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/records/samples.h"
#include "sampling/record/buffers.h"
#include "sampling/record/source.h"
#include "sampling/record/threads.h"

#define MOST_BUFFER_BYTES (4 << 20)
#define LEAST_BUFFER_BYTES (64 << 10)
#define ALL_BUFFERS_BYTES (64 << 20)
/* A record has a 16-bit size, and must also hold the registers and the kernel's frames. */
#define MOST_STACK_BYTES (60 << 10)
#define LEAST_STACK_BYTES (8 << 10)
#define STACKS_PER_BUFFER 16
#define DELIVERY_NS (5 * NS_PER_MS) /* at most, in one tick */

struct stack_copy_source {
    struct sample_source source;
    const struct collector_env *env;
    const struct event_selection *selection;
    const struct perf_fds *fds;
    struct buffers *buffers;
    size_t buffer_bytes, stack_bytes;
    struct idmap events; /* from the kernel's id of a descriptor to the u32 place of its event */
    raw_records records;
    struct thread_names names;
    pid_t own_pid;
    s64 swept_ns;
    u64 lost, throttled;
    bool kernel_counts_losses, noted_untold;
};

struct sample_start {
    struct perf_event_header header;
    u64 address;
    u32 pid, tid;
    u64 time_ns, id;
    u32 cpu, reserved;
    u64 rest[];
};

struct task_change {
    struct perf_event_header header;
    union {
        struct {
            u32 pid, tid;
            char name[8]; /* or more */
        } comm;
        struct {
            u32 pid, parent_pid, tid, parent_tid;
        } task;
    };
};

/* The registers and the stack copy, which follow the kernel's frames. */
static struct stacks_sample parse_user_part(const struct sample_start *start, const u64 *word)
{
    const u64 *end = (const u64 *)((const u8 *)start + start->header.size);
    struct stacks_sample user = {(pid_t)start->pid, (s64)start->time_ns, word[0], word + 1};

    if (!user.abi)
        return user;
    word += 1 + __builtin_popcountll(stacks__sample_registers());
    if (*word) {
        user.stack = word + 1;
        user.stack_size = MIN(end[-1], (size_t)(end - word - 2) * sizeof(u64));
    }
    return user;
}

static bool is_among(u64 address, const struct stacks_sample *user)
{
    for (int i = 0; i < __builtin_popcountll(stacks__sample_registers()); i++) {
        if (user->registers[i] == address)
            return true;
    }
    return false;
}

static void take_sample(struct stack_copy_source *self, const struct sample_start *start)
{
    const u32 *event = idmap__find(&self->events, start->id);
    struct stacks *stacks = self->env->stacks;

    if (!event || !start->pid || (pid_t)start->pid == self->own_pid)
        return;
    const struct perf_event_attr *attr = &self->selection->events[*event].attr;
    const u64 *word = start->rest;
    struct sample_record sample = {(s64)start->time_ns, .cpu = start->cpu,
                                   .weight = attr->freq ? *word++ : attr->sample_period};
    struct stacks_sample user = parse_user_part(start, word + 1 + *word);
    u32 flags = !user.abi                             ? TASK_KERNEL
                : user.abi == PERF_SAMPLE_REGS_ABI_32 ? TASK_TARGET | TASK_32_BIT
                                                      : TASK_TARGET;

    sample.task = thread_names__task(&self->names, start->pid, start->tid, flags);
    sample.kernel_stack = stacks__add_kernel_chain(stacks, word + 1, *word);
    sample.stack = stacks__add_sample(stacks, &user);
    if (attr->precise_ip && user.abi && (s64)start->address > 0 && !is_among(start->address, &user))
        sample.place = sample_place(stacks, user.pid, user.time_ns, start->address);
    self->source.sink(self->source.context, *event, &sample);
}

static void take_record(struct stack_copy_source *self, const struct raw_record *record)
{
    const struct task_change *change = (const struct task_change *)record->header;
    u32 type = record->header->type;

    if (type == PERF_RECORD_SAMPLE)
        take_sample(self, (const struct sample_start *)record->header);
    else if (type == PERF_RECORD_COMM)
        thread_names__rename(&self->names, change->comm.tid,
                             (const char *)change + offsetof(struct task_change, comm.name));
    else if (type == PERF_RECORD_FORK)
        thread_names__fork(&self->names, change->task.parent_tid, change->task.tid);
    else if (type == PERF_RECORD_EXIT)
        thread_names__exit(&self->names, change->task.tid, record->time_ns);
    else if (type == PERF_RECORD_THROTTLE)
        self->throttled++;
}

static int by_time(const void *left, const void *right)
{
    const struct raw_record *a = left, *b = right;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

static void count_untold_losses(struct stack_copy_source *self)
{
    u64 overruns = self->kernel_counts_losses ? perf_fds__lost(self->fds) : 0;
    bool untold = buffers__count_untold(self->buffers, overruns);

    if (!untold || !self->source.recording || self->kernel_counts_losses || self->noted_untold)
        return;
    record__note(self->env->writer, NOTE_WARNING, SAMPLES_TOPIC,
                 "a CPU's buffer was full after its last sample, so on this kernel lost_samples "
                 "may be too low");
    self->noted_untold = true;
}

static void stack_copy_source__deliver(struct sample_source *source, bool all)
{
    struct stack_copy_source *self = (struct stack_copy_source *)source;
    s64 now = clock__now();
    size_t done = 0;

    if (self->buffers && all)
        count_untold_losses(self);
    /* A backlog stays where its size is bounded. */
    if (self->buffers && (all || !self->records.count)) {
        u64 lost = buffers__take(self->buffers, &self->records);

        self->lost += source->recording ? lost : 0;
        vec_sort(&self->records, by_time);
    }
    for (; done < self->records.count && (all || clock__now() - now < DELIVERY_NS); done++) {
        take_record(self, &self->records.items[done]);
        free(self->records.items[done].header);
    }
    vec_drop_front(&self->records, done);
    if (!all && now - self->swept_ns < NS_PER_S)
        return;
    thread_names__sweep(&self->names, now - 5 * NS_PER_S);
    record__tally(self->env->writer, "lost_samples", self->lost);
    record__tally(self->env->writer, "sampling_throttled", self->throttled);
    self->lost = self->throttled = 0;
    self->swept_ns = now;
}

static const struct event *first_sampled(const struct event_selection *selection)
{
    const struct event *event = selection->events;

    while (!event->attr.sample_period)
        event++;
    return event;
}

static void shape(void *context, const struct event *event, struct perf_event_attr *attr)
{
    const struct stack_copy_source *self = context;

    if (!attr->sample_period)
        return;
    attr->sample_type = BUFFER_SAMPLE_TYPE | (attr->freq ? PERF_SAMPLE_PERIOD : 0);
    attr->read_format |= self->kernel_counts_losses ? PERF_FORMAT_LOST : 0;
    attr->sample_regs_user = stacks__sample_registers();
    attr->sample_stack_user = self->stack_bytes;
    attr->exclude_callchain_user = 1;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->exclude_idle = event->measure == MEASURE_TIME;
    attr->sample_id_all = 1;
    attr->comm = attr->task = event == first_sampled(self->selection);
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    attr->watermark = 1;
    attr->wakeup_watermark = self->buffer_bytes / 4;
}

static int learn_ids(struct stack_copy_source *self, const struct perf_fds *fds)
{
    vec_each(perf, fds) {
        u64 id;

        if (ioctl(perf->fd, PERF_EVENT_IOC_ID, &id))
            return fail_errno("cannot identify a perf event");
        u32 *event = idmap__put(&self->events, id);

        if (!event)
            return fail_memory();
        *event = perf->event;
    }
    return 0;
}

static size_t first_buffer_bytes(const struct collect_options *options, size_t cpus)
{
    size_t wanted = MIN(MOST_BUFFER_BYTES, ALL_BUFFERS_BYTES / MAX(cpus, 1));
    size_t bytes = MAX(LEAST_BUFFER_BYTES, sysconf(_SC_PAGESIZE));

    while (bytes * 2 <= (options->buffer_bytes ? options->buffer_bytes : wanted))
        bytes *= 2;
    return bytes;
}

/* How much memory a user may lock shows only by trying. */
static int stack_copy_source__open_events(struct sample_source *source, struct perf_fds *fds,
                                          struct event_selection *selection, struct perf_plan plan)
{
    struct stack_copy_source *self = (struct stack_copy_source *)source;

    plan.for_each_cpu = true;
    plan.shape = shape;
    plan.context = self;
    self->selection = selection;
    self->fds = fds;
    /* Linux 6.0 began to, and so do late patch levels of some older ones. */
    self->kernel_counts_losses = !perf__try(PERF_FORMAT_LOST);
    self->buffer_bytes = first_buffer_bytes(self->env->options, plan.cores->online.count);
    for (;; self->buffer_bytes /= 2) {
        self->stack_bytes =
            MIN(MAX(self->buffer_bytes / STACKS_PER_BUFFER, LEAST_STACK_BYTES), MOST_STACK_BYTES);
        int err = perf_fds__open(fds, selection, &plan);

        if (err)
            return err;
        err = buffers__open(fds, selection, self->buffer_bytes, self->stack_bytes, &self->buffers);
        if (!err)
            break;
        perf_fds__close(fds);
        if ((err != -EPERM && err != -ENOMEM) || self->buffer_bytes <= LEAST_BUFFER_BYTES)
            return err == -EINVAL ? -ENOTSUP : err;
    }
    record__number_fact(self->env->writer, "sampled_stack_bytes", (s64)self->stack_bytes);
    return learn_ids(self, fds);
}

static void stack_copy_source__close(struct sample_source *source)
{
    struct stack_copy_source *self = (struct stack_copy_source *)source;

    buffers__close(self->buffers);
    vec_each(record, &self->records)
        free(record->header);
    vec_free(&self->records);
    idmap__free(&self->events);
    idmap__free(&self->names.by_tid);
    free(self);
}

int stack_copy_source__open(const struct collector_env *env, struct sample_source **source)
{
    struct stack_copy_source *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->source = (struct sample_source){"copies", stack_copy_source__open_events,
                                          stack_copy_source__deliver, stack_copy_source__close};
    self->env = env;
    self->events = IDMAP(u32);
    self->names =
        (struct thread_names){env->writer, env->containers, .by_tid = IDMAP(struct thread_name)};
    self->own_pid = getpid();
    *source = &self->source;
    return 0;
}
