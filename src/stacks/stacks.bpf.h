/*
 * The kernel's side of stacks.h. Include it after probe.bpf.h. Both functions return the id of a
 * stack_record, and are for targets only: the caller checks that.
 *
 *   u64 stack_user(u32 hook)
 *       The current task's user stack, from the registers that it had on entering the kernel: in a
 *       system call, a fault or an interrupt. 0 if it has none: a kernel thread, an io_uring
 *       thread, or a process that is ending or half way through exec.
 *
 *   u64 stack_kernel(void *ctx, u32 hook)
 *       The current kernel stack, without the frames of the tracing itself. 0 for a sample that
 *       interrupted user code, and always in `monitor`.
 *
 * `hook` is the object's own number for the calling program. Under overload the id is that of an
 * empty stack that ends in STACK_SHED.
 *
 * The object defines hook_is_atomic. One that runs in an NMI also defines STACK_IN_NMI, first.
 */
#pragma once

#include "stacks/kernel.bpf.h"
#include "stacks/sampled.bpf.h"
