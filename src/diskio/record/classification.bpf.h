/* What the ways to find a bio's origin share. origin.bpf.h tries them in turn. */
#pragma once

#include "diskio/record/io_owner.bpf.h"
#include "diskio/record/open_file.bpf.h"

/* What is left to do once a bio is classified. */
enum classification {
    CLASS_NO_MATCH,
    CLASS_DONE,         /* scratch->io.part is complete */
    CLASS_NEEDS_OWNER,  /* scratch->new_origin has its cause and file */
    CLASS_INFERS_OWNER, /* the same, but the current owner is only the likely one */
    CLASS_HAS_OWNER,    /* scratch->new_origin has its task and stack too */
};

INLINE int classified(struct hook_scratch *scratch, enum cause cause, u64 file, u64 offset)
{
    scratch->new_origin.record.cause = cause;
    scratch->new_origin.record.file = file;
    scratch->io.part.offset = offset;
    return scratch->new_origin.record.task || current_is_kernel() ? CLASS_HAS_OWNER
                                                                  : CLASS_NEEDS_OWNER;
}

INLINE void adopt_caller(struct hook_scratch *scratch, const struct saved_caller *caller)
{
    origin_from_caller(scratch, caller);
    if (caller->thread == (u64)current_task())
        scratch->own_task = caller->task;
    if (caller->time_ns && caller->time_ns < scratch->io.queued_ns && current_is_kernel())
        scratch->io.held_ns = scratch->io.queued_ns - caller->time_ns;
}

/* A thread that waits for its own I/O keeps `address` on its kernel stack. Returns that thread. */
GLOBAL u64 adopt_sleeper(u32 hook, u64 address)
{
    const struct saved_caller *caller = saved_caller_find(address & -kernel_stack_bytes());
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || !caller ||
        caller->token != KTRY((struct task_struct___diskio *)caller->thread, nvcsw))
        return 0;
    adopt_caller(scratch, caller);
    return caller->thread;
}
