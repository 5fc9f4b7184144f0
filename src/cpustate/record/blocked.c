/*
 * Finds the targets' blocked threads without any hook. At each look, an iterator lists those in
 * uninterruptible sleep or a wait for FUSE. One is stuck while it stays so and its count of context
 * switches stands still. Where waits.c follows the switches, the first look finds those that it
 * came too late for.
 */
#include <string.h>

#include "base/idmap.h"
#include "cpustate/record/sleeper_stack.h"
#include "probe/collector.h"
#include "probe/device_scope.h"
#include "probe/task_iter.h"
#include "probe/trigger.h"
#include "result/held_ids.h"
#include "result/records/core.h"
#include "result/writer.h"

#include "cpustate/record/blocked.skel.h"

#define MAX_SLEEPERS 256
/* Half of the background jobs. Reading the calls of the same threads needs some too. */
#define MAX_STACK_JOBS 8
/* While no thread sleeps, every other look will do, unless --stop-on-slow is short. */
#define QUIET_PERIOD_NS (400 * NS_PER_MS)
/* With many threads, the iterator gets this fraction of a CPU, but no rest is longer. */
#define CPU_SHARE 200
#define LONGEST_REST_NS NS_PER_S
/* `monitor` has no waits, so it keeps shorter sleeps than stuck ones for `advice`. */
#define NOTABLE_NS (100 * NS_PER_MS)
/* It also looks more often while there is one, to time its end to about this share of its length.
 */
#define CLOSE_LOOK_NS (50 * NS_PER_MS)
#define CLOSE_LOOK_SHARE 20

struct sleeper {
    struct sleeper_event first;
    s64 since_ns, seen_ns;
    struct stuck_record written; /* its count is 0 until then */
    u64 file, stack;
    struct background *stack_job;
    bool stack_tried;
    u64 unproved_stack; /* it holds if the thread still sleeps at the next look */
};

struct blocked {
    struct collector_env *env;
    struct blocked_bpf *bpf;
    struct task_iter iter;
    struct device_scope scope;
    bool recording;
    s64 look_ns, last_look_ns; /* the second is 0 before the first look */
    s64 next_look_ns;          /* the earliest */
    s64 close_look_ns;         /* when one is due, or 0 */
    struct idmap sleepers;     /* by their threads and sleeps */
    size_t stack_jobs;
};

static bool is_only_source(const struct collect_options *options)
{
    return options->essentials_only || collect_options__is_lean(options);
}

static void take_sleeper(void *context, const void *bytes, UNUSED size_t size)
{
    const struct sleeper_event *event = bytes;
    struct blocked *self = context;
    u64 key = hash_add(hash_add(0, event->tid), event->switches);
    struct sleeper *sleeper = idmap__find(&self->sleepers, key);

    if (!sleeper && self->sleepers.count < MAX_SLEEPERS &&
        (!self->last_look_ns || is_only_source(self->env->options)) &&
        (sleeper = idmap__put(&self->sleepers, key))) {
        u64 unseen_ns = self->last_look_ns ? self->look_ns - self->last_look_ns : 0;

        sleeper->first = *event;
        sleeper->since_ns = self->look_ns - (s64)MIN(event->slept_ns, unseen_ns);
    }
    if (sleeper)
        sleeper->seen_ns = self->look_ns;
}

static void end_stack_job(struct blocked *self, struct sleeper *sleeper)
{
    self->stack_jobs -= sleeper->stack_job != NULL;
    background__release(sleeper->stack_job);
    sleeper->stack_job = NULL;
}

static void write_last_sight(struct blocked *self, struct sleeper *sleeper)
{
    struct stuck_record *stuck = &sleeper->written;

    stuck->time_ns = sleeper->seen_ns;
    stuck->age_ns = sleeper->seen_ns - sleeper->since_ns;
    stuck->stack = sleeper->stack;
    if ((s64)stuck->age_ns >= trigger__stuck_ns(self->env->trigger))
        stuck->flags &= ~STUCK_NOT_YET;
    writer__add(self->env->writer, &stuck_type, stuck);
}

