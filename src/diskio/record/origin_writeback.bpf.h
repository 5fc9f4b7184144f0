/* Gives a bio that writes dirty file data its origins: the dirtiers that dirtiers.bpf.h noted. */
#pragma once

#include "diskio/record/dirty_table.bpf.h"
#include "diskio/record/io_owner.bpf.h"
#include "diskio/record/origin_lists.bpf.h"
#include "diskio/record/origin_stacked.bpf.h"

/*
 * Whether the bio may carry data that an earlier one carried too: to a mirror, a lower layer or a
 * journal, or with no bio to a server that lost it. Otherwise an entry that is written belongs to a
 * past dirtier.
 */
INLINE bool may_repeat_data(const struct hook_scratch *scratch, u64 mapping, u64 flags)
{
    struct inode *inode = mapping_inode(mapping);
    struct super_block *super = KREAD(inode, i_sb);
    u32 volume = KREAD(super, s_magic) == BDEVFS_MAGIC ? KREAD(inode, i_rdev) : super_volume(super);

    return !scratch->bio || !FOLIO_HAS(flags, PG_writeback) || volume != bio_volume(scratch->bio);
}

/*
 * Who dirtied a folio at `within` bytes into it, or 0. Marks that as written, and sets
 * scratch->run_bytes to how far it reaches.
 */
GLOBAL u64 take_dirtier_of_range(u32 hook, u64 folio, u64 within)
{
    struct hook_scratch *scratch = scratch_of(hook);
    u64 mapping = folio_mapping(folio), index = folio_index(folio), flags = folio_flags(folio);
    u64 *found = dirty_find_folio(mapping, index), entry = found ? *found : 0;

    if (!scratch)
        return 0;
    scratch->run_bytes = (1ULL << folio_shift(folio)) - within;
    if (!found)
        return 0;
    /* Where a writer need not wait for writeback, the entry may be for the next time already. */
    if (!(entry & DIRTY_WRITTEN) &&
        !(FOLIO_HAS(flags, PG_dirty) && !may_repeat_data(scratch, mapping, flags)))
        *found = entry | DIRTY_WRITTEN;
    if (entry & DIRTY_BY_BLOCK) {
        u64 shift = block_shift(mapping), offset = (index << probe_config.page_shift) + within;
        u64 *block = dirty_find(blocks_key(mapping), offset >> shift);

        scratch->run_bytes = (1ULL << shift) - (offset & ((1ULL << shift) - 1));
        /* Where all dirty blocks were seen, one that is written already has no other origin. */
        if (is_unwritten(block) ||
            (block && !(entry >> DIRTY_ORIGIN_SHIFT) && may_repeat_data(scratch, mapping, flags))) {
            entry = *block;
            *block = entry | DIRTY_WRITTEN;
        }
    } else if (entry & DIRTY_WRITTEN && !within &&
               (entry & DIRTY_SHIFT_MASK) == folio_shift(folio) &&
               !may_repeat_data(scratch, mapping, flags)) {
        return 0;
    }
    return entry >> DIRTY_ORIGIN_SHIFT == UNSEEN_DIRTIER ? 0 : entry >> DIRTY_ORIGIN_SHIFT;
}

INLINE void note_syncer(u32 hook, struct hook_scratch *scratch)
{
    int syscall = current_syscall();

    origin_begin(scratch);
    if ((syscall == __NR_fsync || syscall == __NR_fdatasync || syscall == __NR_sync_file_range ||
         syscall == __NR_msync) &&
        current_role() != ROLE_OWN)
        find_owner(hook);
    scratch->syncer = scratch->new_origin.record.task;
    scratch->syncer_stack = scratch->new_origin.record.stack;
}

/* Data whose dirtier is not known has its file, and goes to whoever syncs that. */
GLOBAL u64 file_origin(u32 hook, u64 mapping)
{
    struct hook_scratch *scratch = scratch_of(hook);
    struct inode *inode = mapping_inode(mapping);

    if (!scratch)
        return 0;
    origin_begin(scratch);
    struct origin_record *origin = &scratch->new_origin.record;

    origin->file = probe_inode_id(inode);
    if (scratch->syncer) {
        origin->task = scratch->syncer;
        origin->stack = scratch->syncer_stack;
        origin->basis = BASIS_INFERRED;
    } else {
        scratch->new_origin.unowned_inode = KREAD(inode, i_ino);
        scratch->new_origin.volume = KREAD(KREAD(inode, i_sb), s_dev);
    }
    return origin_id(hook, CAUSE_WRITEBACK);
}

