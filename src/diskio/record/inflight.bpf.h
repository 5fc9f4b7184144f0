/* The bios and requests in flight, by their address; and the counts of those that get no record. */
#pragma once

#include "diskio/record/scratch.bpf.h"

DEFINE_SLOT_TABLE(inflight, struct inflight_io, INFLIGHT_SLOTS, slot_by_address, HASH,
                  2 * INFLIGHT_SLOTS, SPARSE)

PROBE_KEYED_MAP(unrecorded, PERCPU_HASH, u64, struct unrecorded, 512, 0);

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

/* The key's entry, made if need be; its `io` is the caller's to fill. NULL if there is no room. */
INLINE struct inflight_io *inflight_put(u64 key)
{
    struct inflight_io *entry = inflight_find(key) ?: inflight_add(key);

    if (!entry)
        probe_count(COUNTER_LOST_BIOS, 1);
    return entry;
}

/* A slot is taken before it is filled, and must not look like its last use meanwhile. */
INLINE void inflight_retire(struct inflight_io *inflight, u64 key)
{
    inflight->io.state = 0;
    inflight->io.queued_ns = inflight->io.issued_ns = 0;
    inflight_remove(key);
}

INLINE struct inflight_io *inflight_put_request(u64 request, const struct io *io)
{
    struct inflight_io *entry = inflight_put(request);

    if (entry) {
        entry->request = request;
        entry->io = *io;
    }
    return entry;
}
