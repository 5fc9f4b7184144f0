/* What a remote call needs to know about x86-64 and arm64. */
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "base/types.h"

#define CALL_ARGUMENTS 7
#define LARGEST_FRAME 16384

/* What the kernel would push to deliver a signal: rt_sigreturn restores the thread from it. */
struct signal_frame {
    u64 address; /* where it belongs in the thread's stack */
    size_t size;
    u8 bytes[LARGEST_FRAME] __attribute__((aligned(64)));
};

/* The instructions that call rt_sigreturn. */
extern const u8 sigreturn_code[];
extern const size_t sigreturn_code_size;

/* These take a thread in a ptrace stop. */
int arch__get_registers(pid_t tid, struct user_regs_struct *registers);
/* A shadow stack would refuse a frame that the kernel did not push. */
bool arch__has_shadow_stack(pid_t tid);
int arch__make_frame(pid_t tid, const struct user_regs_struct *registers, u64 signal_mask,
                     u64 sigreturn, struct signal_frame *frame);
/*
 * In one step, makes the thread call a function that returns into the frame. The last argument
 * must be 0.
 */
int arch__set_call(pid_t tid, const struct user_regs_struct *registers,
                   const struct signal_frame *frame, u64 sigreturn, u64 function,
                   const u64 arguments[CALL_ARGUMENTS]);

/* Whether the thread was waiting in epoll_wait, which is about to fail with EINTR. */
bool arch__left_epoll_wait(const struct user_regs_struct *registers);
u64 arch__stack_pointer(const struct user_regs_struct *registers);
long arch__syscall_number(const struct user_regs_struct *registers);
long arch__syscall_result(const struct user_regs_struct *registers);