static void write_sleeper(struct blocked *self, struct sleeper *sleeper)
{
    const struct sleeper_event *first = &sleeper->first;
    struct writer *writer = self->env->writer;
    struct blocked_call call;
    bool known = blocked_call__read((pid_t)first->tid, &call);
    bool in_look_up = device_scope__name_mount(&self->scope, first->path_device, &call);

    if (call.awaits_child || !device_scope__has_call(&self->scope, &call))
        return;
    if (*call.path && !sleeper->file) {
        sleeper->file = writer__new_id(writer);
        writer__add(writer, &file_type,
                    &(struct file_record){sleeper->file, call.path,
                                          in_look_up ? first->path_device : first->device, 0,
                                          in_look_up ? 0 : first->inode});
    }
    /* Drivers sleep in this way too, so it takes another sign to be a wait for storage. */
    bool on_file = call.path[0] == '/' && !path__is_kernels(call.path);
    bool frozen = !first->in_iowait && (on_file ? first->frozen : first->path_frozen);

    sleeper->written = (struct stuck_record){
        .kind = STUCK_THREAD,
        .flags = STUCK_AT_LEAST | STUCK_NOT_YET | (known ? 0 : STUCK_NO_DETAIL) |
                 (first->in_iowait ? STUCK_IN_IOWAIT : 0) | (frozen ? STUCK_FROZEN : 0),
        .count = 1,
        .task = first->task,
        .file = sleeper->file,
        .wait_kind = call.kind,
    };
    write_last_sight(self, sleeper);
    if (on_file || frozen || (first->in_iowait && collect_options__is_lean(self->env->options)))
        trigger__offer_stuck(self->env->trigger, &sleeper->written, (s64)sleeper->written.age_ns);
}

static void watch_closely(struct blocked *self, struct sleeper *sleeper)
{
    s64 due_ns =
        self->look_ns + MAX(CLOSE_LOOK_NS, (self->look_ns - sleeper->since_ns) / CLOSE_LOOK_SHARE);

    self->close_look_ns = MIN(self->close_look_ns ?: due_ns, due_ns);
    sleeper->stack = sleeper->unproved_stack;
    if (sleeper->stack_tried || sleeper->first.is_32_bit || self->stack_jobs >= MAX_STACK_JOBS)
        return;
    sleeper->stack_job = sleeper_stack__start(&sleeper->first);
    sleeper->stack_tried = sleeper->stack_job != NULL;
    self->stack_jobs += sleeper->stack_job != NULL;
}

/* Those that were not seen at `seen_ns`. */
static void drop_sleepers(struct blocked *self, s64 seen_ns)
{
    u64 gone[MAX_SLEEPERS];
    struct sleeper *sleeper;
    size_t count = 0;

    idmap_each(sleeper, &self->sleepers) {
        if (sleeper->seen_ns == seen_ns)
            continue;
        if (sleeper->written.count && sleeper->written.time_ns != sleeper->seen_ns)
            write_last_sight(self, sleeper);
        end_stack_job(self, sleeper);
        gone[count++] = idmap__key(sleeper);
    }
    while (count)
        idmap__remove(&self->sleepers, gone[--count]);
}

static void pace(struct blocked *self, s64 cpu_ns, bool was_close)
{
    bool quiet = !self->sleepers.count && trigger__stuck_ns(self->env->trigger) == STUCK_NS;
    s64 rest_ns = MIN(cpu_ns * CPU_SHARE, LONGEST_REST_NS);

    if (!was_close)
        self->next_look_ns = self->look_ns + MAX(rest_ns, quiet ? QUIET_PERIOD_NS : 0);
    if (self->close_look_ns)
        self->close_look_ns = MAX(self->close_look_ns, self->look_ns + rest_ns);
}

