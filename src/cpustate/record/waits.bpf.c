/*
 * Times each target thread's states at its context switches. A thread's clocks are written only by
 * the CPU that switches it, and are sent about once a slice, however often it switches.
 */
#include "cpustate/record/sleeps.bpf.h"

#include "cpustate/record/thread_table.bpf.h"
#include "probe/copy.bpf.h"
#include "stacks/stacks.bpf.h"

enum {
    HOOK_SWITCH,
    HOOK_EXEC,
    HOOK_ITER
};

INLINE bool hook_is_atomic(u32 hook)
{
    return hook == HOOK_SWITCH;
}

/* A wait is also kept singly if it is not tiny, and far above the thread's mean. */
#define TINY_WAIT_NS (100 * NS_PER_US)
#define OUTLIER_FACTOR 4
#define WAITS_IN_MEAN 16
/* A wake-up can overtake the switch that it answers, by about the time that a switch takes. */
#define EARLY_WAKE_UP_NS (50 * NS_PER_US)
/* Another CPU may be about to apply a change that it timed this long ago. */
#define ITER_MARGIN_NS NS_PER_MS

s64 recording_since_ns; /* 0 while recording is off */

/* One for each hook. A thread is made here first, so that other CPUs never see half of one. */
PROBE_MAP(new_threads, PERCPU_ARRAY, struct thread, HOOK_ITER + 1, 0);

INLINE u64 process_key(struct task_struct *task)
{
    return hash_name(hash_add(0, KREAD(task, tgid)), KREAD(task, group_leader));
}

/* Starts the clocks of a thread that is new, or has just become a target. */
GLOBAL int add_thread(u32 hook, u64 address, u32 state, s64 since_ns)
{
    struct task_struct *task = (void *)address;
    struct thread *thread = map_at(&new_threads, hook);

    if (!thread)
        return 0;
    since_ns = MAX(since_ns, recording_since_ns);
    thread->wait_kind = state == THREAD_IOWAIT ? WAIT_OTHER : NOT_IO;
    thread->clock.kind = EVENT_THREAD_CLOCK;
    thread->clock.state = state;
    thread->clock.first_ns = thread->clock.since_ns = since_ns;
    thread->clock.thread = hash_add(hash_add(0, address), since_ns);
    thread->clock.process = process_key(task);
    thread->clock.task = probe_task_id_of(address);
    thread->title_stamp = probe_title_stamp(KREAD(task, tgid));
    thread->recent.kind = EVENT_WAIT_TOTAL;
    bpf_map_update_elem(&threads, &address, thread, BPF_NOEXIST);
    return 0;
}

/* When a thread that is on a CPU got it, by the scheduler's own account. */
INLINE s64 on_cpu_since(struct task_struct *task, s64 now_ns)
{
    struct task_struct___waits *flavour = (void *)task;
    s64 ran_ns = KREAD(flavour, se.sum_exec_runtime) - KREAD(flavour, se.prev_sum_exec_runtime);

    return now_ns - MAX(ran_ns, 0);
}

INLINE void send_clock(struct thread_clock *clock, s64 until_ns)
{
    clock->until_ns = until_ns;
    if (!probe_send(clock, sizeof(*clock)))
        probe_count(COUNTER_LOST_CLOCKS, 1);
    for (int word = 0; word < SLICE_WORDS; word++)
        clock->running[word] = clock->blocked[word] = 0;
}

/* Sets the bits of the instants after since_ns, up to and with until_ns. */
GLOBAL u64 instants_between(s64 word, u64 since_ns, u64 until_ns)
{
    return instants__mask(word, (since_ns >> INSTANT_SHIFT) % SLICE_INSTANTS + 1,
                          (until_ns >> INSTANT_SHIFT) % SLICE_INSTANTS + 1);
}

/* The same in all words. Both times lie in one slice, and mostly in one word. */
INLINE void set_instants(u64 *bits, u64 since_ns, u64 until_ns)
{
    u64 since = since_ns >> INSTANT_SHIFT, until = until_ns >> INSTANT_SHIFT;

    if (since / 64 == until / 64) {
        bits[since / 64 % SLICE_WORDS] |= (2ULL << until % 64) - (2ULL << since % 64);
        return;
    }
    for (int word = 0; word < SLICE_WORDS; word++)
        bits[word] |= instants_between(word, since_ns, until_ns);
}

