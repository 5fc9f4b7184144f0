/* The block collector's tables: disks, I/O in flight, and each program's working space. */
#pragma once

#include "diskio/record/kernel.bpf.h"

enum hook {
    HOOK_DIRTY,
    HOOK_EXT4_WRITE,
    HOOK_XFS_WRITE,
    HOOK_BTRFS_WRITE,
    HOOK_AIO,
    HOOK_SLEEP,
    HOOK_CACHE,
    HOOK_STALL,
    HOOK_EXT4_SYNC,
    HOOK_XFS_SYNC,
    HOOK_BTRFS_SYNC,
    HOOK_EXT4_CHANGE,
    HOOK_XFS_CHANGE,
    HOOK_BTRFS_CHANGE,
    HOOK_QUEUE,
    HOOK_URING,
    HOOK_ISSUE,
    HOOK_COMPLETE,
    HOOK_CLONE,
    HOOKS,
};

INLINE bool hook_is_atomic(u32 hook)
{
    return hook == HOOK_DIRTY || hook == HOOK_SLEEP || hook == HOOK_BTRFS_CHANGE;
}

/* A walk over the blocks of a write, which gives their dirtier those that have none. */
struct claim {
    u64 mapping, at, end;
    u64 folio_end; /* of the folio whose blocks are being claimed */
    u64 entry;     /* for those blocks; 0 until it is needed */
    u8 block_shift, basis;
    bool target, by_fault;
    bool has_dirtier; /* work->made is that dirtier */
    bool was_clean;   /* the folio, until now */
    bool counted;     /* the folio's own entry counts all of it as dirty */
};

/* The bytes of a file that btrfs compressed together. */
struct compressed_extent {
    u64 mapping, start;
    u32 bytes, done;
};

/* What the global functions of one program pass to each other. */
struct work {
    struct origin_event made; /* the origin being put together */
    bool target;              /* whether its task is one */
    u64 viewer;               /* that task's, if it is not the current one */
    u64 own_task;             /* the current one's id, if that was met on the way */

    u32 last_device;
    struct disk_state last_disk; /* spares the next bio a search */

    struct io io;
    struct bio *bio;
    u64 vectors;
    u32 vector, vector_done, bytes_left; /* a place in a bio */
    u32 run_bytes;
    struct claim claim;
    struct compressed_extent extent;
    u32 gathered_bytes;
    u64 spreads; /* made so far */
    struct parts_event gathered;
};

#define HASH_MAP(name, map_type, key_type, value_type, entries, flags)                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##map_type);                                                     \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

PROBE_MAP(works, PERCPU_ARRAY, struct work, HOOKS, 0);
PROBE_MAP(flights, ARRAY, struct flight, FLIGHT_SLOTS, BPF_F_MMAPABLE);
HASH_MAP(spilled_flights, HASH, u64, struct flight, 2 * FLIGHT_SLOTS, SPARSE);
HASH_MAP(disks, HASH, u32, struct disk_state, MAX_DISKS, 0);
HASH_MAP(wanted_disks, HASH, char[DISK_NAME_SIZE], u8, MAX_DISKS, 0);
HASH_MAP(unrecorded, PERCPU_HASH, u64, struct unrecorded, 512, 0);

bool frozen = false; /* the hooks are being detached, so a missing completion is no loss */
const struct flight empty_flight;

INLINE struct work *work_of(u32 hook)
{
    return map_at(&works, hook);
}

INLINE u64 name_word(struct gendisk *disk, const u32 index)
{
    return kernel_load(KADDR(disk, disk_name) + index * sizeof(u64), 8);
}

GLOBAL int add_disk(u64 address, u32 replaces)
{
    struct gendisk *disk = (void *)address;
    struct disk_state state = {0};
    u32 device = disk_device(disk);

    if (bpf_probe_read_kernel_str(state.name, sizeof(state.name), (void *)KADDR(disk, disk_name)) <
        2)
        return 0;
    state.raw_name[0] = name_word(disk, 0);
    state.raw_name[1] = name_word(disk, 1);
    state.watched = !config.filtered || bpf_map_lookup_elem(&wanted_disks, state.name);
    state.bio_based = !KREAD(KREAD(disk, queue), mq_ops);
    state.passes_on = state.bio_based || (state.name[0] == 'd' && state.name[1] == 'm');
    bpf_map_update_elem(&disks, &device, &state, replaces ? BPF_ANY : BPF_NOEXIST);
    struct disk_event event = {EVENT_DISK_REPLACED, device};

    return replaces && probe_send(&event, sizeof(event));
}

