/* The table of who dirtied each folio and block. events.h describes its entries. */
#pragma once

#include "diskio/record/page_cache.bpf.h"

#define MAX_FOLIO_ORDER 9
#define NEIGHBOUR_BITS 6
#define BLOCKS_PER_BATCH 64

PROBE_MAP(dirty_table, ARRAY, struct dirty_set, 1, BPF_F_MMAPABLE); /* config.dirty_sets */

/* A folio is placed by its mapping and its first page, and a block by this key and its number. */
INLINE u64 blocks_key(u64 mapping)
{
    return mapping + 1;
}

/* Runs of 64 are neighbours in the table, which keeps a sequential writer in cache. */
INLINE struct dirty_set *dirty_set(u64 key, u64 index, u64 *check)
{
    u64 hash = hash_add(hash_add(0, key), index >> NEIGHBOUR_BITS);
    u64 place = (hash >> 32) + (index & ((1 << NEIGHBOUR_BITS) - 1));

    *check = hash_add(hash, index) & DIRTY_CHECK_MASK;
    return map_at(&dirty_table, place & (config.dirty_sets - 1));
}

INLINE u64 *dirty_find(u64 key, u64 index)
{
    u64 check;
    struct dirty_set *set = dirty_set(key, index, &check);

    if (!set)
        return NULL;
        /* As a loop, clang 19 steps a pointer, whose bounds the newest verifiers lose. */
#pragma unroll
    for (int way = 0; way < DIRTY_WAYS; way++) {
        if (set->ways[way] && (set->ways[way] & DIRTY_CHECK_MASK) == check)
            return &set->ways[way];
    }
    return NULL;
}

INLINE bool is_unwritten(const u64 *entry)
{
    return entry && !(*entry & DIRTY_WRITTEN);
}

/* Returns false if there is no room. */
GLOBAL int dirty_put(u64 key, u64 index, u64 entry)
{
    u64 check;
    struct dirty_set *set = dirty_set(key, index, &check);
    u64 *place = NULL;

    if (!set)
        return false;
#pragma unroll
    for (int way = 0; way < DIRTY_WAYS; way++) {
        u64 old = set->ways[way];

        if (old && (old & DIRTY_CHECK_MASK) == check) {
            place = &set->ways[way];
            break;
        }
        if (!old || (!place && old & DIRTY_WRITTEN))
            place = &set->ways[way];
    }
    if (place)
        *place = entry | check;
    return place != NULL;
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

    if (entry && *entry & DIRTY_BY_BLOCK)
        retire_folio(mapping, index);
    if (entry)
        *entry = 0;
    return 0;
}
