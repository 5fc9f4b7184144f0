/* Finds the origin of a bio as it is queued, by trying each of the origin_*.bpf.h in turn. */
#pragma once

#include "diskio/record/origin_cache_read.bpf.h"
#include "diskio/record/origin_direct.bpf.h"
#include "diskio/record/origin_metadata.bpf.h"
#include "diskio/record/origin_stacked.bpf.h"
#include "diskio/record/origin_writeback.bpf.h"

/* A folio under I/O of its own is locked and empty for a read, and flagged for a write. */
GLOBAL int classify_memory(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);
    u64 within;

    if (!scratch)
        return CLASS_NO_MATCH;
    rewind_bio(scratch);
    u64 folio = folio_at(scratch, &within), flags = kernel_load(folio, 8);
    /* A page that is in no page cache may hold anything in that place. */
    u64 mapping = is_mapping(folio_mapping(folio)) ? folio_mapping(folio) : 0;
    struct inode *inode = mapping_inode(mapping);
    bool reading = scratch->io.op == OP_READ;
    bool busy = reading ? FOLIO_HAS(flags, PG_locked) && !FOLIO_HAS(flags, PG_uptodate)
                        : FOLIO_HAS(flags, PG_writeback);

    if (busy && FOLIO_HAS(flags, PG_swapbacked)) {
        scratch->new_origin.volume = bio_volume(scratch->bio);
        int found = classified(scratch, CAUSE_SWAP, 0, 0);

        return reading ? found : CLASS_NEEDS_OWNER;
    }
    if (mapping && is_btrfs_tree(inode))
        return classify_metadata(hook, super_volume(KREAD(inode, i_sb)), true);
    if (!mapping || scratch->io.flags & REQUEST_META)
        return CLASS_NO_MATCH;
    if (KREAD(KREAD(inode, i_sb), s_magic) == BDEVFS_MAGIC &&
        !(reading ? open_file_of(mapping) : (u64)dirty_find(mapping, folio_index(folio)) != 0))
        return classify_metadata(hook, bio_volume(scratch->bio), false);
    if (reading)
        return busy ? classify_cache_read(hook, folio, within) : CLASS_NO_MATCH;
    /* jbd2 and buffer heads write a file's pages without the flag. */
    if (!busy &&
        (!KREAD(KREAD(inode, i_sb), s_bdev) ||
         (!current_is_kernel() && KREAD((struct file *)call_file(), f_flags) & OPEN_DIRECT)))
        return CLASS_NO_MATCH;
    gather_writeback(hook, scratch);
    return CLASS_DONE;
}

/* Compressed btrfs data travels in pages of its own; the bio still names its place in the file. */
GLOBAL int classify_compressed(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);
    struct btrfs_bio *btrfs = scratch ? (void *)btrfs_bio_of((u64)scratch->bio) : NULL;

    if (!KHAS(struct btrfs_bio, inode) || !scratch || !btrfs)
        return CLASS_NO_MATCH;
    struct inode *inode = btrfs_bio_inode(btrfs);
    u64 mapping = (u64)KREAD(inode, i_mapping), offset = KREAD(btrfs, file_offset);

    if (inode_type(inode) != MODE_REGULAR)
        return CLASS_NO_MATCH;
    if (scratch->io.op == OP_READ) {
        struct compressed_bio *compressed = compressed_bio_of(btrfs);
        u64 file = open_file_of(mapping);
        int cause = read_cause(mapping, file, offset,
                               compressed ? KREAD(compressed, len) : scratch->io.part.bytes);

        return classified(scratch, cause, mapping_file_id(mapping, file), offset + 1);
    }
    scratch->io.part.origin = file_origin(hook, mapping);
    scratch->io.part.offset = offset + 1;
    return CLASS_DONE;
}

