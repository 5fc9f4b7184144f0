/* Records how the targets' threads spend their time, and where they wait for I/O. */
#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "cpustate/record/thread_spans.h"
#include "cpustate/record/waits.skel.h"
#include "probe/collector.h"
#include "probe/task_iter.h"
#include "probe/trigger.h"
#include "result/held_ids.h"
#include "result/records/core.h"
#include "result/sums.h"

struct waits {
    const struct collector_env *env;
    struct writer *writer;
    struct probe *probe;
    struct waits_bpf *bpf;
    struct thread_slot *slots;
    struct task_iter iter;
    struct thread_spans spans;
    VEC(struct thread_clock) clocks; /* those of this drain, to be put in order */
    struct idmap totals;
    bool recording;
    u64 lost;
};

static void add_total(struct waits *self, const struct wait_total_record *gain)
{
    u64 key = hash_add(hash_add(hash_add(0, gain->task), gain->stack), gain->kind);
    struct wait_total_record *total = idmap__put(&self->totals, key);

    if (!total) {
        self->lost += gain->count;
    } else if (!total->count) {
        *total = *gain;
    } else {
        span__extend(&total->time_ns, &total->duration_ns, gain->time_ns,
                     gain->time_ns + (s64)gain->duration_ns);
        total->count += gain->count;
        total->wait_ns += gain->wait_ns;
        total->max_ns = MAX(total->max_ns, gain->max_ns);
    }
}

static void take_total(void *context, const void *event, UNUSED size_t size)
{
    add_total(context, &((const struct wait_total_event *)event)->total);
}

static void take_wait(void *context, const void *event, UNUSED size_t size)
{
    const struct waits *self = context;
    const struct wait_record *wait = &((const struct wait_event *)event)->wait;

    writer__add(self->writer, &wait_type, wait);
    trigger__offer_wait(self->env->trigger, wait);
}

static void take_clock(void *context, const void *event, UNUSED size_t size)
{
    struct waits *self = context;

    if (vec_push(&self->clocks, *(const struct thread_clock *)event))
        self->lost++;
}

/* When recording ends, the kernel still holds some waits, and the thread may be in one. */
static void add_last_waits(struct waits *self, const struct thread *thread,
                           const struct thread_clock *clock, bool woken)
{
    s64 until_ns = clock->until_ns;
    struct wait_record wait = {
        .time_ns = clock->since_ns,
        .duration_ns = until_ns - clock->since_ns,
        .task = clock->task,
        .stack = thread->wait_stack,
        .kind = thread->wait_kind,
        .flags = thread->wait_flags | (woken ? 0 : WAIT_UNFINISHED),
    };

    if (thread->recent.total.count)
        add_total(self, &thread->recent.total);
    if (clock->state != THREAD_IOWAIT || until_ns <= clock->since_ns)
        return;
    writer__add(self->writer, &wait_type, &wait);
    add_total(self,
              &(struct wait_total_record){wait.time_ns, wait.duration_ns, wait.task, wait.stack,
                                          wait.kind, 1, wait.duration_ns, wait.duration_ns});
}

/* With no wake-up to go by, an asynchronous wait is for storage if a file operation is pending. */
static bool awaits_operation(const struct collector_env *env, const struct thread *thread)
{
    return wait_kind__is_async(thread->wait_kind) && thread->clock.state == THREAD_ASLEEP &&
           env->has_pending_operation &&
           env->has_pending_operation(env->operations, thread->clock.task);
}

/* Those that were asleep when their clocks started are left to blocked.c. */
static void write_if_stuck(const struct waits *self, const struct thread *thread)
{
    const struct thread_clock *clock = &thread->clock;
    s64 age_ns = clock->until_ns - clock->since_ns;

    if (clock->state != THREAD_IOWAIT || clock->since_ns == clock->first_ns ||
        age_ns < trigger__stuck_ns(self->env->trigger))
        return;
    struct stuck_record stuck = {
        .time_ns = clock->until_ns,
        .age_ns = age_ns,
        .kind = STUCK_THREAD,
        .count = 1,
        .task = clock->task,
        .stack = thread->wait_stack,
        .wait_kind = thread->wait_kind,
    };

    writer__add(self->writer, &stuck_type, &stuck);
    trigger__offer_stuck(self->env->trigger, &stuck, age_ns);
}

static void take_thread_copy(void *context, const void *event, UNUSED size_t size)
{
    const struct thread *thread = event;
    struct waits *self = context;
    struct thread_clock clock = thread->clock;
    bool woken = clock.state >= THREAD_IOWAIT && thread->wake_up.time_ns >= clock.since_ns;

    if (woken)
        clock.until_ns = MIN(clock.until_ns, thread->wake_up.time_ns);
    else if (self->recording)
        write_if_stuck(self, thread);
    if (!self->recording && awaits_operation(self->env, thread))
        clock.state = THREAD_IOWAIT;
    if (!self->recording)
        add_last_waits(self, thread, &clock, woken);
    else if (wait_is_in_doubt(thread))
        clock.until_ns = clock.since_ns; /* only the wake-up tells what this time was */
    take_clock(self, &clock, sizeof(clock));
}

static int by_time(const void *left, const void *right)
{
    const struct thread_clock *a = left, *b = right;

    return a->since_ns != b->since_ns ? COMPARE(a->since_ns, b->since_ns)
                                      : COMPARE(a->until_ns, b->until_ns);
}

