#include "dpdk/record/remote_call.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"

#define PATIENCE_NS (5 * NS_PER_S)
#define STACK_NEEDED (64 << 10) /* for the frame, and for pthread_create below it */
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define INTERRUPT_STOP (SIGTRAP | PTRACE_EVENT_STOP << 8)
/* All but glibc's own two, which setuid and pthread_cancel wait for each thread to take. */
#define BLOCKED_SIGNALS (~(3ULL << 31))

/* -EAGAIN if the thread stopped for another reason than `expected`. */
static int await_stop(struct remote_thread *thread, int expected)
{
    s64 deadline = clock__now() + PATIENCE_NS;
    int status;
    pid_t got;

    while (!(got = waitpid(thread->tid, &status, __WALL | WNOHANG))) {
        if (clock__now() > deadline)
            return fail(-ETIMEDOUT, "its thread %d does not run (is it frozen?)", thread->tid);
        clock__sleep(50 * NS_PER_US);
    }
    if (got < 0 || !WIFSTOPPED(status))
        return fail(-ESRCH, "it has ended");
    if (status >> 8 == expected)
        return 0;
    if (status >> 16 == PTRACE_EVENT_STOP)
        return fail(-EBUSY, "it is stopped");
    thread->signal = WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
    return fail(-EAGAIN, "a signal interrupted the loading");
}

static int stop_in_epoll_wait(struct remote_thread *thread)
{
    /* Without this option, a tracer that dies in a system call stop leaves a fatal SIGTRAP. */
    if (ptrace(PTRACE_SEIZE, thread->tid, 0, PTRACE_O_TRACESYSGOOD))
        return fail_errno("cannot use ptrace on it (is a debugger attached?)");
    thread->traced = true;
    ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    int err = await_stop(thread, INTERRUPT_STOP);

    if (!err)
        err = arch__get_registers(thread->tid, &thread->registers);
    if (!err && !arch__left_epoll_wait(&thread->registers))
        err = fail(-EAGAIN, "DPDK's interrupt thread is busy");
    return err;
}

/* Nothing is live below the stack pointer, so this changes nothing yet. */
static int push_frame(struct remote_thread *thread, const char *note)
{
    u64 top = arch__stack_pointer(&thread->registers), mask;
    struct signal_frame *frame = &thread->frame;

    if (arch__has_shadow_stack(thread->tid))
        return fail(-ENOTSUP, "it uses a shadow stack");
    if (!image__holds(thread->image, top - STACK_NEEDED, top))
        return fail(-ENOTSUP, "its thread %d has too little stack", thread->tid);
    if (ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(mask), &mask))
        return fail_errno("cannot read the signal mask of thread %d", thread->tid);
    int err = arch__make_frame(thread->tid, &thread->registers, mask, thread->sigreturn, frame);

    thread->note = top - STACK_NEEDED;
    if (!err)
        err = image__write(thread->image, frame->address, frame->bytes, frame->size);
    return err ? err : image__write(thread->image, thread->note, note, strlen(note) + 1);
}

int remote_thread__seize(struct remote_thread *thread, const struct image *image, pid_t tid,
                         const char *note)
{
    s64 deadline = clock__now() + PATIENCE_NS / 5;
    int err;

    memset(thread, 0, sizeof(*thread));
    thread->image = image;
    thread->tid = tid;
    thread->sigreturn = image__find_code(image, sigreturn_code, sigreturn_code_size);
    thread->syscall = image__libc_function(image, "syscall");
    if (!thread->sigreturn || !thread->syscall)
        return fail(-ENOTSUP, "it does not use a shared glibc");
    while ((err = stop_in_epoll_wait(thread)) == -EAGAIN && clock__now() < deadline) {
        remote_thread__release(thread);
        clock__sleep(10 * NS_PER_MS);
    }
    return err ? err : push_frame(thread, note);
}

/* The mask changes second, when the frame that restores it is already in force. */
int remote_thread__set_call(struct remote_thread *thread, u64 function,
                            const u64 arguments[CALL_ARGUMENTS])
{
    const u64 mask = BLOCKED_SIGNALS;
    int err = arch__set_call(thread->tid, &thread->registers, &thread->frame, thread->sigreturn,
                             function, arguments);

    if (!err && ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(mask), &mask))
        err = fail_errno("cannot block the signals of thread %d", thread->tid);
    return err;
}

/* The thread stops on the way into the kernel, and on the way out. */
static int run_to_next_stop(struct remote_thread *thread, struct user_regs_struct *registers)
{
    ptrace(PTRACE_SYSCALL, thread->tid, 0, 0);
    return await_stop(thread, SYSCALL_STOP) ?: arch__get_registers(thread->tid, registers);
}

long remote_thread__syscall(struct remote_thread *thread, const char *name,
                            const u64 arguments[CALL_ARGUMENTS])
{
    struct user_regs_struct after;

    /* After a timeout or a signal, the thread is on its way home. */
    if (thread->lost)
        return -ECANCELED;
    int err = remote_thread__set_call(thread, thread->syscall, arguments);

    for (int stop = 0; !err && stop < 2; stop++)
        err = run_to_next_stop(thread, &after);
    thread->lost = err != 0;
    if (err)
        return err;
    long result = arch__syscall_result(&after);

    if (result >= 0)
        return result;
    errno = (int)-result;
    return fail_errno("%s failed in it", name);
}

/* The function's result is overwritten on the way to rt_sigreturn, so its system calls tell. */
int remote_thread__await_clone(struct remote_thread *thread)
{
    struct user_regs_struct registers;
    int cause = EAGAIN;

    thread->lost = true;
    while (!run_to_next_stop(thread, &registers)) {
        long number = arch__syscall_number(&registers);

        if (number == SYS_rt_sigreturn)
            return fail(-ECHILD, "it cannot start a thread: %s", strerror(cause));
        if (run_to_next_stop(thread, &registers))
            break;
        long result = arch__syscall_result(&registers);

        if (result < 0)
            cause = (int)-result;
        else if (number == SYS_clone || number == SYS_clone3)
            break;
    }
    return 0;
}

void remote_thread__release(struct remote_thread *thread)
{
    if (thread->traced)
        ptrace(PTRACE_DETACH, thread->tid, 0, thread->signal);
    thread->traced = false;
    thread->signal = 0;
}
