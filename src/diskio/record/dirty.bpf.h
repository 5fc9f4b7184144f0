/* Remembers who dirtied each folio, until it is written. */
#pragma once

#include "diskio/record/actor.bpf.h"
#include "diskio/record/parts.bpf.h"

#define MAX_FOLIO_ORDER 9

PROBE_MAP(dirty_folios, ARRAY, struct folio_set, 1, BPF_F_MMAPABLE); /* config.folio_sets */

/* Runs of 64 pages are neighbours in the table, which keeps a sequential writer in cache. */
INLINE struct folio_set *folio_set(u64 mapping, u64 index, u64 *check)
{
    u64 hash = hash_add(hash_add(0, mapping), index >> 6);

    *check = hash_add(hash, index) & FOLIO_CHECK_MASK;
    return map_at(&dirty_folios, ((hash >> 32) + (index & 63)) & (config.folio_sets - 1));
}

INLINE u64 *folio_word(u64 mapping, u64 index)
{
    u64 check;
    struct folio_set *set = folio_set(mapping, index, &check);

    for (int way = 0; set && way < FOLIO_WAYS; way++) {
        if (set->ways[way] && (set->ways[way] & FOLIO_CHECK_MASK) == check)
            return &set->ways[way];
    }
    return NULL;
}

GLOBAL int remember_folio(u64 mapping, u64 index, u64 word)
{
    u64 check, *own = folio_word(mapping, index);
    struct folio_set *set = folio_set(mapping, index, &check);

    if (!set)
        return 0;
    if (own) {
        *own = word | check;
        return 0;
    }
    for (int way = 0; way < FOLIO_WAYS; way++) {
        if (!set->ways[way] || set->ways[way] & FOLIO_WRITTEN) {
            set->ways[way] = word | check;
            return 0;
        }
    }
    probe_count(COUNTER_FORGOTTEN_FOLIOS, 1);
    return 0;
}

/* The origin of a folio of at least this order that starts here, now marked as written; or 0. */
GLOBAL u64 take_folio(u64 mapping, u64 index, u32 order)
{
    u64 *slot = folio_word(mapping, index), word = slot ? *slot : 0;

    if (!slot || (word & FOLIO_ORDER_MASK) < order)
        return 0;
    *slot = word | FOLIO_WRITTEN;
    return word >> FOLIO_ORIGIN_SHIFT;
}

INLINE bool is_btrfs_tree(struct inode *inode)
{
    return KREAD(inode, i_ino) == BTRFS_TREE_INODE && is_btrfs(KREAD(inode, i_sb));
}

/* Who dirtied a folio of file data. If nobody is remembered, the origin has just its file. */
GLOBAL u64 dirtier_of(u32 hook, u64 mapping, u64 index)
{
    struct work *work = work_of(hook);
    u64 origin = take_folio(mapping, index, 0);

    /* Truncation may have split a large folio after it was dirtied. */
    for (u32 order = 1; !origin && order <= MAX_FOLIO_ORDER; order++)
        origin = take_folio(mapping, index >> order << order, order);
    if (origin || !work)
        return origin;
    origin_begin(work);
    work->made.origin.file = probe_inode_id(hook, mapping_inode(mapping));
    return origin_id(hook, CAUSE_WRITEBACK);
}

/* The folio at the work's place in its bio, and how far into the folio that place is. */
INLINE u64 folio_at(const struct work *work, u64 *within)
{
    struct bio_vec *vector = vector_at(work->vectors, work->vector);
    u64 at = (u64)KREAD(vector, bv_offset) + work->vector_done;
    u64 page = (u64)KREAD(vector, bv_page) +
               (at >> probe_config.page_shift) * bpf_core_type_size(struct page);
    u64 folio = page_folio(page);

    *within = ((page - folio) / bpf_core_type_size(struct page) << probe_config.page_shift) +
              (at & ((1ULL << probe_config.page_shift) - 1));
    return folio;
}

