/* The table of who dirtied each folio and block. events.h describes its entries. */
#pragma once

#include "diskio/record/page_cache.bpf.h"

#define MAX_FOLIO_ORDER 9
#define BLOCKS_PER_BATCH 64
#define NO_DIRTY_SLOT (~0U)
#define SETS_PER_REGION 512
#define DIRTY_REGIONS 2048

PROBE_MAP(dirty_table, ARRAY, u64, 1, BPF_F_MMAPABLE); /* config.dirty_sets * DIRTY_WAYS */

/* Whether entries have ever collided in a region of the table. */
struct dirty_regions {
    bool crowded[DIRTY_REGIONS];
};

PROBE_MAP(dirty_regions, ARRAY, struct dirty_regions, 1, 0);

INLINE volatile bool *region_is_crowded(u64 set)
{
    struct dirty_regions *regions = map_at(&dirty_regions, 0);

    barrier_var(set);
    return regions ? &regions->crowded[set / SETS_PER_REGION % DIRTY_REGIONS] : NULL;
}

/* A folio is placed by its mapping and its first page, and a block by this key and its number. */
INLINE u64 blocks_key(u64 mapping)
{
    return mapping + 1;
}

struct dirty_place {
    u32 set, check; /* the check is never 0 */
};

/* Neighbours in a file are neighbours here: they never collide, and share lines and TLB entries. */
INLINE struct dirty_place dirty_place(u64 key, u64 index)
{
    u64 hash = hash_add(hash_add(0, key), index >> config.neighbour_bits);

    return (struct dirty_place){((hash >> 32) + index) & (config.dirty_sets - 1),
                                hash_add(hash, index) & DIRTY_CHECK_MASK ?: DIRTY_CHECK_MASK};
}

/* Where a way lies in the table. */
INLINE u32 dirty_slot(u32 set, const int way)
{
    return way ? config.dirty_sets + set * (DIRTY_WAYS - 1) + way - 1 : set;
}

INLINE u64 dirty_way(u32 set, const int way)
{
    const volatile u64 *entry = map_at(&dirty_table, dirty_slot(set, way));

    return entry ? *entry : 0;
}

/* The slot of the entry with this check, among the ways after the first; or NO_DIRTY_SLOT. */
GLOBAL u32 dirty_find_spilled(u32 set, u32 check)
{
#pragma unroll
    for (int way = 1; way < DIRTY_WAYS; way++) {
        if ((dirty_way(set, way) & DIRTY_CHECK_MASK) == check)
            return dirty_slot(set, way);
    }
    return NO_DIRTY_SLOT;
}

INLINE u64 *dirty_find(u64 key, u64 index)
{
    struct dirty_place place = dirty_place(key, index);
    u64 *first = map_at(&dirty_table, place.set), entry = first ? *first : 0;

    if (!entry)
        return NULL;
    if ((entry & DIRTY_CHECK_MASK) == place.check)
        return first;
    return map_at(&dirty_table, dirty_find_spilled(place.set, place.check));
}

INLINE bool is_unwritten(const u64 *entry)
{
    return entry && !(*entry & DIRTY_WRITTEN);
}

/* The slot of a set's first free way, else of its first that was written out; or NO_DIRTY_SLOT. */
INLINE u32 dirty_spare_slot(u32 set)
{
    u32 slot = NO_DIRTY_SLOT;

#pragma unroll
    for (int way = 0; way < DIRTY_WAYS; way++) {
        u64 old = dirty_way(set, way);

        if (!(old & DIRTY_CHECK_MASK))
            return dirty_slot(set, way);
        if (slot == NO_DIRTY_SLOT && old & DIRTY_WRITTEN)
            slot = dirty_slot(set, way);
    }
    return slot;
}

/* For an entry, with its check, whose set is in use by others. */
GLOBAL int dirty_put_among_others(u32 set, u64 entry)
{
    u32 slot = dirty_find_spilled(set, entry & DIRTY_CHECK_MASK);
    volatile u64 *place =
        map_at(&dirty_table, slot == NO_DIRTY_SLOT ? dirty_spare_slot(set) : slot);
    volatile u64 *first = map_at(&dirty_table, set);
    volatile bool *crowded = region_is_crowded(set);

    if (!place || !first || !crowded)
        return false;
    if (!*crowded)
        *crowded = true;
    *place = entry;
    if (!*first) /* another CPU has just emptied the set */
        *first = DIRTY_VACANT;
    return true;
}

