/*
 * The hooks of the call collector. The system call hooks run for every process on the machine.
 *
 * A hook itself deals only with a plain call on a known file that needs no new stack. It calls no
 * function and searches no hash map for that, since under return mitigations each costs as much as
 * a hundred instructions. All else goes to the serve_ functions.
 *
 * A run with next to nothing to do ends before its meter, which would be most of its cost.
 */
/* The hundreds of calls with which a runtime starts must leave room for its requests' stacks. */
#define STACK_RING_COPY_EIGHTHS 6

#include "calls/record/aio.bpf.h"
#include "calls/record/copies.bpf.h"
#include "calls/record/uring.bpf.h"

#ifdef __TARGET_ARCH_x86
#define TS_COMPAT 0x2

struct thread_info___calls {
    u32 status;
} CORE;

/* Not the code segment: a 64-bit program can make 32-bit calls too, with int 0x80. */
INLINE bool call_is_32_bit(struct pt_regs *regs)
{
    return KREAD((struct thread_info___calls *)current_task(), status) & TS_COMPAT;
}
#else
#define call_is_32_bit regs_are_32_bit
#endif

INLINE bool hook_is_atomic(u32 hook)
{
    return hook == HOOK_COMPLETE;
}

/* NULL for a call that has nothing to do with files. */
INLINE const volatile struct call_rule *rule_of(u64 number)
{
    barrier_var(number);
    if (number >= SYSCALL_RULES || !call_config.syscalls[number].action)
        return NULL;
    return &call_config.syscalls[number];
}

GLOBAL int serve_exit(u32 action, s64 now_ns, s64 result)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    struct thread *thread = find_thread();

    if (!state || !thread)
        return 0;
    if (action == ACTION_PLAIN) /* the hook has made its event */
        return finish_syscall();
    if (action == ACTION_LINK && !result)
        define_linked_file();
    if (action == ACTION_COPY) {
        divide_copy(now_ns);
        if (end_copy_side(COPY_SOURCE, now_ns, result))
            finish_syscall();
        return end_copy_side(COPY_DESTINATION, now_ns, result) ? finish_syscall() : 0;
    }
    start_event(&state->event, thread, now_ns, result);
    if (!(action == ACTION_MAPPED ? end_mapped() : end_named(action)))
        return 0;
    note_device_use(&state->event, thread);
    return finish_syscall();
}

GLOBAL int serve_enter(void)
{
    struct thread *thread = find_thread();

    if (thread) {
        note_open_file(thread, true);
        start_clock(thread);
    }
    return 0;
}

INLINE int serve_aio(u32 hook, u32 action, s64 now_ns, s64 result)
{
    struct thread *thread = find_thread();

    if (!thread)
        return 0;
    u64 list = thread_argument(thread, thread->rule.vector);
    struct aio_batch batch = {AIO_BEGIN, list, thread_argument(thread, thread->rule.size)};

    if (action == ACTION_AIO_REAP)
        batch = (struct aio_batch){AIO_REAP, list, result};
    else if (hook == HOOK_EXIT)
        batch = aio_refused(batch.address, batch.count, now_ns, result);
    else
        thread->appends.inode = NULL;
    if (action == ACTION_AIO_SUBMIT && hook == HOOK_EXIT)
        aio_check_appends(list, result);
    aio_take(batch, now_ns);
    return 0;
}

