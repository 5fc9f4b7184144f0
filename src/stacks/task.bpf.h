/* What the unwinder reads of the current task, beyond its registers and its memory. */
#pragma once

#include "probe/probe.bpf.h"
#include "stacks/unwind.h"

struct signal_struct___stacks {
    struct {
        int counter;
    } live;
} CORE;

struct task_struct___stacks {
    struct signal_struct___stacks *signal;
    struct {
        unsigned long fsbase;
        struct {
            unsigned long tp_value;
        } uw;
    } thread;
} CORE;

INLINE u64 stack_thread_pointer(void)
{
    struct task_struct___stacks *task = (void *)current_task();

#if UNWIND_ARM64
    return KREAD(task, thread.uw.tp_value);
#else
    return KREAD(task, thread.fsbase);
#endif
}

/* Of the current process. */
INLINE int stack_live_threads(void)
{
    struct task_struct___stacks *task = (void *)current_task();

    return KREAD(KREAD(task, signal), live.counter);
}
