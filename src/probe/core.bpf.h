/* Rings, counters and ids: the part of the probe that knows nothing of tasks or files. */
#pragma once

#include "probe/kernel.bpf.h"

#define SEEN_SLOTS (1 << 17)
#define ID_TRIES 16
#define SCRATCH_LEVELS 4 /* task, soft interrupt, interrupt, NMI */

/* Declares a map whose key is a u32. */
#define PROBE_MAP(name, map_type, value_type, entries, flags)                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##map_type);                                                     \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
        __uint(key_size, sizeof(u32));                                                             \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

/* The flags of a hash map that is nearly always empty. Older kernels cannot allocate in a hook. */
#ifdef PROBE_RECENT
#define SPARSE BPF_F_NO_PREALLOC
#else
#define SPARSE 0
#endif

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

/* `check` ties the two words together, so an entry torn between two writers matches nothing. */
struct seen {
    u64 id, check;
};

/* Room for one definition and the state of the walk that fills it. */
struct scratch {
    u32 claims, used;
    u64 hash;
    struct dentry *dentry, *root_dentry;
    struct vfsmount *mount, *root_mount;
    union {
        struct task_event task;
        struct file_event file;
        char bytes[sizeof(struct task_event) + PROBE_PATH_BYTES + 256];
    };
};

PROBE_MAP(shared_state, ARRAY, struct probe_state, 1, BPF_F_MMAPABLE);
PROBE_MAP(shared_counters, PERCPU_ARRAY, struct probe_counters, 1, 0);
PROBE_MAP(shared_seen, ARRAY, struct seen, SEEN_SLOTS, 0);
PROBE_MAP(shared_scratch, PERCPU_ARRAY, struct scratch, SCRATCH_LEVELS, 0);
PROBE_MAP(shared_last_id, PERCPU_ARRAY, u64, 1, 0);

/* False before time 0, while paused and after the end. */
INLINE bool probe_recording(void)
{
    struct probe_state *state = map_at(&shared_state, 0);

    return state && state->recording;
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

/* The reader polls, so an event never costs a wake-up. */
INLINE void probe_submit(void *event)
{
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* Copies an event into the ring. Returns false if there is no room. */
INLINE bool probe_send(void *event, u64 size)
{
    void *ring = probe_ring();

    return ring && !bpf_ringbuf_output(ring, event, size, BPF_RB_NO_WAKEUP);
}

/* Adds 1 to a word that other hooks add to as well. Returns the sum, or 0 if it cannot be told. */
INLINE u64 take_number(u64 *last)
{
#ifdef PROBE_RECENT
    return __sync_fetch_and_add(last, 1) + 1;
#else
    /* Linux 5.10's atomic add returns nothing. A word that grew by just 1 grew by this add. */
    for (int i = 0; i < ID_TRIES; i++) {
        u64 number = *(volatile u64 *)last + 1;

        __sync_fetch_and_add(last, 1);
        if (*(volatile u64 *)last == number)
            return number;
    }
    return 0;
#endif
}

/* An id for a definition, or 0. All objects share a counter for each CPU. Odd ids are platio's. */
HOT u64 probe_new_id(void)
{
    u64 *last = map_at(&shared_last_id, 0), number = last ? take_number(last) : 0;

    return number ? (number * probe_config.cpus + bpf_get_smp_processor_id()) * 2 : 0;
}

INLINE u64 seen_recall(void *map, u32 slots, u64 hash)
{
    const volatile struct seen *seen = map_at(map, hash & (slots - 1));

    if (!seen)
        return 0;
    u64 id = seen->id;

    return seen->check == hash_add(hash, id) ? id : 0;
}

INLINE void seen_remember(void *map, u32 slots, u64 hash, u64 id)
{
    struct seen *seen = map_at(map, hash & (slots - 1));

    if (seen)
        *seen = (struct seen){id, hash_add(hash, id)};
}

/*
 * The id of the definition that was sent for this hash, or 0. Start each kind of hash from its
 * own seed, such as its event kind. An entry may be forgotten, which costs a second definition.
 * Each hash has two places, so that two busy ones do not keep evicting each other.
 */
INLINE u64 probe_recall(u64 hash)
{
    u64 id = seen_recall(&shared_seen, SEEN_SLOTS, hash);

    return id ? id : seen_recall(&shared_seen, SEEN_SLOTS, hash ^ 1);
}

/* Call only once the definition is in a ring. */
INLINE void probe_remember(u64 hash, u64 id)
{
    const struct seen *first = map_at(&shared_seen, hash & (SEEN_SLOTS - 1));
    u64 second = first && first->id ? hash_add(0, id) >> 63 : 0;

    seen_remember(&shared_seen, SEEN_SLOTS, hash ^ second, id);
}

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

/* The level of a free scratch area, now claimed; or SCRATCH_LEVELS. */
GLOBAL int scratch_claim(void)
{
    for (int level = 0; level < SCRATCH_LEVELS; level++) {
        struct scratch *scratch = map_at(&shared_scratch, level);

        if (scratch && claim_take(&scratch->claims)) {
            scratch->used = 0;
            return level;
        }
    }
    probe_count(COUNTER_LOST_DEFINITIONS, 1);
    return SCRATCH_LEVELS;
}

/* Adds a name to those that follow an event of `header` bytes. Returns false when full. */
INLINE bool scratch_add_name(struct scratch *scratch, const u32 header, const char *name)
{
    u64 used = scratch->used;

    if (used >= PROBE_PATH_BYTES)
        return false;
    long size = bpf_probe_read_kernel_str(scratch->bytes + header + used, 256, name);

    if (size > 0)
        scratch->used += size;
    return size > 0;
}

/* Sends the scratch area's event as the definition of `hash`. Returns `id`, or 0 if it is lost. */
INLINE u64 scratch_send(struct scratch *scratch, const u32 header, u64 hash, u64 id)
{
    u64 size = (u64)header + scratch->used;

    barrier_var(size);
    if (size > sizeof(scratch->bytes) || !probe_send(scratch->bytes, size)) {
        probe_count(COUNTER_LOST_DEFINITIONS, 1);
        return 0;
    }
    probe_remember(hash, id);
    return id;
}
