/* Reads a file's page cache as the kernel has it now. */
#pragma once

#include "diskio/record/kernel.bpf.h"

#define MAX_XARRAY_DEPTH 8
/* The low bits of an xarray's entry tell a folio from a number and from the array's own entries. */
#define XARRAY_KIND_BITS 2
#define XARRAY_KIND_MASK 3
#define XARRAY_INTERNAL 2
#define XARRAY_LOWEST_NODE 4096

struct xarray {
    void *xa_head;
} CORE;

struct xa_node {
    u8 shift;
    void *slots[1];
    unsigned long marks[1]; /* those of dirty folios come first */
} CORE;

struct address_space___cache {
    struct xarray i_pages;
    unsigned long nrpages;
} CORE;

struct inode___cache {
    u8 i_blkbits;
} CORE;

INLINE bool is_xarray_node(u64 entry)
{
    return (entry & XARRAY_KIND_MASK) == XARRAY_INTERNAL && entry > XARRAY_LOWEST_NODE;
}

INLINE u64 xarray_slot(struct xa_node *node, u64 slot)
{
    return kernel_load(KADDR(node, slots) + slot * sizeof(void *), 8);
}

/* In place of a folio: there is none in the aligned stretch of 2^order pages. */
#define CACHE_GAP(order) ((u64)(order) << 1 | 1)
#define IS_CACHE_GAP(found) ((found)&1)
#define CACHE_GAP_ORDER(found) ((found) >> 1 & 63)
#define WIDEST_CACHE_GAP CACHE_GAP(40)

/* The folio that holds a page of a file, or a CACHE_GAP. */
GLOBAL u64 cached_folio(u64 mapping, u64 index)
{
    u64 slots = bpf_core_field_size(((struct xa_node *)0)->slots) / sizeof(void *), shift = 0;
    u64 entry = (u64)KREAD((struct address_space___cache *)mapping, i_pages.xa_head);

    if (!is_xarray_node(entry) && index)
        return WIDEST_CACHE_GAP;
    for (int depth = 0; depth < MAX_XARRAY_DEPTH && is_xarray_node(entry); depth++) {
        struct xa_node *node = (void *)(entry - XARRAY_INTERNAL);

        shift = KREAD(node, shift) & 63;
        if (!depth && index >> shift >= slots)
            return WIDEST_CACHE_GAP;
        entry = xarray_slot(node, index >> shift & (slots - 1));
        /* The other slots of a large folio hold the number of its first. */
        if ((entry & XARRAY_KIND_MASK) == XARRAY_INTERNAL && entry >> XARRAY_KIND_BITS < slots)
            entry = xarray_slot(node, entry >> XARRAY_KIND_BITS);
    }
    return entry && !(entry & XARRAY_KIND_MASK) ? entry : CACHE_GAP(shift);
}

INLINE u64 folio_flags(u64 folio)
{
    return kernel_load(folio, 8);
}

/* Its offset in its file. */
INLINE u64 folio_start(u64 folio)
{
    return folio_index(folio) << probe_config.page_shift;
}

/* Sizes are given as their base-2 logarithms. */
INLINE u32 folio_shift(u64 folio)
{
    return folio_order(folio) + probe_config.page_shift;
}

INLINE u32 block_shift(u64 mapping)
{
    return KREAD((struct inode___cache *)mapping_inode(mapping), i_blkbits) & 31;
}

/* Tells an inode from a later one at the same address. */
INLINE u32 inode_check(u64 number, u32 generation)
{
    return hash_add(hash_add(0, number), generation);
}

/* At most how many pages of a file are dirty. Its inode may have been freed. */
INLINE u32 most_dirty_pages(u64 mapping, u32 check)
{
    struct address_space___cache *cache = (void *)mapping;
    struct inode *inode = KTRY((struct address_space *)mapping, host);
    u64 root = (u64)KTRY(cache, i_pages.xa_head), pages = KTRY(cache, nrpages);
    u64 size = KTRY(inode, i_size) + (1ULL << probe_config.page_shift) - 1;
    bool dirty = is_xarray_node(root)
                     ? kernel_try_load(KADDR((struct xa_node *)(root - XARRAY_INTERNAL), marks), 8)
                     : !(root & XARRAY_KIND_MASK) && FOLIO_HAS(kernel_try_load(root, 8), PG_dirty);

    if (!dirty || inode_check(KTRY(inode, i_ino), KTRY(inode, i_generation)) != check)
        return 0;
    return MIN(MIN(pages, size >> probe_config.page_shift), UNKNOWN_PAGES);
}
