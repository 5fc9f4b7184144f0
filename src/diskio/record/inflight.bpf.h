/* The bios and requests in flight, by their address; and the counts of those that get no record. */
#pragma once

#include "diskio/record/scratch.bpf.h"

PROBE_MAP(inflight_slots, ARRAY, struct inflight_io, INFLIGHT_SLOTS, BPF_F_MMAPABLE);
HASH_MAP(inflight_overflow, HASH, u64, struct inflight_io, 2 * INFLIGHT_SLOTS, SPARSE);
const struct inflight_io empty_inflight;

HASH_MAP(unrecorded, PERCPU_HASH, u64, struct unrecorded, 512, 0);

GLOBAL int count_unrecorded(u32 device, u32 op, u32 bytes, u32 empty_write)
{
    u64 key = (u64)device * OP_COUNT + op;
    struct unrecorded none = {0};

    if (!probe_recording())
        return 0;
    struct unrecorded *counts = bpf_map_lookup_elem(&unrecorded, &key);

    if (!counts) {
        bpf_map_update_elem(&unrecorded, &key, &none, BPF_NOEXIST);
        counts = bpf_map_lookup_elem(&unrecorded, &key);
    }
    if (!counts) {
        probe_count(COUNTER_LOST_BIOS, 1);
    } else if (empty_write) {
        __sync_fetch_and_add(&counts->empty_writes, 1);
    } else {
        __sync_fetch_and_add(&counts->lost, 1);
        __sync_fetch_and_add(&counts->lost_bytes, bytes);
    }
    return 0;
}

/*
 * An I/O lives in the slot that its address picks, which costs no lock and no shared counter.
 * When that slot is taken it goes to a hash map, and the slot says so.
 */
INLINE struct inflight_io *inflight_slot(u64 key)
{
    return map_at(&inflight_slots, slot_for(key, INFLIGHT_SLOTS));
}

INLINE struct inflight_io *inflight_find(u64 key)
{
    struct inflight_io *slot = inflight_slot(key);

    if (!slot || !key)
        return NULL;
    if (slot->key == key)
        return slot;
    return slot->overflowed ? bpf_map_lookup_elem(&inflight_overflow, &key) : NULL;
}

/* The key's entry, made if need be; its `io` is the caller's to fill. NULL if there is no room. */
INLINE struct inflight_io *inflight_put(u64 key)
{
    struct inflight_io *found = inflight_find(key), *slot = inflight_slot(key);

    if (found || !slot)
        return found;
    if (claim_take(&slot->claims)) {
        slot->key = key;
        return slot;
    }
    if (bpf_map_update_elem(&inflight_overflow, &key, &empty_inflight, BPF_NOEXIST)) {
        probe_count(COUNTER_LOST_BIOS, 1);
        return NULL;
    }
    __sync_fetch_and_add(&slot->overflowed, 1);
    return bpf_map_lookup_elem(&inflight_overflow, &key);
}

/* The same for a new bio. An empty write that is still at its address has ended unseen. */
INLINE struct inflight_io *inflight_put_bio(u64 bio)
{
    struct inflight_io *old = inflight_find(bio);

    if (!old)
        return inflight_put(bio);
    if (io__is_empty_write(&old->io))
        count_unrecorded(old->io.device, OP_WRITE, 0, true);
    return old;
}

INLINE void inflight_remove(u64 key)
{
    struct inflight_io *slot = inflight_slot(key);

    if (!slot)
        return;
    if (slot->key == key) {
        slot->key = 0;
        claim_drop(&slot->claims);
    } else if (slot->overflowed && !bpf_map_delete_elem(&inflight_overflow, &key)) {
        __sync_fetch_and_add(&slot->overflowed, -1);
    }
}
