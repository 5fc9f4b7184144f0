/*
 * Makes a thread of another process call functions, so that it needs no tracer to restore it.
 *
 * Its whole state goes into a signal frame on its stack, and each call that it is made to run
 * returns into rt_sigreturn. So whenever the tracer stops, fails or is killed, the thread finishes
 * that call and then restores itself. The other threads never stop.
 *
 * Only a thread that waits in epoll_wait is taken, so it holds no lock of malloc or the loader. It
 * sees that call fail with EINTR, as after any stop.
 */
#pragma once

#include "dpdk/record/arch.h"
#include "dpdk/record/image.h"

struct remote_thread {
    const struct image *image;
    pid_t tid;
    bool traced, lost;
    int signal; /* one that arrived meanwhile, and is still to be delivered */
    u64 sigreturn, syscall;
    u64 note; /* the address of the text given to remote_thread__seize */
    struct user_regs_struct registers;
    struct signal_frame frame;
};

/*
 * Stops the thread, and copies `note` onto its stack. Call remote_thread__release after a failure
 * too. A thread that does not stop cannot be detached either, except by the end of the calling
 * thread.
 */
int remote_thread__seize(struct remote_thread *thread, const struct image *image, pid_t tid,
                         const char *note);
/* Runs the system call arguments[0]. Returns its result, or -errno with a message. */
long remote_thread__syscall(struct remote_thread *thread, const char *name,
                            const u64 arguments[CALL_ARGUMENTS]);
/* The thread makes this call once it is released. */
int remote_thread__set_call(struct remote_thread *thread, u64 function,
                            const u64 arguments[CALL_ARGUMENTS]);
/*
 * Follows a call of pthread_create that has been set. Fails only if it is certain that no thread
 * started. Either way the thread can then only be released.
 */
int remote_thread__await_clone(struct remote_thread *thread);
void remote_thread__release(struct remote_thread *thread);
