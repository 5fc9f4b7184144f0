/*
 * Takes the frames that an interpreter keeps apart from the thread's stack. They are defined by a
 * key, which becomes part of the stack's identity: many of them can share one native stack.
 */
#pragma once

#include "stacks/work.bpf.h"

/* Entries of processes that had already ended when they were written are left to age out. */
PROBE_MAP(shared_stack_interpreters, LRU_HASH, struct stack_interpreter, STACK_PROCESSES, 0);

#include "stacks/python/frames.bpf.h"

/* 0 if the current thread has none. `place` is a hash of its registers. */
INLINE u64 stack_interpreted(u32 hook, u32 level, u32 pid, u64 place)
{
    struct stack_settings *settings = map_at(&shared_stack_settings, 0);

    return settings && settings->has_interpreters ? python_take(hook, level, pid, place) : 0;
}
