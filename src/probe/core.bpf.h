/* Maps, rings, counters and claims: the part of the probe that knows nothing of tasks or files. */
#pragma once

#include "probe/kernel.bpf.h"

#define PROBE_KEYED_MAP(name, map_type, key_type, value_type, entries, flags)                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##map_type);                                                     \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

/* Declares a map whose key is a u32. */
#define PROBE_MAP(name, map_type, value_type, entries, flags)                                      \
    PROBE_KEYED_MAP(name, map_type, u32, value_type, entries, flags)

/* The flags of a hash map that is nearly always empty. The loader clears them on older kernels. */
#define SPARSE BPF_F_NO_PREALLOC

INLINE void *map_at(void *map, u32 index)
{
    return bpf_map_lookup_elem(map, &index);
}

struct ring_template {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, PROBE_MAX_RINGS);
    __type(key, u32);
    __array(values, struct ring_template);
} shared_rings SEC(".maps");

PROBE_MAP(shared_state, ARRAY, struct probe_state, 1, BPF_F_MMAPABLE);
PROBE_MAP(shared_counters, PERCPU_ARRAY, struct probe_counters, 1, 0);

/* False before time 0, while paused and after the end. */
INLINE bool probe_recording(void)
{
    struct probe_state *state = map_at(&shared_state, 0);

    return state && state->recording;
}

/* Also false once the run is over, while late block requests are still recorded. */
INLINE bool probe_in_run(void)
{
    struct probe_state *state = map_at(&shared_state, 0);

    return state && state->recording == RECORDING_RUN;
}

INLINE void probe_count(u32 counter, u64 amount)
{
    struct probe_counters *counters = map_at(&shared_counters, 0);

    if (counters && counter < COUNTERS)
        __sync_fetch_and_add(&counters->counts[counter], amount);
}

INLINE void *probe_ring(void)
{
    return map_at(&shared_rings, bpf_get_smp_processor_id() & (probe_config.rings - 1));
}

/* Room in this CPU's ring, not zeroed; or NULL, which the caller counts. `size` is a constant. */
INLINE void *probe_reserve(const u64 size)
{
    void *ring = probe_ring();

    return ring ? bpf_ringbuf_reserve(ring, size, 0) : NULL;
}

/* The reader polls, so an event costs no wake-up, but for the one that ends a doze. */
INLINE u64 probe_wakeup_flag(void)
{
    struct probe_state *state = probe_config.lean ? map_at(&shared_state, 0) : NULL;
    void *ring = state && state->waking_bytes ? probe_ring() : NULL;

    if (!ring || bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) < state->waking_bytes)
        return BPF_RB_NO_WAKEUP;
    state->waking_bytes = 0;
    return BPF_RB_FORCE_WAKEUP;
}

INLINE void probe_submit(void *event)
{
    bpf_ringbuf_submit(event, probe_wakeup_flag());
}

/* Copies an event into the ring. Returns false if there is no room. */
INLINE bool probe_send(void *event, u64 size)
{
    u64 flag = probe_wakeup_flag();
    void *ring = probe_ring();

    return ring && !bpf_ringbuf_output(ring, event, size, flag);
}

/* A claim is a lock that nobody waits for. */
#ifdef PROBE_RECENT
INLINE bool claim_take(u32 *claims)
{
    return !__sync_val_compare_and_swap(claims, 0, 1);
}

INLINE void claim_drop(u32 *claims)
{
#ifdef __TARGET_ARCH_x86 /* which keeps stores in order */
    barrier();
    *(volatile u32 *)claims = 0;
#else
    __sync_lock_test_and_set(claims, 0);
#endif
}
#else
/* Mutual exclusion from a plain atomic add, the only kind in Linux 5.10. Both rivals may lose. */
INLINE bool claim_take(u32 *claims)
{
    __sync_fetch_and_add(claims, 1);
    if (*(volatile u32 *)claims == 1)
        return true;
    __sync_fetch_and_add(claims, -1);
    return false;
}

INLINE void claim_drop(u32 *claims)
{
    __sync_fetch_and_add(claims, -1);
}
#endif
