/*
 * Notes who dirties file data; origin_writeback.bpf.h gives that origin to its bios.
 *
 * The kernel shows each folio as it becomes dirty, but not which of its blocks, nor later writes to
 * it. ext4, xfs and btrfs show the range of each write, just before. So a write notes its range for
 * the folios that it is about to dirty, and claims the clean blocks of those that are dirty
 * already.
 */
#pragma once

#include "diskio/record/dirtier_origin.bpf.h"
#include "diskio/record/dirty_table.bpf.h"
#include "diskio/record/disks.bpf.h"
#include "diskio/record/remote/mounts.bpf.h"

#define WRITE_SLOTS (1 << 12)

/* What is left of a thread's latest write. */
struct write_range {
    u64 thread, mapping, start, end;
    int syscall;
};

PROBE_MAP(write_ranges, ARRAY, struct write_range, WRITE_SLOTS, 0);

bool forgot_unnamed_data = false; /* of a target, and no event could say whose it was */

INLINE struct write_range *write_range_slot(void)
{
    return map_at(&write_ranges, slot_for((u64)current_task(), WRITE_SLOTS));
}

/* NULL if it has several, or the kernel does not tell. */
INLINE struct gendisk *btrfs_only_disk(struct super_block *super)
{
    if (!KHAS(struct btrfs_fs_devices, latest_dev))
        return NULL;
    struct btrfs_fs_info *info = KREAD((struct super_block___diskio *)super, s_fs_info);
    struct btrfs_fs_devices *devices = KREAD(info, fs_devices);

    if (KREAD(devices, num_devices) != 1)
        return NULL;
    return KTRY(KTRY(KREAD(devices, latest_dev), bdev), bd_disk);
}

GLOBAL int holds_followed_data(u32 hook, u64 mapping)
{
    struct inode *inode = mapping_inode(mapping);
    struct super_block *super = KREAD(inode, i_sb);
    struct gendisk *disk = KREAD(KREAD(super, s_bdev), bd_disk);

    /* A device's own cache holds its file system's metadata, unless it is written directly. */
    if (KREAD(super, s_magic) == BDEVFS_MAGIC)
        return open_file_of(mapping) != 0;
    if (inode_type(inode) != MODE_REGULAR || is_btrfs_tree(inode))
        return false;
    if (is_btrfs(super) && (!config.filtered || !(disk = btrfs_only_disk(super))))
        return true;
    if (!disk)
        return holds_remote_data(mapping);
    return !config.filtered || followed_disk(hook, disk);
}

INLINE bool current_is_plugged(void)
{
    return KREAD((struct task_struct___diskio *)current_task(), plug);
}

INLINE bool is_syncing_call(int syscall)
{
    return syscall == __NR_fsync || syscall == __NR_fdatasync || syscall == __NR_msync ||
           syscall == __NR_sync_file_range || syscall == __NR_sync || syscall == __NR_syncfs;
}

/*
 * Writeback hands back a folio that it could not write, which makes it no new dirtier. Calls such
 * as close and rename do writeback too; there the sign is a folio that was never seen to go out.
 */
GLOBAL int note_if_handed_back(u64 folio, u64 mapping, u32 syncing)
{
    u64 *entry = dirty_find(mapping, folio_index(folio));

    if (!syncing && !current_is_kernel())
        return is_unwritten(entry) && !FOLIO_HAS(folio_flags(folio), PG_writeback);
    if (entry && *entry & DIRTY_SHIFT_MASK)
        *entry &= ~DIRTY_WRITTEN;
    return true;
}

INLINE bool is_handed_back(u64 folio, u64 mapping, int syscall)
{
    bool syncing = is_syncing_call(syscall);

    return (syncing || current_is_plugged()) && note_if_handed_back(folio, mapping, syncing);
}

/* Counts what the table has no room for, and says once whose dirty bytes are thus too few. */
GLOBAL int count_forgotten(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    probe_count(COUNTER_FORGOTTEN_FOLIOS, 1);
    if (!scratch || !scratch->target)
        return 0;
    u64 id = origin_id(hook, CAUSE_WRITEBACK), hash = hash_add(EVENT_DIRTY_FORGOTTEN, id << 8);

    if (id && probe_known_id(hash))
        return 0;
    scratch->new_origin.kind = EVENT_DIRTY_FORGOTTEN;
    if (id && probe_send(&scratch->new_origin, sizeof(scratch->new_origin)))
        probe_cache_id(hash, id);
    else
        forgot_unnamed_data = true;
    scratch->new_origin.kind = EVENT_ORIGIN;
    return 0;
}

INLINE bool remember(u32 hook, u64 key, u64 index, u64 entry)
{
    bool stored = dirty_put(key, index, entry);

    if (!stored)
        count_forgotten(hook);
    return stored;
}

/* The first writer of a dirty block keeps it. What a target writes over it is dirty all the same.
 */
INLINE void rewritten(u64 *entry)
{
    if (!(*entry & DIRTY_OF_TARGET) && current_is_target())
        *entry |= DIRTY_OF_TARGET;
}