GLOBAL int gather_folio(u32 hook)
{
    struct work *work = work_of(hook);
    u64 within;

    if (!work)
        return true;
    u64 folio = folio_at(work, &within), mapping = folio_mapping(folio), index = folio_index(folio);
    u32 length = KREAD(vector_at(work->vectors, work->vector), bv_len);
    u64 bytes = (1ULL << (folio_order(folio) + probe_config.page_shift)) - within;

    bytes = MIN(bytes, MIN(length - work->vector_done, work->bytes_left));
    work->vector_done += bytes;
    work->bytes_left -= bytes;
    if (work->vector_done >= length) {
        work->vector++;
        work->vector_done = 0;
    }
    struct part part = {.bytes = bytes};

    if (mapping) {
        part.origin = dirtier_of(hook, mapping, index);
        part.offset = (index << probe_config.page_shift) + within + 1;
    }
    parts_add(hook, work, &part, true);
    return !bytes || !work->bytes_left;
}

DEFINE_LOOP(gather_folios, gather_folio, 64)

INLINE bool current_is_plugged(void)
{
    return KREAD((struct task_struct___diskio *)current_task(), plug);
}

INLINE bool is_syncing_call(void)
{
    int syscall = current_syscall();

    return syscall == __NR_fsync || syscall == __NR_fdatasync || syscall == __NR_msync ||
           syscall == __NR_sync_file_range || syscall == __NR_sync || syscall == __NR_syncfs;
}

/*
 * Writeback hands back a folio that it could not write, which makes it no new dirtier. Calls such
 * as close and rename do writeback too; there the sign is a folio that was never seen to go out.
 */
GLOBAL int is_handed_back(u64 mapping, u64 index)
{
    bool syncing = is_syncing_call();

    if (!syncing && !current_is_plugged())
        return false;
    u64 *word = folio_word(mapping, index);

    if (!syncing && !current_is_kernel())
        return word && !(*word & FOLIO_WRITTEN);
    if (word)
        *word &= ~FOLIO_WRITTEN;
    return true;
}

GLOBAL int holds_followed_data(u64 mapping)
{
    struct inode *inode = mapping_inode(mapping);
    struct super_block *super = KREAD(inode, i_sb);
    struct gendisk *disk = KREAD(KREAD(super, s_bdev), bd_disk);

    /* A device's own cache holds its file system's metadata, unless it is written directly. */
    if (KREAD(super, s_magic) == BDEVFS_MAGIC)
        return open_file_of(mapping) != 0;
    if (inode_type(inode) != MODE_REGULAR)
        return false;
    if (is_btrfs(super))
        return !is_btrfs_tree(inode);
    return disk && (!config.filtered || followed_disk(HOOK_DIRTY, disk));
}

GLOBAL int store_dirtier(u64 folio, u64 mapping)
{
    struct work *work = work_of(HOOK_DIRTY);

    if (!work)
        return 0;
    work->made.origin.file = mapping_file_id(HOOK_DIRTY, mapping, open_file_of(mapping));
    u64 origin = origin_id(HOOK_DIRTY, CAUSE_WRITEBACK);

    if (origin >> (64 - FOLIO_ORIGIN_SHIFT)) {
        probe_count(COUNTER_FORGOTTEN_FOLIOS, 1);
        origin = 0;
    }
    return remember_folio(mapping, folio_index(folio),
                          origin << FOLIO_ORIGIN_SHIFT | folio_order(folio) |
                              (work->target ? FOLIO_OF_TARGET : 0));
}

INLINE int folio_dirtied(u64 *ctx, u64 folio, u64 mapping)
{
    struct work *work = work_of(HOOK_DIRTY);

    if (!work || !holds_followed_data(mapping) || is_handed_back(mapping, folio_index(folio)))
        return 0;
    origin_begin(work);
    find_actor(HOOK_DIRTY);
    if (work->target)
        work->made.origin.kernel_stack = stack_kernel(ctx, HOOK_DIRTY);
    return store_dirtier(folio, mapping);
}
