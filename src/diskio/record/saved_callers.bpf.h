/* The task and stack of a call, kept for the worker that later submits its I/O. */
#pragma once

#include "diskio/record/kernel.bpf.h"
#include "diskio/record/saved_callers.h"

PROBE_MAP(saved_callers, ARRAY, struct saved_caller, SAVED_CALLER_SLOTS, BPF_F_MMAPABLE);

INLINE struct saved_caller *saved_caller_slot(u64 key)
{
    return map_at(&saved_callers, slot_by_address(key) % SAVED_CALLER_SLOTS);
}

INLINE u32 saved_caller_check(const struct saved_caller *caller)
{
    return hash_add(caller->key + caller->token, caller->task * 3 + caller->stack);
}

INLINE struct saved_caller *saved_caller_find(u64 key)
{
    struct saved_caller *caller = saved_caller_slot(key);

    return caller && caller->key == key && caller->check == saved_caller_check(caller) ? caller
                                                                                       : NULL;
}

INLINE void saved_caller_put(struct saved_caller caller)
{
    struct saved_caller *slot = saved_caller_slot(caller.key);

    caller.check = saved_caller_check(&caller);
    if (slot)
        *slot = caller;
}

INLINE void saved_caller_forget(u64 key)
{
    struct saved_caller *slot = saved_caller_slot(key);

    if (slot && slot->key == key)
        slot->key = 0;
}

INLINE u64 uring_token(u64 request)
{
    return KHAS(struct io_kiocb, ctx) ? (u64)KREAD((struct io_kiocb *)request, ctx) : 0;
}

INLINE u64 aio_token(struct kiocb *kiocb)
{
    return hash_add((u64)KREAD(kiocb, ki_filp), KREAD(kiocb, ki_pos));
}

INLINE u64 folio_key(u64 mapping, u64 index)
{
    return hash_add(mapping, index) | 1;
}
