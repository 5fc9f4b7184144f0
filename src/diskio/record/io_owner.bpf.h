/*
 * Puts an origin together and gives it an id. Its task is the owner of the current thread's I/O:
 * mostly that thread, but an io_uring worker acts for the caller that was saved for its request.
 */
#pragma once

#include "diskio/record/current.bpf.h"
#include "diskio/record/saved_callers.bpf.h"
#include "diskio/record/scratch.bpf.h"
#include "stacks/stacks.bpf.h"

INLINE bool hook_is_atomic(u32 hook)
{
    return hook == HOOK_DIRTY || hook == HOOK_SLEEP || hook == HOOK_BTRFS_CHANGE ||
           hook == HOOK_FUSE || hook == HOOK_BLOCKED;
}

INLINE void origin_begin(struct hook_scratch *scratch)
{
    scratch->new_origin = (struct origin_event){.kind = EVENT_ORIGIN};
    scratch->target = false;
    scratch->root_fs = scratch->dirty_run = 0;
}

INLINE void origin_from_caller(struct hook_scratch *scratch, const struct saved_caller *caller)
{
    scratch->new_origin.record.task = caller->task;
    scratch->new_origin.record.stack = caller->stack;
    scratch->new_origin.record.basis = BASIS_EXACT;
    scratch->target = caller->target;
    scratch->root_fs = caller->root_fs;
}

bool io_thread_had_no_caller = false; /* for a target, with no call to stand for it */

INLINE_IF_RECENT int take_owner(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return 0;
    if (CURRENT(flags) & PF_IO_WORKER) {
        u64 request = current_uring_request();
        const struct saved_caller *caller = request ? saved_caller_find(request) : NULL;

        if (caller && caller->token == uring_token(request)) {
            origin_from_caller(scratch, caller);
            return 0;
        }
        if (!io_thread_had_no_caller && current_is_target())
            io_thread_had_no_caller = true;
    }
    scratch->target = current_is_target();
    scratch->new_origin.record.task = scratch->own_task = task_id_of((u64)current_task());
    scratch->new_origin.record.stack =
        scratch->target ? stack_user_sampled(hook, hook == HOOK_STALL) : 0;
    scratch->new_origin.record.basis = BASIS_EXACT;
    return 0;
}

/* Sets the task and the user stack of scratch->new_origin to those of the owner. */
GLOBAL_IF_RECENT int find_owner(u32 hook)
{
    return take_owner(hook);
}

INLINE_IF_RECENT u64 identify_origin(u32 hook, u32 cause)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return 0;
    struct origin_record *origin = &scratch->new_origin.record;
    u64 hash = hash_add(EVENT_ORIGIN + (cause << 8) + (origin->basis << 16), origin->task << 24);

    hash = hash_add(hash_add(hash, origin->stack), origin->kernel_stack);
    hash = hash_add(hash_add(hash, origin->file), origin->task + scratch->new_origin.volume);
    hash += scratch->new_origin.cache.mapping;
    origin->id = probe_known_id(hash);
    if (origin->id)
        return origin->id;
    origin->cause = cause;
    origin->id = probe_new_id();
    if (!probe_send(&scratch->new_origin, sizeof(scratch->new_origin))) {
        probe_count(COUNTER_LOST_DEFINITIONS, 1);
        return 0;
    }
    probe_cache_id(hash, origin->id);
    return origin->id;
}

/* The id of scratch->new_origin with this cause. */
GLOBAL_IF_RECENT u64 origin_id(u32 hook, u32 cause)
{
    return identify_origin(hook, cause);
}