/* The folio at the current place in a bio, and how far into the folio that place is. */
INLINE u64 folio_at(const struct hook_scratch *scratch, u64 *within)
{
    struct bio_vec *vector = vector_at(scratch->vectors, scratch->vector);
    u64 at = (u64)KREAD(vector, bv_offset) + scratch->vector_done;
    u64 page = (u64)KREAD(vector, bv_page) +
               (at >> probe_config.page_shift) * bpf_core_type_size(struct page);
    u64 folio = page_folio(page);

    *within = ((page - folio) / bpf_core_type_size(struct page) << probe_config.page_shift) +
              (at & ((1ULL << probe_config.page_shift) - 1));
    return folio;
}

INLINE void rewind_bio(struct hook_scratch *scratch)
{
    scratch->vectors = (u64)KREAD(scratch->bio, bi_io_vec);
    scratch->vector = KREAD(scratch->bio, bi_iter.bi_idx);
    scratch->vector_done = bio_vector_done(scratch->bio);
    scratch->bytes_left = scratch->io.part.bytes;
}

GLOBAL int gather_run(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);
    struct origin_part part = {0};
    u64 within;

    if (!scratch)
        return true;
    u64 folio = folio_at(scratch, &within), mapping = folio_mapping(folio);
    u32 length = KREAD(vector_at(scratch->vectors, scratch->vector), bv_len);

    if (mapping) {
        part.origin = take_dirtier_of_range(hook, folio, within) ?: file_origin(hook, mapping);
        part.offset = folio_start(folio) + within + 1;
    } else {
        scratch->run_bytes = (1ULL << folio_shift(folio)) - within;
    }
    part.bytes = MIN(scratch->run_bytes, MIN(length - scratch->vector_done, scratch->bytes_left));
    scratch->vector_done += part.bytes;
    scratch->bytes_left -= part.bytes;
    if (scratch->vector_done >= length) {
        scratch->vector++;
        scratch->vector_done = 0;
    }
    origin_list_add(hook, scratch, &part, true);
    return !part.bytes || !scratch->bytes_left;
}

DEFINE_LOOP(gather_runs, gather_run, 256, 512)

/* Completes scratch->io.part for a bio of the page cache's own folios, after rewind_bio. */
INLINE void gather_writeback(u32 hook, struct hook_scratch *scratch)
{
    note_syncer(hook, scratch);
    origin_list_begin(scratch, scratch->io.state & IO_BIO_BASED || parents_exist);
    gather_runs(hook);
    scratch->syncer = 0;
    if (scratch->bytes_left)
        probe_count(COUNTER_LOST_ORIGIN_LISTS, 1);
    origin_list_end(hook, scratch, scratch->io.part.bytes);
}

GLOBAL int gather_compressed_run(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return true;
    struct compressed_extent *extent = &scratch->extent;
    u64 offset = extent->start + extent->done, mapping = extent->mapping;
    u64 folio = cached_folio(mapping, offset >> probe_config.page_shift);
    struct origin_part part = {.offset = offset + 1};

    scratch->run_bytes = 1ULL << probe_config.page_shift;
    if (!IS_CACHE_GAP(folio))
        part.origin = take_dirtier_of_range(hook, folio, offset - folio_start(folio));
    part.origin = part.origin ?: file_origin(hook, mapping);
    extent->done += MIN(scratch->run_bytes, extent->bytes - extent->done);
    part.bytes =
        (u64)scratch->io.part.bytes * extent->done / extent->bytes - scratch->gathered_bytes;
    if (part.bytes)
        origin_list_add(hook, scratch, &part, false);
    return extent->done >= extent->bytes;
}

DEFINE_LOOP(gather_compressed_runs, gather_compressed_run, 32, 8)

/* Likewise for a bio of scratch->extent, which is split by what each dirtier put into the extent.
 */
INLINE void gather_compressed(u32 hook, struct hook_scratch *scratch)
{
    note_syncer(hook, scratch);
    origin_list_begin(scratch, scratch->io.state & IO_BIO_BASED || parents_exist);
    gather_compressed_runs(hook);
    scratch->syncer = 0;
    origin_list_end(hook, scratch, scratch->io.part.bytes);
}

/* btrfs keeps a small file among its metadata, so no bio carries its data. */
INLINE int btrfs_folio_leaves(u64 folio, struct inode *inode)
{
    if (KREAD(inode, i_size) <= 1LL << probe_config.page_shift && !folio_index(folio))
        retire_folio(folio_mapping(folio), 0);
    return 0;
}