INLINE bool is_state_of(const struct disk_state *state, struct gendisk *disk)
{
    return state->raw_name[0] == name_word(disk, 0) && state->raw_name[1] == name_word(disk, 1);
}

GLOBAL int find_disk(u32 hook, u64 address)
{
    struct gendisk *disk = (void *)address;
    struct work *work = work_of(hook);
    u32 device = disk_device(disk);
    const struct disk_state *state = bpf_map_lookup_elem(&disks, &device);

    if (!state || !is_state_of(state, disk)) {
        add_disk(address, state != NULL);
        state = bpf_map_lookup_elem(&disks, &device);
    }
    if (!work || !state)
        return false;
    work->last_device = device;
    work->last_disk = *state;
    return true;
}

/* NULL unless the disk is recorded, or may lie above one that is. */
INLINE const struct disk_state *followed_disk(u32 hook, struct gendisk *disk)
{
    struct work *work = work_of(hook);

    if (!work ||
        ((work->last_device != disk_device(disk) || !is_state_of(&work->last_disk, disk)) &&
         !find_disk(hook, (u64)disk)))
        return NULL;
    return work->last_disk.watched || work->last_disk.passes_on ? &work->last_disk : NULL;
}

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
        probe_count(COUNTER_LOST_FLIGHTS, 1);
    } else if (empty_write) {
        __sync_fetch_and_add(&counts->empty_writes, 1);
    } else {
        __sync_fetch_and_add(&counts->lost, 1);
        __sync_fetch_and_add(&counts->lost_bytes, bytes);
    }
    return 0;
}

/*
 * A flight lives in the slot that its address picks, which costs no lock and no shared counter.
 * When that slot is taken it goes to a hash map, and the slot says so.
 */
INLINE struct flight *flight_slot(u64 key)
{
    return map_at(&flights, hash_add(0, key) >> 40 & (FLIGHT_SLOTS - 1));
}

INLINE struct flight *flight_find(u64 key)
{
    struct flight *slot = flight_slot(key);

    if (!slot || !key)
        return NULL;
    if (slot->key == key)
        return slot;
    return slot->spilled ? bpf_map_lookup_elem(&spilled_flights, &key) : NULL;
}

/* The key's flight, made if need be; its `io` is the caller's to fill. NULL if there is no room. */
INLINE struct flight *flight_put(u64 key)
{
    struct flight *found = flight_find(key), *slot = flight_slot(key);

    if (found || !slot)
        return found;
    if (claim_take(&slot->claims)) {
        slot->key = key;
        return slot;
    }
    if (bpf_map_update_elem(&spilled_flights, &key, &empty_flight, BPF_NOEXIST)) {
        probe_count(COUNTER_LOST_FLIGHTS, 1);
        return NULL;
    }
    __sync_fetch_and_add(&slot->spilled, 1);
    return bpf_map_lookup_elem(&spilled_flights, &key);
}

/* The same for a new bio. An empty write that is still at its address has ended unseen. */
INLINE struct flight *flight_put_bio(u64 bio)
{
    struct flight *old = flight_find(bio);

    if (!old)
        return flight_put(bio);
    if (io__is_empty_write(&old->io))
        count_unrecorded(old->io.device, OP_WRITE, 0, true);
    return old;
}

INLINE void flight_remove(u64 key)
{
    struct flight *slot = flight_slot(key);

    if (!slot)
        return;
    if (slot->key == key) {
        slot->key = 0;
        claim_drop(&slot->claims);
    } else if (slot->spilled && !bpf_map_delete_elem(&spilled_flights, &key)) {
        __sync_fetch_and_add(&slot->spilled, -1);
    }
}