/* This and the next return true where they cannot go on without the dirtier. */
INLINE bool claim_block(u32 hook, struct hook_scratch *scratch, struct claim *claim)
{
    u64 key = blocks_key(claim->mapping), block = claim->at >> claim->block_shift;
    u64 *old = claim->was_clean ? NULL : dirty_find(key, block);

    if (is_unwritten(old)) {
        if (!claim->counted)
            rewritten(old);
    } else if (!claim->has_dirtier) {
        return true;
    } else {
        if (!claim->entry)
            claim->entry = dirtier_entry(hook, scratch, claim->basis) | claim->block_shift;
        remember(hook, key, block, claim->entry & ~(claim->counted ? DIRTY_OF_TARGET : 0));
    }
    claim->at = (block + 1) << claim->block_shift;
    return false;
}

/* Passes over the next folio, or prepares for its blocks to be claimed. */
INLINE bool claim_folio(u32 hook, struct hook_scratch *scratch, struct claim *claim)
{
    u64 mapping = claim->mapping;
    u64 folio = cached_folio(mapping, claim->at >> probe_config.page_shift);

    if (IS_CACHE_GAP(folio)) {
        claim->at =
            (claim->at | ((1ULL << probe_config.page_shift << CACHE_GAP_ORDER(folio)) - 1)) + 1;
        return false;
    }
    u64 flags = folio_flags(folio), shift = folio_shift(folio);
    u64 start = claim->at >> shift << shift, end = start + (1ULL << shift);
    u64 index = start >> probe_config.page_shift;

    if (!FOLIO_HAS(flags, PG_dirty)) {
        /* Should the kernel skip the next hook, the last writer must not stand in for this one. */
        u64 *last = FOLIO_HAS(flags, PG_writeback) ? NULL : dirty_find(mapping, index);

        if (last && *last & DIRTY_WRITTEN)
            *last &= DIRTY_CHECK_MASK | DIRTY_WRITTEN; /* it keeps its place, with no size */
        claim->at = end;
        return false;
    }
    u64 *old = dirty_find_folio(mapping, index), entry = old ? *old : 0;

    if (old && !(entry & (DIRTY_WRITTEN | DIRTY_BY_BLOCK))) {
        rewritten(old);
        claim->at = end;
        return false;
    }
    /* One store through a mapping tells no more than the one before it. */
    if (claim->by_fault && is_unwritten(old) && entry >> DIRTY_ORIGIN_SHIFT > UNSEEN_DIRTIER) {
        claim->at = end;
        return false;
    }
    if (!is_unwritten(old)) {
        if (!claim->has_dirtier)
            return true;
        bool whole = claim->at == start && claim->end >= end;

        entry = whole ? dirtier_entry(hook, scratch, BASIS_INFERRED)
                      : UNSEEN_DIRTIER << DIRTY_ORIGIN_SHIFT | DIRTY_BY_BLOCK;
        if (!remember(hook, mapping, index, entry | shift) || whole) {
            claim->at = end;
            return false;
        }
    }
    claim->folio_end = end;
    claim->counted = entry & DIRTY_OF_TARGET;
    claim->basis = claim->by_fault || entry >> DIRTY_ORIGIN_SHIFT == UNSEEN_DIRTIER ? BASIS_INFERRED
                                                                                    : BASIS_EXACT;
    claim->entry = 0;
    return false;
}

/* Returns true once the claim has reached its end, or needs its dirtier. */
GLOBAL int claim_next(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || scratch->claim.at >= scratch->claim.end)
        return true;
    struct claim *claim = &scratch->claim;
    bool needs_dirtier = claim->at < claim->folio_end ? claim_block(hook, scratch, claim)
                                                      : claim_folio(hook, scratch, claim);

    return needs_dirtier || claim->at >= claim->end;
}

DEFINE_LOOP(claim_range, claim_next, 128, 128)

/* The whole blocks that hold these bytes. */
INLINE void claim_begin(struct claim *claim, u64 mapping, u64 start, u64 end)
{
    u64 shift = block_shift(mapping), mask = (1ULL << shift) - 1;

    *claim = (struct claim){.mapping = mapping,
                            .at = start & ~mask,
                            .end = start < end ? (end + mask) & ~mask : 0,
                            .block_shift = shift};
}

/* A log's next few bytes mostly go to the page of its last ones, whose entry says all there is. */
INLINE bool stays_in_owned_page(const struct write_range *last, u64 mapping, u64 start, u64 end)
{
    u64 page = start >> probe_config.page_shift;

    if (last->mapping != mapping || last->end != start ||
        (start - 1) >> probe_config.page_shift != page ||
        (end - 1) >> probe_config.page_shift != page)
        return false;
    u64 *entry = dirty_find(mapping, page);

    if (!entry || *entry & (DIRTY_WRITTEN | DIRTY_BY_BLOCK))
        return false;
    rewritten(entry);
    return true;
}

