/* What the current thread is doing: its system call, or the io_uring request that it serves. */
#pragma once

#include "diskio/record/kernel.bpf.h"
#include "probe/sleeper.bpf.h"

/* What current_syscall gives outside a system call. */
#define IN_FAULT (-1)
#define NO_SYSCALL (-2) /* the registers do not tell */

struct uring_submission {
    u64 request, thread;
};

/* The io_uring request that each CPU saw submitted last. */
PROBE_MAP(submissions, PERCPU_ARRAY, struct uring_submission, 1, 0);

INLINE bool current_is_kernel(void)
{
    return CURRENT(flags) & PF_KTHREAD;
}

/* The prefix is a literal of at most 8 bytes. */
INLINE bool current_is_kernel_thread(const char *prefix)
{
    u64 length = __builtin_strlen(prefix), wanted = 0;

    __builtin_memcpy(&wanted, prefix, length);
    return current_is_kernel() &&
           (kernel_load(KADDR(current_task(), comm), 8) & ~0ULL >> (64 - 8 * length)) == wanted;
}

INLINE bool current_is_jbd2(void)
{
    return current_is_kernel_thread("jbd2/");
}

/* The number of the system call in progress, IN_FAULT or NO_SYSCALL. */
GLOBAL int current_syscall(void)
{
    struct pt_regs *regs = probe_user_regs();

    if (CURRENT(flags) & (PF_KTHREAD | PF_IO_WORKER))
        return NO_SYSCALL;
    s32 number = regs_syscall(regs);

    return number < 0 ? IN_FAULT : regs_are_32_bit(regs) ? NO_SYSCALL : number;
}

/* The file that a system call's argument would be as a descriptor. Callers check that it fits. */
INLINE struct file *argument_file(const int index)
{
    return probe_fd_file(regs_argument(probe_user_regs(), index));
}

/* How far the thread has come in looking up a path, or NULL. It may hold a dentry that is gone. */
INLINE struct path *current_look_up(void)
{
    struct nameidata *state = current_walk();

    return state ? (void *)KADDR(state, path) : NULL;
}

/* The io_uring request that this thread serves as a worker, or that it has just submitted. */
GLOBAL u64 current_uring_request(void)
{
    struct task_struct___diskio *task = (void *)current_task();
    const struct uring_submission *submission = map_at(&submissions, 0);
    bool io_thread = CURRENT(flags) & PF_IO_WORKER;
    struct io_worker *worker = NULL;

    if (!KHAS(struct io_kiocb, work) || !KHAS(struct io_worker, cur_work))
        return 0;
    if (io_thread && KHAS(struct task_struct___diskio, worker_private))
        worker = KREAD(task, worker_private);
    else if (io_thread && KHAS(struct task_struct___diskio, pf_io_worker))
        worker = KREAD(task, pf_io_worker);
    if (worker)
        return KREAD(worker, cur_work)
                   ? (u64)KCONTAINER(KREAD(worker, cur_work), struct io_kiocb, work)
                   : 0;
    if (!submission || submission->thread != (u64)task)
        return 0;
    return io_thread || current_syscall() == __NR_io_uring_enter ? submission->request : 0;
}