SEC("raw_tp/sys_enter")
int call_enter(u64 *ctx)
{
    const volatile struct call_rule *rule = rule_of(ctx[1]);

    if (!rule || !current_is_target() || !probe_in_run())
        return 0;
    struct pt_regs *regs = (void *)ctx[0];

    if (call_is_32_bit(regs)) {
        probe_count(COUNTER_32_BIT_CALLS, 1);
        return 0;
    }
    if (ctx[1] == __NR_fcntl && !is_lock_command(regs_argument(regs, 1)))
        return 0;
    struct thread *thread = need_thread();

    if (!thread)
        return 0;
    u32 action = rule->action;

    probe_call_began();
    thread->rule = *(const struct call_rule *)rule;
    if (action == ACTION_BATCH)
        return 0;
    METERED;
#pragma unroll
    for (int i = 0; i < 6; i++)
        thread->arguments[i + 1] = regs_argument(regs, i);
    thread->number = ctx[1];
    if (action == ACTION_AIO_SUBMIT)
        return serve_aio(HOOK_ENTER, action, 0, 0);
    if (action == ACTION_PLAIN && rule->fd && !note_open_file(thread, false))
        return serve_enter();
    if (action == ACTION_COPY)
        begin_copy();
    start_clock(thread);
    return 0;
}

/* This wakes platio, which must open the file while the process still has it. */
GLOBAL int tell_of_new_code(void)
{
    stack_epoch(current_pid(), stack_current_mm());
    return 0;
}

INLINE int end_call(struct thread *thread, u32 action, s64 result)
{
    struct hook_state *state = hook_state(HOOK_EXIT);
    s64 now_ns = bpf_ktime_get_ns();

    if (thread->rule.call == CALL_MMAP && thread_argument(thread, MMAP_PROTECTION) & PROT_EXEC)
        tell_of_new_code();
    if (state && action == ACTION_PLAIN) {
        struct call_event *event = &state->event;

        start_event(event, thread, now_ns, result);
        end_plain(event, thread);
        note_device_use(event, thread);
        call_event__settle(event);
        if (!(thread->rule.vector && call_is_kept(&event->call)) &&
            add_known_caller(&event->call, thread)) {
            send_call(event, count_event(state, HOOK_EXIT, event));
            return 0;
        }
    }
    if (action == ACTION_AIO_SUBMIT || action == ACTION_AIO_REAP)
        return serve_aio(HOOK_EXIT, action, now_ns, result);
    return serve_exit(action, now_ns, result);
}

SEC("raw_tp/sys_exit")
int call_exit(u64 *ctx)
{
    struct thread *thread = find_thread();

    if (!thread || !thread->rule.action)
        return 0;
    u32 action = thread->rule.action;

    thread->rule.action = ACTION_NONE;
    /* With another number, the kernel skipped that one's exit. */
    if (action != ACTION_BATCH && regs_syscall((void *)ctx[0]) == thread->number) {
        METERED;
        end_call(thread, action, ctx[1]);
    }
    /* Last, so that the call shares the stack and the title that were read during it. */
    probe_call_ended();
    return 0;
}

SEC("raw_tp/sched_process_exit")
int call_thread_exit(u64 *ctx)
{
    METERED;
    caller_remove(kernel_tid());
    return 0;
}

/* A thread that calls exec takes over its leader's id. */
SEC("raw_tp/sched_process_exec")
int call_thread_exec(u64 *ctx)
{
    METERED;
    caller_remove((u32)ctx[1]);
    return 0;
}

SEC("raw_tp/io_uring_submit_req")
int uring_submit(u64 *ctx)
{
    if (!current_is_target() || !probe_in_run())
        return 0;
    METERED;
    return try_uring_submission(ctx[0]) ? 0 : serve_uring_submission(ctx[0]);
}

/* The same tracepoint before Linux 6.4. */
SEC("raw_tp/io_uring_submit_sqe")
int uring_submit_sqe(u64 *ctx)
{
    if (!current_is_target() || !probe_in_run())
        return 0;
    METERED;
    return try_uring_submission(ctx[0]) ? 0 : serve_uring_submission(ctx[0]);
}

SEC("raw_tp/io_uring_complete")
int uring_complete(u64 *ctx)
{
    struct operation *operation = operation_find(ctx[1]);

    if (!operation)
        return 0;
    METERED;
    return uring_completed(operation, ctx[1], false) ? 0 : serve_uring_completion(ctx[1]);
}
