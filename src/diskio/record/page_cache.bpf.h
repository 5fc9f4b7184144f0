/* Reads folios, and a file's page cache as the kernel has it now. */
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

/* A folio is the address of its first page, whose first word holds its flags. */
#define FOLIO_HAS(flags, bit) ((flags) >> bpf_core_enum_value(enum pageflags, bit) & 1)

INLINE u64 page_folio(u64 page)
{
    u64 link = kernel_load(page + sizeof(u64), 8);

    if (!(link & 1))
        return page;
    /* A tail page holds its head's address or, in recent kernels, a mask that gives it. */
    return ~link >> 32 ? link - 1 : page & link;
}

INLINE u64 folio_mapping(u64 folio)
{
    u64 mapping = (u64)KREAD((struct page *)folio, mapping);

    return mapping & 3 ? 0 : mapping; /* the low bits mark anonymous and movable memory */
}

INLINE u64 folio_index(u64 folio)
{
    return kernel_load(KADDR((struct page *)folio, mapping) + sizeof(u64), 8);
}

INLINE u32 folio_order(u64 folio)
{
    if (!FOLIO_HAS(kernel_load(folio, 8), PG_head))
        return 0;
    if (KHAS(struct page, compound_order))
        return KREAD((struct page *)(folio + bpf_core_type_size(struct page)), compound_order) & 31;
    if (KHAS(struct folio, _folio_order))
        return KREAD((struct folio *)folio, _folio_order) & 31;
    return KREAD((struct folio *)folio, _flags_1) & 31;
}

/* For an address that is a guess: whether it is a page cache, to which its inode leads back. */
INLINE bool is_mapping(u64 mapping)
{
    return mapping && (u64)KTRY(KTRY((struct address_space *)mapping, host), i_mapping) == mapping;
}

INLINE struct inode *mapping_inode(u64 mapping)
{
    return KREAD((struct address_space *)mapping, host);
}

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

/* NFS gives the size of its largest WRITE as that of a block, but writes single pages. */
INLINE u32 block_shift(u64 mapping)
{
    struct inode *inode = mapping_inode(mapping);
    u32 shift = KREAD((struct inode___cache *)inode, i_blkbits) & 31;

    if (shift > probe_config.page_shift && KREAD(KREAD(inode, i_sb), s_magic) == NFS_MAGIC)
        return probe_config.page_shift;
    return shift;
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
