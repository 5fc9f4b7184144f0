/*
 * A table for hot paths. An entry lives in the array slot that its key picks, which costs no lock
 * and no shared counter. When that slot is taken it goes to a hash map, and the slot says so.
 * Hooks on any CPU may use different keys at once, but not one key. No NMI may add or remove.
 */
#pragma once

#include "probe/core.bpf.h"

/* Three ways to pick a slot. Small numbers that are dealt out in turn collide least as they are. */
INLINE u32 slot_by_hash(u64 key)
{
    return hash_add(0, key) >> 40;
}

INLINE u32 slot_by_number(u64 key)
{
    return key;
}

/* Objects of one page get slots near each other, which spares the hooks misses of the TLB. */
INLINE u32 slot_by_address(u64 key)
{
    return slot_by_hash(key >> 12 ^ key << 58) + (key >> 6 & 63);
}

INLINE void *slot_find(struct slot *slot, void *overflow, u64 key)
{
    if (!slot || !key)
        return NULL;
    if (slot->key == key)
        return slot;
    return slot->overflowed ? bpf_map_lookup_elem(overflow, &key) : NULL;
}

INLINE void *slot_add(struct slot *slot, void *overflow, void *blanks, u64 key)
{
    if (slot && !claim_take(&slot->claims)) {
        const void *blank = map_at(blanks, 0);

        if (!blank || bpf_map_update_elem(overflow, &key, blank, BPF_NOEXIST))
            return NULL;
        __sync_fetch_and_add(&slot->overflowed, 1);
        slot = bpf_map_lookup_elem(overflow, &key);
    }
    if (slot)
        slot->key = key;
    return slot;
}

/* Lets user space leave out its walk over a table to which nothing was added. */
INLINE void slot_note_use(void *map)
{
    u32 *used = map_at(map, 0);

    barrier();
    if (used && !*used)
        *used = true;
}

INLINE void slot_remove(struct slot *slot, void *overflow, u64 key)
{
    if (!slot || !key)
        return;
    if (slot->key == key) {
        barrier();
        *(volatile u64 *)&slot->key = 0;
        claim_drop(&slot->claims);
    } else if (slot->overflowed && !bpf_map_delete_elem(overflow, &key)) {
        __sync_fetch_and_add(&slot->overflowed, -1);
    }
}

/*
 * Defines the maps NAME_slots, NAME_overflow, NAME_blank and NAME_used, and these functions.
 * `type` begins with a struct slot named `slot`, `slots` is a power of two, and no key is 0.
 *
 *   type *NAME_find(key)    NULL if it is absent
 *   type *NAME_add(key)     for a key that is absent. NULL if there is no room, which the caller
 *                           counts. The rest of the entry is the caller's to fill
 *   void NAME_remove(key)   another CPU may take its place at once
 */
#define DEFINE_SLOT_TABLE(name, type, slots, pick, overflow_type, overflow_entries,                \
                          overflow_flags)                                                          \
    _Static_assert(__builtin_offsetof(type, slot) == 0, "an entry begins with its slot");          \
    PROBE_MAP(name##_slots, ARRAY, type, slots, BPF_F_MMAPABLE);                                   \
    PROBE_KEYED_MAP(name##_overflow, overflow_type, u64, type, overflow_entries, overflow_flags);  \
    PROBE_MAP(name##_blank, ARRAY, type, 1, 0);                                                    \
    PROBE_MAP(name##_used, ARRAY, u32, 1, 0);                                                      \
    INLINE struct slot *name##_slot(u64 key)                                                       \
    {                                                                                              \
        return map_at(&name##_slots, pick(key) & ((slots)-1));                                     \
    }                                                                                              \
    INLINE type *name##_find(u64 key)                                                              \
    {                                                                                              \
        return slot_find(name##_slot(key), &name##_overflow, key);                                 \
    }                                                                                              \
    INLINE type *name##_add(u64 key)                                                               \
    {                                                                                              \
        type *entry = slot_add(name##_slot(key), &name##_overflow, &name##_blank, key);            \
                                                                                                   \
        slot_note_use(&name##_used);                                                               \
        return entry;                                                                              \
    }                                                                                              \
    INLINE void name##_remove(u64 key)                                                             \
    {                                                                                              \
        slot_remove(name##_slot(key), &name##_overflow, key);                                      \
    }
