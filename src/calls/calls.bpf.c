/* The hooks of the call collector. The system call hooks run for every process on the machine. */
#include "calls/aio.bpf.h"
#include "calls/uring.bpf.h"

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

/* NULL for a call that has nothing to do with files. */
INLINE const volatile struct call_rule *rule_of(u64 number)
{
    barrier_var(number);
    if (number >= SYSCALL_RULES || !call_config.syscalls[number].action)
        return NULL;
    return &call_config.syscalls[number];
}

SEC("tp_btf/sys_enter")
int call_enter(u64 *ctx)
{
    const volatile struct call_rule *rule = rule_of(ctx[1]);

    if (!rule || !current_is_target() || !probe_recording())
        return 0;
    /* The verifier knows this pointer, so these loads are cheap on every kernel. */
    struct pt_regs *regs = (void *)ctx[0];

    if (call_is_32_bit(ARGUMENT(ctx, 0, struct pt_regs *))) {
        probe_count(COUNTER_32_BIT_CALLS, 1);
        return 0;
    }
    struct thread *thread = need_thread();

    if (!thread)
        return 0;
#ifdef __TARGET_ARCH_x86
    thread->arguments[1] = regs->di;
    thread->arguments[2] = regs->si;
    thread->arguments[3] = regs->dx;
    thread->arguments[4] = regs->r10;
    thread->arguments[5] = regs->r8;
    thread->arguments[6] = regs->r9;
#else
    thread->arguments[1] = regs->orig_x0;
    thread->arguments[2] = regs->regs[1];
    thread->arguments[3] = regs->regs[2];
    thread->arguments[4] = regs->regs[3];
    thread->arguments[5] = regs->regs[4];
    thread->arguments[6] = regs->regs[5];
#endif
    thread->rule.action = ACTION_NONE;
    if (rule->action == ACTION_PLAIN && rule->fd && !note_open_file(thread, rule))
        return 0;
    if (rule->action == ACTION_AIO_SUBMIT)
        aio_begin(thread->arguments[3], thread->arguments[2]);
    thread->rule = *(const struct call_rule *)rule;
    thread->bios = probe_thread_bios();
    thread->begin_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("tp_btf/sys_exit")
int call_exit(u64 *ctx)
{
    struct pt_regs *regs = (void *)ctx[0];
#ifdef __TARGET_ARCH_x86
    u32 number = regs->orig_ax;
#else
    u32 number = regs->syscallno;
#endif

    if (!rule_of(number) || !current_is_target())
        return 0;
    struct hook_state *state = hook_state(HOOK_EXIT);
    struct thread *thread = find_thread();

    if (!state || !thread || !thread->rule.action)
        return 0;
    s64 now_ns = bpf_ktime_get_ns(), result = ctx[1];
    u32 action = thread->rule.action;

    thread->rule.action = ACTION_NONE;
    if (action == ACTION_AIO_SUBMIT) {
        aio_submitted(thread->arguments[3], thread->arguments[2], now_ns, result);
    } else if (action == ACTION_AIO_REAP) {
        aio_reaped(thread->arguments[4], result, now_ns);
    } else if (action == ACTION_COPY) {
        end_copy_side(CALL_WRITE, now_ns, result, end_copy_side(CALL_READ, now_ns, result, 0));
    } else {
        start_event(&state->event, thread, now_ns, result);
        if (action == ACTION_PLAIN)
            end_plain(&state->event, thread);
        else if (!end_named(action))
            return 0;
        finish_syscall(state, thread);
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int call_thread_exit(u64 *ctx)
{
    forget_thread(KREAD(current_task(), pid));
    return 0;
}

/* A thread that calls exec takes over its leader's id. */
SEC("tp_btf/sched_process_exec")
int call_thread_exec(u64 *ctx)
{
    forget_thread(ctx[1]);
    return 0;
}

SEC("tp_btf/io_uring_submit_req")
int uring_submit(u64 *ctx)
{
    if (current_is_target() && probe_recording())
        uring_submitted(ARGUMENT(ctx, 0, u64));
    return 0;
}

/* The same tracepoint before Linux 6.4. */
SEC("tp_btf/io_uring_submit_sqe")
int uring_submit_sqe(u64 *ctx)
{
    if (current_is_target() && probe_recording())
        uring_submitted(ARGUMENT(ctx, 0, u64));
    return 0;
}

SEC("tp_btf/io_uring_complete")
int uring_complete(u64 *ctx)
{
    uring_completed(ARGUMENT(ctx, 1, u64));
    return 0;
}