/* Ends the thread's state at until_ns, and begins another. */
static __noinline void change_state(struct thread_clock *clock, s64 until_ns, u32 next)
{
    u64 since_ns = clock->since_ns, state = clock->state;

    if (until_ns > (s64)since_ns) {
        u64 changed = since_ns ^ until_ns;

        if (changed >= SLICE_NS) {
            send_clock(clock, until_ns);
        } else if (changed >= INSTANT_NS && (state == THREAD_RUNNING || state == THREAD_IOWAIT)) {
            u64 *bits = state == THREAD_RUNNING ? clock->running : clock->blocked;

            set_instants(bits, since_ns, until_ns);
        }
        clock->spent_ns[state % THREAD_STATES] += until_ns - since_ns;
        clock->since_ns = until_ns;
    }
    clock->state = next;
}

static __noinline void send_recent_waits(struct thread *thread)
{
    struct wait_total_record *total = &thread->recent.total;

    if (!probe_send(&thread->recent, sizeof(thread->recent)))
        probe_count(COUNTER_LOST_WAITS, total->count);
    total->count = total->wait_ns = total->max_ns = 0;
}

INLINE void flush_waits(struct thread *thread)
{
    if (thread->recent.total.count)
        send_recent_waits(thread);
}

INLINE void send_single_wait(const struct thread *thread, s64 begin_ns, u64 wait_ns)
{
    struct wait_event *event = probe_reserve(sizeof(*event));

    if (!event) {
        probe_count(COUNTER_LOST_WAITS, 1);
        return;
    }
    event->kind = EVENT_WAIT;
    event->wait.time_ns = begin_ns;
    event->wait.duration_ns = wait_ns;
    event->wait.task = thread->clock.task;
    event->wait.stack = thread->wait_stack;
    event->wait.kind = thread->wait_kind;
    event->wait.flags = thread->wait_flags | (thread->wake_up.has_sector ? WAIT_HAS_SECTOR : 0);
    event->wait.waker = thread->wake_up.waker;
    event->wait.sector = thread->wake_up.sector;
    probe_submit(event);
}

static __noinline void count_wait(struct thread *thread, s64 begin_ns, s64 end_ns)
{
    struct wait_total_record *total = &thread->recent.total;
    u64 wait_ns = end_ns - begin_ns;

    if (total->stack != thread->wait_stack || total->kind != thread->wait_kind)
        flush_waits(thread);
    if (!total->count) {
        total->time_ns = begin_ns;
        total->task = thread->clock.task;
        total->stack = thread->wait_stack;
        total->kind = thread->wait_kind;
    }
    total->duration_ns = end_ns - total->time_ns;
    total->count++;
    total->wait_ns += wait_ns;
    total->max_ns = MAX(total->max_ns, wait_ns);
    if (total->duration_ns >= SLICE_NS)
        send_recent_waits(thread);
    if (wait_ns >= LONG_WAIT_NS ||
        (wait_ns >= TINY_WAIT_NS && wait_ns >= OUTLIER_FACTOR * thread->mean_wait_ns))
        send_single_wait(thread, begin_ns, wait_ns);
    /* A moving mean. One stall must not hide the outliers that follow it. */
    thread->mean_wait_ns +=
        MIN(wait_ns, LONG_WAIT_NS) / WAITS_IN_MEAN - thread->mean_wait_ns / WAITS_IN_MEAN;
}

/* After an exec or a change of name, time goes to the new definition of the task. */
INLINE void follow_name(struct thread *thread, struct task_struct *task)
{
    u64 id = task_id_of((u64)task);

    if (id == thread->clock.task || !id)
        return;
    flush_waits(thread);
    /* A child that execs in its first turn leaves nothing under its parent's name. */
    if (thread->clock.spent_ns[THREAD_RUNNING])
        send_clock(&thread->clock, thread->clock.since_ns);
    thread->clock.task = id;
    thread->title_stamp = probe_title_stamp(KREAD(task, tgid));
    thread->clock.process = process_key(task);
}

