/*
 * Where each thread's clocks are kept, by the address of its task_struct, which outlasts its id.
 *
 * A thread starts in a hash map, since several hooks may meet it at once and only one must add it.
 * When it next gets a CPU it moves to the array slot that its address picks, if that is free. Its
 * entry in the hash map stays behind, with an odd sequence, so that nobody adds it again.
 */
#pragma once

#include "cpustate/record/wait_events.h"
#include "probe/slot_table.bpf.h"

PROBE_KEYED_MAP(threads, HASH, u64, struct thread, MAX_THREADS, 0);
PROBE_MAP(thread_slots, ARRAY, struct thread_slot, WAIT_SLOTS, BPF_F_MMAPABLE);

INLINE struct thread_slot *thread_slot(u64 address)
{
    return map_at(&thread_slots, slot_by_hash(address) & (WAIT_SLOTS - 1));
}

INLINE struct thread *find_thread(u64 address)
{
    struct thread_slot *place = thread_slot(address);

    if (place && place->slot.key == address)
        return &place->thread;
    return bpf_map_lookup_elem(&threads, &address);
}

INLINE void next_sequence(struct thread *thread)
{
    barrier();
    thread->sequence++;
    barrier();
}

/* For a thread that is getting this CPU, so that no wake-up which matters can be under way. */
GLOBAL int move_thread(u64 address)
{
    struct thread *thread = bpf_map_lookup_elem(&threads, &address);
    struct thread_slot *place = thread_slot(address);

    if (!thread || !place || !claim_take(&place->slot.claims))
        return 0;
    next_sequence(thread);
    bpf_probe_read_kernel(&place->thread, sizeof(place->thread), thread);
    *(volatile u64 *)&place->slot.key = address;
    next_sequence(&place->thread);
    return 0;
}

INLINE void move_thread_if_free(u64 address)
{
    const struct thread_slot *place = thread_slot(address);

    if (place && !place->slot.key)
        move_thread(address);
}

INLINE void remove_thread(u64 address)
{
    struct thread_slot *place = thread_slot(address);

    bpf_map_delete_elem(&threads, &address);
    if (place && place->slot.key == address) {
        *(volatile u64 *)&place->slot.key = 0;
        claim_drop(&place->slot.claims);
    }
}