/* Returns false if there is no room. */
INLINE bool dirty_put(u64 key, u64 index, u64 entry)
{
    struct dirty_place place = dirty_place(key, index);
    u64 *first = map_at(&dirty_table, place.set);

    if (!first)
        return false;
    u64 old = *first;

    if (old && (old & DIRTY_CHECK_MASK) != place.check)
        return dirty_put_among_others(place.set, entry | place.check);
    *first = entry | place.check;
    return true;
}

/* After an entry of a set became DIRTY_VACANT: marks the set as empty, if it is. */
GLOBAL int dirty_tidy(u32 set)
{
    u64 *first = map_at(&dirty_table, set), others = 0;
    volatile bool *crowded = region_is_crowded(set);

    if (!first || !crowded)
        return 0;
    if (*crowded) {
#pragma unroll
        for (int way = 1; way < DIRTY_WAYS; way++)
            others |= dirty_way(set, way);
    }
    if (!((others | *(volatile u64 *)first) & DIRTY_CHECK_MASK))
        *first = 0;
    return 0;
}

/* Truncation splits a large folio. Returns the first page that it had, or else `index`. */
GLOBAL u64 index_before_split(u64 mapping, u64 index)
{
    for (u32 order = 1; order <= MAX_FOLIO_ORDER; order++) {
        u64 first = index >> order << order;
        const u64 *entry = index >> (order - 1) & 1 ? dirty_find(mapping, first) : NULL;

        if (entry && (*entry & DIRTY_SHIFT_MASK) >= order + probe_config.page_shift)
            return first;
    }
    return index;
}

INLINE u64 *dirty_find_folio(u64 mapping, u64 index)
{
    return dirty_find(mapping, index) ?: dirty_find(mapping, index_before_split(mapping, index));
}

GLOBAL int retire_block(u64 mapping, u64 block)
{
    u64 *entry = dirty_find(blocks_key(mapping), block);

    if (entry)
        *entry |= DIRTY_WRITTEN;
    return 0;
}

GLOBAL int retire_blocks(u64 mapping, u64 first, u64 count)
{
    _Pragma("nounroll") for (u64 i = 0; i < BLOCKS_PER_BATCH && i < count; i++)
        retire_block(mapping, first + i);
    return 0;
}

/* Takes a folio as written, with all its blocks, though no bio was seen to carry it. */
GLOBAL int retire_folio(u64 mapping, u64 index)
{
    u64 *entry = dirty_find(mapping, index), old = entry ? *entry : 0;

    if (!entry || old & DIRTY_WRITTEN)
        return 0;
    *entry = old | DIRTY_WRITTEN;
    if (!(old & DIRTY_BY_BLOCK))
        return 0;
    u32 shift = block_shift(mapping);
    u64 first = index << probe_config.page_shift >> shift;
    u64 count = 1ULL << (old & DIRTY_SHIFT_MASK) >> shift;

    _Pragma("nounroll") for (u64 i = 0; i < BLOCKS_PER_BATCH && i * BLOCKS_PER_BATCH < count; i++)
        retire_blocks(mapping, first + i * BLOCKS_PER_BATCH, count - i * BLOCKS_PER_BATCH);
    return 0;
}

INLINE int folio_evicted(u64 folio)
{
    if (FOLIO_HAS(folio_flags(folio), PG_swapbacked)) /* of tmpfs */
        return 0;
    u64 mapping = folio_mapping(folio), index = folio_index(folio);
    u64 *entry = dirty_find(mapping, index);

    if (!entry)
        return 0;
    if (*entry & DIRTY_BY_BLOCK)
        retire_folio(mapping, index);
    *entry = DIRTY_VACANT;
    return dirty_tidy(dirty_place(mapping, index).set);
}