INLINE void begin_sleep(struct thread *thread, u32 state, s64 now_ns)
{
    u32 sleep = classify_sleep(state), kind = (u8)sleep;

    thread->wait_kind = kind;
    thread->wait_flags = sleep >> 8;
    bool certain = kind != NOT_IO && !wait_is_in_doubt(thread);

    thread->wake_up.by_storage = thread->wake_up.by_target = thread->wake_up.has_sector = false;
    thread->wake_up.waker = 0;
    change_state(&thread->clock, now_ns, certain ? THREAD_IOWAIT : THREAD_ASLEEP);
    if (kind == NOT_IO) {
        flush_waits(thread);
        return;
    }
    bool has_stack = !(CURRENT(flags) & (PF_IO_WORKER | PF_EXITING));

    thread->wait_stack = has_stack ? stack_user(HOOK_SWITCH) : 0;
    if (!certain && !thread->submits)
        thread->submits = probe_thread_bios();
}

INLINE void end_sleep(struct thread *thread, s64 now_ns)
{
    struct thread_clock *clock = &thread->clock;
    s64 woken_ns = thread->wake_up.time_ns;

    if (woken_ns < clock->since_ns - EARLY_WAKE_UP_NS || woken_ns > now_ns)
        woken_ns = now_ns;
    woken_ns = MAX(woken_ns, clock->since_ns);
    /* A thread that reaps for others may have slept long before there was anything to wait for. */
    if (wait_is_in_doubt(thread) && thread->wake_up.by_storage)
        change_state(
            clock, thread->wait_kind == WAIT_FAULT ? 0 : MIN(thread->wake_up.io_began_ns, woken_ns),
            THREAD_IOWAIT);
    if (clock->state == THREAD_IOWAIT) {
        count_wait(thread, clock->since_ns, woken_ns);
    } else {
        flush_waits(thread);
        clock->handoffs += thread->wake_up.by_target;
        clock->handoff_ns += thread->wake_up.by_target ? woken_ns - clock->since_ns : 0;
    }
    change_state(clock, woken_ns, THREAD_RUNNABLE);
}

INLINE void begin_turn(struct thread *thread, s64 now_ns)
{
    if (thread->clock.state >= THREAD_IOWAIT)
        end_sleep(thread, now_ns);
    thread->wait_kind = NOT_IO;
    change_state(&thread->clock, now_ns, THREAD_RUNNING);
}

/*
 * For a thread that leaves a CPU which it was not seen to get. Either the kernel ran no hook for
 * that switch, or an iterator met the thread on its way to sleep, and took it for sleeping.
 */
GLOBAL int begin_unseen_turn(u64 address, s64 now_ns)
{
    struct thread *thread = find_thread(address);
    s64 began_ns = on_cpu_since((void *)address, now_ns);

    if (!thread)
        return 0;
    if (began_ns > thread->clock.since_ns) {
        probe_count(COUNTER_UNSEEN_SWITCHES, 1);
        begin_turn(thread, began_ns);
    }
    thread->clock.state = THREAD_RUNNING;
    return 0;
}

/* A state of 0 means that the thread can go on running. */
INLINE_IF_RECENT int switch_out(u64 address, u32 state, s64 now_ns)
{
    struct task_struct *task = (void *)address;
    struct thread *thread = find_thread(address);

    if (!thread) {
        if (!task_is_target(task))
            return 0;
        add_thread(HOOK_SWITCH, address, THREAD_RUNNING, on_cpu_since(task, now_ns));
        thread = find_thread(address);
    }
    if (!thread) {
        probe_count(COUNTER_LOST_SWITCHES, 1);
        return 0;
    }
    next_sequence(thread);
    if (thread->clock.state != THREAD_RUNNING)
        begin_unseen_turn(address, now_ns);
    if (state & TASK_DEAD) {
        if (KREAD(task, thread_pid) &&
            (thread->clock.process != process_key(task) ||
             thread->title_stamp != probe_title_stamp(KREAD(task, tgid))))
            follow_name(thread, task);
        flush_waits(thread);
        send_clock(&thread->clock, now_ns);
        remove_thread(address);
        return 0;
    }
    if (!(KREAD(task, flags) & PF_EXITING))
        follow_name(thread, task);
    if (state)
        begin_sleep(thread, state, now_ns);
    else
        change_state(&thread->clock, now_ns, THREAD_RUNNABLE);
    next_sequence(thread);
    return 0;
}