static void add_clocks(struct waits *self)
{
    vec_sort(&self->clocks, by_time);
    vec_each(clock, &self->clocks)
        self->lost += thread_spans__add(&self->spans, clock) != 0;
    self->clocks.count = 0;
}

static void run_round(struct waits *self)
{
    if (task_iter__run(&self->iter, sizeof(struct thread), take_thread_copy, self))
        self->lost++;
    probe__drain(self->probe);
    add_clocks(self);
    thread_spans__end_round(&self->spans);
    writer__add_all(self->writer, &wait_total_type, &self->totals);
    record__tally(self->writer, "lost_waits", self->lost);
    self->lost = 0;
}

static void forget_threads(struct waits *self)
{
    int fd = bpf_map__fd(self->bpf->maps.threads);
    u64 key, next;

    for (size_t i = 0; i < WAIT_SLOTS; i++)
        self->slots[i].slot = (struct slot){0};
    for (int end = bpf_map_get_next_key(fd, NULL, &next); !end;) {
        key = next;
        end = bpf_map_get_next_key(fd, &key, &next);
        bpf_map_delete_elem(fd, &key);
    }
}

static void waits__set_recording(void *context, bool on)
{
    struct waits *self = context;

    if (on == self->recording)
        return;
    if (on)
        forget_threads(self);
    struct waits_bpf__bss switches = *self->bpf->bss;

    switches.recording_since_ns = on ? clock__now() : 0;
    if (bpf_map_update_elem(bpf_map__fd(self->bpf->maps.bss), &(u32){0}, &switches, BPF_ANY))
        record__note(self->writer, NOTE_WARNING, WAITS_TOPIC, "cannot switch recording: %s",
                     strerror(errno));
    self->recording = on;
    run_round(self);
    if (!on)
        thread_spans__end(&self->spans);
}

static void waits__tick(void *context, s64 now_ns)
{
    struct waits *self = context;

    if (!self->recording)
        self->clocks.count = 0;
    else if (now_ns >= self->iter.due_ns)
        run_round(self);
    else
        add_clocks(self);
}

static void hold_thread(void *held, const void *event, UNUSED size_t size)
{
    const struct thread *thread = event;

    held_ids__add(held, thread->clock.task);
    held_ids__add(held, thread->wait_stack);
    held_ids__add(held, thread->recent.total.stack);
}

static void waits__hold(void *context, struct held_ids *held)
{
    struct waits *self = context;
    struct task_iter iter = self->iter; /* a copy, so that the next round is not put off */

    task_iter__run(&iter, sizeof(struct thread), hold_thread, held);
    writer__add_all(self->writer, &wait_total_type, &self->totals);
}

static void waits__stop(void *context)
{
    struct waits *self = context;

    waits__set_recording(self, false);
    writer__add_all(self->writer, &wait_total_type, &self->totals);
}

static void waits__close(void *context)
{
    struct waits *self = context;

    if (!self)
        return;
    task_iter__close(&self->iter);
    if (self->bpf) {
        probe__detach(self->probe, self->bpf->obj);
        probe__unmap_array(self->bpf->maps.thread_slots, self->slots);
    }
    waits_bpf__destroy(self->bpf);
    thread_spans__free(&self->spans);
    vec_free(&self->clocks);
    idmap__free(&self->totals);
    free(self);
}

static int load(struct waits *self)
{
    self->bpf = waits_bpf__open_fitted();
    if (!self->bpf)
        return fail(-ENOTSUP, "cannot open the BPF programs: %s", strerror(errno));
    bpf_program__set_autoload(self->bpf->progs.paired_completion,
                              !self->env->options->block_tracing);
    int err = probe__load(self->probe, self->bpf->obj);

    if (err)
        return err;
    self->slots = probe__map_array(self->bpf->maps.thread_slots);
    if (!self->slots)
        return fail(-ENOMEM, "cannot map the table of threads");
    err = task_iter__open(&self->iter, self->bpf->progs.iter_threads);
    return err ? err : probe__attach(self->probe, self->bpf->obj, "wait");
}

static int waits__open(struct collector_env *env, void **context)
{
    struct waits *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->env = env;
    self->writer = env->writer;
    self->probe = env->probe;
    self->totals = IDMAP(struct wait_total_record);
    thread_spans__init(&self->spans, env->writer);
    int err = load(self);

    if (err) {
        waits__close(self);
        return err;
    }
    probe__handle(self->probe, EVENT_THREAD_CLOCK, take_clock, self);
    probe__handle(self->probe, EVENT_WAIT_TOTAL, take_total, self);
    probe__handle(self->probe, EVENT_WAIT, take_wait, self);
    probe__name_counter(self->probe, COUNTER_LOST_SWITCHES, "lost_thread_switches");
    probe__name_counter(self->probe, COUNTER_LOST_CLOCKS, "lost_thread_readings");
    probe__name_counter(self->probe, COUNTER_LOST_WAITS, "lost_waits");
    probe__name_counter(self->probe, COUNTER_UNSEEN_SWITCHES, "unseen_thread_switches");
    record__text_fact(self->writer, UNMARKED_WAITS_FACT, "counted");

    *context = self;
    return 0;
}

static bool waits__wanted(UNUSED const struct collect_options *options)
{
    return true;
}

const struct collector waits_collector = {
    .name = WAITS_TOPIC,
    .bpf = BPF_NEEDED,
    .costly = true,
    .wanted = waits__wanted,
    .open = waits__open,
    .set_recording = waits__set_recording,
    .tick = waits__tick,
    .hold = waits__hold,
    .stop = waits__stop,
    .close = waits__close,
};