/* The first argument of a sleeping thread's call, as a file. */
INLINE struct file *sleeper_file(struct task_struct *task)
{
    struct pt_regs *regs =
        (void *)((u64)KREAD(task, stack) + (u64)probe_user_regs() - (u64)CURRENT(stack));
    struct fdtable *table = KREAD(KREAD(task, files), fdt);
    u32 fd = regs_argument(regs, 0);

    if (regs_syscall(regs) < 0 || fd >= KREAD(table, max_fds))
        return NULL;
    return (void *)kernel_load((u64)KREAD(table, fd) + (u64)fd * sizeof(void *), 8);
}

/* Bios that lead to no kernel object: the call in progress is all there is to go by. */
GLOBAL int classify_by_call(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return CLASS_DONE;
    u32 volume = bio_volume(scratch->bio);
    struct file *file = (void *)call_file();
    bool moves_data = scratch->io.op <= OP_WRITE && !(scratch->io.flags & REQUEST_ZEROES);
    u64 sleeper =
        current_is_kernel() ? adopt_sleeper(hook, (u64)KREAD(scratch->bio, bi_private)) : 0;

    if (sleeper)
        file = sleeper_file((void *)sleeper);
    bool raw = inode_type(KREAD(file, f_inode)) == MODE_BLOCK;

    if (file_fits(file, volume) && (moves_data ? KREAD(file, f_flags) & OPEN_DIRECT : raw)) {
        int found = classified_direct(scratch, file);

        /* A device's node has no other I/O; a file system may have, within the same call. */
        return found == CLASS_NEEDS_OWNER && !raw ? CLASS_INFERS_OWNER : found;
    }
    if (!moves_data && !current_is_kernel())
        return classified(scratch, CAUSE_METADATA, call_file_id(volume), 0);
    if (!moves_data || current_is_jbd2())
        return classify_metadata(hook, volume, false);
    classified(scratch, CAUSE_UNKNOWN, 0, 0);
    return current_is_kernel() ? CLASS_HAS_OWNER : CLASS_INFERS_OWNER;
}

INLINE int classify(u32 hook, struct hook_scratch *scratch)
{
    bool moves_data = scratch->io.op <= OP_WRITE && !(scratch->io.flags & REQUEST_ZEROES);
    int found = CLASS_NO_MATCH;

    if (scratch->io.op == OP_FLUSH)
        return CLASS_DONE;
    if (moves_data && (found = classify_direct(hook)))
        return found;
    if (inherit_origin(hook, scratch->bio))
        return CLASS_DONE;
    if (moves_data && (found = classify_memory(hook)))
        return found;
    if (scratch->io.flags & REQUEST_META)
        return classify_metadata(hook, bio_volume(scratch->bio), false);
    if (moves_data && scratch->io.op == OP_WRITE && find_compressed_extent(hook)) {
        gather_compressed(hook, scratch);
        return CLASS_DONE;
    }
    if (moves_data && (found = classify_compressed(hook)))
        return found;
    if (scratch->io.op == OP_READ && (found = classify_buffer_read(hook)))
        return found;
    return classify_by_call(hook);
}

/* Completes scratch->io, whose other fields describe scratch->bio. */
INLINE void find_origin(u64 *ctx, u32 hook, struct hook_scratch *scratch)
{
    origin_begin(scratch);
    int found = classify(hook, scratch);
    bool flushes =
        scratch->io.flags & (REQUEST_PREFLUSH | REQUEST_FUA) && !scratch->io.flush_origin;
    u64 kernel_stack = 0;

    if (found == CLASS_NEEDS_OWNER || found == CLASS_INFERS_OWNER)
        take_owner(hook);
    if (found == CLASS_INFERS_OWNER)
        scratch->new_origin.record.basis = BASIS_INFERRED;
    if ((found != CLASS_DONE && scratch->target) || (flushes && current_is_target()))
        kernel_stack = stack_kernel(ctx, hook);
    if (found != CLASS_DONE) {
        scratch->new_origin.record.kernel_stack = kernel_stack;
        scratch->io.part.origin = identify_origin(hook, scratch->new_origin.record.cause);
    }
    if (flushes)
        find_flush_origin(hook, kernel_stack);
}