INLINE_IF_RECENT int switch_in(u64 address, s64 now_ns)
{
    struct task_struct *task = (void *)address;
    struct thread *thread = find_thread(address);

    if (!thread) {
        bool is_new = !KREAD((struct task_struct___waits *)task, se.sum_exec_runtime);

        add_thread(HOOK_SWITCH, address, THREAD_RUNNABLE,
                   is_new ? KREAD(task, start_time) : now_ns);
        thread = find_thread(address);
    }
    if (!thread) {
        probe_count(COUNTER_LOST_SWITCHES, 1);
        return 0;
    }
    next_sequence(thread);
    begin_turn(thread, now_ns);
    next_sequence(thread);
    move_thread_if_free(address);
    return 0;
}

SEC("raw_tp/sched_switch")
int on_switch(u64 *ctx)
{
    struct task_struct *prev = ARGUMENT(ctx, 1, void *), *next = ARGUMENT(ctx, 2, void *);

    if (!recording_since_ns)
        return 0;
    u32 state = (u8)ctx[0] ? 0 : task_state(prev);
    /* A dead thread may have lost its id, and with it its role. */
    bool leaves = state & TASK_DEAD || task_is_target(prev), enters = task_is_target(next);

    if (!leaves && !enters)
        return 0;
    METERED;
    s64 now_ns = bpf_ktime_get_ns();

    if (leaves) {
        probe_copy_switched_out(prev, now_ns);
        switch_out((u64)prev, state, now_ns);
    }
    if (enters) {
        probe_copy_switched_in(next, now_ns);
        switch_in((u64)next, now_ns);
    }
    return 0;
}

/* A launched command becomes a target here, in the middle of a turn on the CPU. */
SEC("raw_tp/sched_process_exec")
int on_exec(u64 *ctx)
{
    METERED;
    struct task_struct *task = current_task();

    if (recording_since_ns && current_is_target() && !find_thread((u64)task))
        add_thread(HOOK_EXEC, (u64)task, THREAD_RUNNING, bpf_ktime_get_ns());
    return 0;
}

/* Unlike sched_wakeup, this always runs in the waker. */
SEC("raw_tp/sched_waking")
int on_waking(u64 *ctx)
{
    struct task_struct *task = ARGUMENT(ctx, 0, void *);

    if (!task_is_target(task))
        return 0;
    METERED;
    struct thread *thread = find_thread((u64)task);

    if (thread)
        note_wake_up(ctx, thread, task);
    return 0;
}

/* Where block requests are traced, their own hook does this. */
SEC("raw_tp/block_rq_complete")
int paired_completion(u64 *ctx)
{
    METERED;
    probe_note_completion(ARGUMENT(ctx, 0, void *));
    return 0;
}

INLINE void add_unseen_thread(struct task_struct *task, s64 now_ns)
{
    u32 state = task_state(task);

    if (!state)
        add_thread(HOOK_ITER, (u64)task, THREAD_RUNNING, on_cpu_since(task, now_ns));
    else if (state & TASK_UNINTERRUPTIBLE && task_in_iowait(task))
        add_thread(HOOK_ITER, (u64)task, THREAD_IOWAIT, now_ns);
    else
        add_thread(HOOK_ITER, (u64)task, THREAD_ASLEEP, now_ns);
}

PROBE_MAP(thread_copy, ARRAY, struct thread, 1, 0);

/* Reads the clocks of every thread, among them those that have stayed in one state. */
SEC("iter/task")
int iter_threads(struct bpf_iter__task *ctx)
{
    struct task_struct *task = task_iter_target(ctx);
    struct thread *copy = map_at(&thread_copy, 0);
    s64 now_ns = bpf_ktime_get_ns();

    if (!task || !copy)
        return 0;
    if (recording_since_ns && !find_thread((u64)task) && !(KREAD(task, flags) & PF_EXITING))
        add_unseen_thread(task, now_ns);
    const volatile struct thread *thread = find_thread((u64)task);

    if (!thread)
        return 0;
    u32 sequence = thread->sequence;

    bpf_probe_read_kernel(copy, sizeof(*copy), (void *)thread);
    copy->clock.until_ns = now_ns - (recording_since_ns ? ITER_MARGIN_NS : 0);
    /* A thread caught in a switch is read next time. */
    if (sequence % 2 == 0 && sequence == thread->sequence)
        bpf_seq_write(ctx->meta->seq, copy, sizeof(*copy));
    return 0;
}