INLINE int file_written(u64 *ctx, u32 hook, u64 mapping, u64 start, u64 bytes)
{
    struct write_range *range = write_range_slot();
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || !range || (config.filtered && !holds_followed_data(hook, mapping)))
        return 0;
    int syscall = current_syscall();
    bool owned = bytes && stays_in_owned_page(range, mapping, start, start + bytes);

    if (syscall != IN_FAULT)
        *range = (struct write_range){(u64)current_task(), mapping, start, start + bytes, syscall};
    if (owned)
        return 0;
    claim_begin(&scratch->claim, mapping, start, start + bytes);
    scratch->claim.by_fault = syscall == IN_FAULT;
    /* Most writes are to one folio and find nothing to claim, so they take no stack here. */
    if (!claim_next(hook))
        claim_range(hook);
    if (scratch->claim.at >= scratch->claim.end || !holds_followed_data(hook, mapping))
        return 0;
    take_dirtier(ctx, hook, scratch, mapping, syscall, written_file_key(mapping, syscall));
    scratch->claim.has_dirtier = true;
    claim_range(hook);
    return 0;
}

/* Where no hook shows a write, the plainest calls still tell their own range. */
INLINE void claim_call_range(struct claim *claim, u64 mapping, int syscall)
{
    struct pt_regs *regs = probe_user_regs();
    struct file *file = syscall == __NR_write || syscall == __NR_pwrite64 ? argument_file(0) : NULL;
    bool known = (u64)KREAD(file, f_mapping) == mapping && !(KREAD(file, f_flags) & OPEN_APPEND);
    u64 start = syscall == __NR_write ? KREAD(file, f_pos) : regs_argument(regs, 3);

    claim_begin(claim, mapping, start, known ? start + regs_argument(regs, 2) : 0);
}

/* Before Linux 6.6, xfs writes out all of a folio, whichever blocks were written. */
INLINE bool tracks_dirty_blocks(u64 mapping)
{
    return KHAS(struct iomap_folio_state, state) ||
           KREAD(KREAD(mapping_inode(mapping), i_sb), s_magic) != XFS_MAGIC;
}

/*
 * Sets scratch->claim to the blocks of a folio that are known to be written now. Returns whether
 * those are all that became dirty, and later writes will be seen too.
 */
GLOBAL int find_written_blocks(u32 hook, u64 mapping, u64 start, u64 end)
{
    struct write_range *range = write_range_slot();
    struct hook_scratch *scratch = scratch_of(hook);
    int syscall = current_syscall();

    if (!scratch || !range)
        return false;
    struct claim *claim = &scratch->claim;
    bool seen = range->thread == (u64)current_task() && range->mapping == mapping &&
                range->syscall == syscall && range->start < end && range->end > start;

    if (seen) {
        claim_begin(claim, mapping, range->start, range->end);
        range->start = end;
        range->thread = end < range->end ? range->thread : 0;
    } else if (syscall == IN_FAULT && end - start == 1ULL << probe_config.page_shift) {
        claim_begin(claim, mapping, start, end);
    } else {
        claim_call_range(claim, mapping, syscall);
    }
    claim->at = MAX(claim->at, start);
    claim->end = MIN(claim->end, end);
    claim->folio_end = end;
    return seen && tracks_dirty_blocks(mapping);
}

/* Returns whether scratch->claim has blocks left to claim. */
GLOBAL int remember_folio(u64 folio, u64 mapping)
{
    struct hook_scratch *scratch = scratch_of(HOOK_DIRTY);

    if (!scratch)
        return false;
    struct claim *claim = &scratch->claim;
    u64 index = folio_index(folio), shift = folio_shift(folio), entry = 0;
    u64 start = index << probe_config.page_shift, end = start + (1ULL << shift);
    bool whole = shift <= block_shift(mapping), tracked = false;

    if (!whole) {
        /* It was clean, so blocks that still seem dirty went out unseen, or are going out now. */
        if (!FOLIO_HAS(folio_flags(folio), PG_writeback))
            retire_folio(mapping, index);
        tracked = find_written_blocks(HOOK_DIRTY, mapping, start, end);
        whole = claim->at == start && claim->end == end;
    }
    if (whole || !tracked)
        entry = dirtier_entry(HOOK_DIRTY, scratch, whole ? BASIS_EXACT : BASIS_INFERRED);
    if (!remember(HOOK_DIRTY, mapping, index, entry | shift | (whole ? 0 : DIRTY_BY_BLOCK)) ||
        whole)
        return false;
    claim->was_clean = claim->has_dirtier = true;
    claim->counted = entry & DIRTY_OF_TARGET;
    claim->basis = BASIS_EXACT;
    return true;
}

INLINE int folio_dirtied(u64 *ctx, u64 folio, u64 mapping)
{
    struct hook_scratch *scratch = scratch_of(HOOK_DIRTY);
    int syscall = current_syscall();
    u64 file_key = written_file_key(mapping, syscall);

    if (!scratch ||
        (!is_last_dirtiers_file(scratch, file_key) && !holds_followed_data(HOOK_DIRTY, mapping)) ||
        is_handed_back(folio, mapping, syscall))
        return 0;
    take_dirtier(ctx, HOOK_DIRTY, scratch, mapping, syscall, file_key);
    if (remember_folio(folio, mapping))
        claim_range(HOOK_DIRTY);
    return 0;
}