static void look(struct blocked *self, s64 now_ns, bool is_close)
{
    bool lean = collect_options__is_lean(self->env->options);
    s64 least_ns = MIN(trigger__stuck_ns(self->env->trigger), lean ? NOTABLE_NS : STUCK_NS);
    struct sleeper *sleeper;

    idmap_each(sleeper, &self->sleepers) {
        if (sleeper->stack_job &&
            sleeper_stack__result(sleeper->stack_job, &sleeper->unproved_stack))
            end_stack_job(self, sleeper);
    }
    s64 last_cpu_ns = self->iter.cpu_ns;

    self->look_ns = now_ns;
    self->close_look_ns = 0;
    if (task_iter__run(&self->iter, sizeof(struct sleeper_event), take_sleeper, self))
        record__tally(self->env->writer, "failed_looks_at_threads", 1);
    self->last_look_ns = now_ns;
    drop_sleepers(self, now_ns);
    if (self->sleepers.count) /* for the names of their threads */
        probe__drain(self->env->probe);
    idmap_each(sleeper, &self->sleepers) {
        if (now_ns - sleeper->since_ns < least_ns)
            continue;
        if (lean)
            watch_closely(self, sleeper);
        if (!is_close)
            write_sleeper(self, sleeper);
    }
    pace(self, MIN(last_cpu_ns, self->iter.cpu_ns), is_close);
}

static void blocked__tick(void *context, s64 now_ns)
{
    struct blocked *self = context;

    if (self->close_look_ns && now_ns >= self->close_look_ns)
        look(self, now_ns, true);
}

static void blocked__look(void *context, s64 now_ns, UNUSED bool all)
{
    struct blocked *self = context;

    if (self->recording && now_ns >= self->next_look_ns &&
        (!self->last_look_ns || self->sleepers.count || is_only_source(self->env->options)))
        look(self, now_ns, false);
}

static void blocked__hold(void *context, struct held_ids *held)
{
    const struct blocked *self = context;
    const struct sleeper *sleeper;

    idmap_each(sleeper, &self->sleepers) {
        held_ids__add(held, sleeper->first.task);
        held_ids__add(held, sleeper->file);
        held_ids__add(held, sleeper->unproved_stack);
    }
}

static s64 blocked__next_tick(void *context)
{
    return ((struct blocked *)context)->close_look_ns;
}

static void blocked__set_recording(void *context, bool on)
{
    struct blocked *self = context;

    drop_sleepers(self, 0);
    self->recording = on;
    self->last_look_ns = self->close_look_ns = self->next_look_ns = 0;
}

static void blocked__stop(UNUSED void *context)
{
    sleeper_stack__use(NULL);
}

static void blocked__close(void *context)
{
    struct blocked *self = context;

    blocked__stop(self);
    task_iter__close(&self->iter);
    blocked_bpf__destroy(self->bpf);
    device_scope__free(&self->scope);
    idmap__free(&self->sleepers);
    free(self);
}

static int load(struct blocked *self)
{
    self->bpf = blocked_bpf__open_fitted();
    if (!self->bpf)
        return fail(-ENOTSUP, "cannot open the BPF programs: %s", strerror(errno));
    return probe__load(self->env->probe, self->bpf->obj)
               ?: task_iter__open(&self->iter, self->bpf->progs.iter_sleepers);
}

static int blocked__open(struct collector_env *env, void **context)
{
    struct blocked *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->env = env;
    self->sleepers = IDMAP(struct sleeper);
    sleeper_stack__use(env->stacks);
    int err = device_scope__init(&self->scope, env->options) ?: load(self);

    if (err)
        blocked__close(self);
    else
        *context = self;
    return err;
}

static bool blocked__wanted(const struct collect_options *options)
{
    return is_only_source(options) ||
           (options->block_tracing && (options->system_wide || collect_options__attaches(options)));
}

const struct collector blocked_collector = {
    .name = "blocked threads",
    .bpf = BPF_NEEDED,
    .essential = is_only_source,
    .wanted = blocked__wanted,
    .open = blocked__open,
    .set_recording = blocked__set_recording,
    .tick = blocked__tick,
    .next_tick = blocked__next_tick,
    .find_stuck = blocked__look,
    .hold = blocked__hold,
    .stop = blocked__stop,
    .close = blocked__close,
};
