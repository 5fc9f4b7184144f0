/* The origin of direct I/O: its kiocb has the file and the offset, and leads to the caller. */
#pragma once

#include "diskio/record/btrfs_bio.bpf.h"
#include "diskio/record/classification.bpf.h"

/* Kernels differ in whether iomap counts a bio before it submits it. A first bio tells. */
bool iomap_counts_late = false;

/* Whether it is that of the current call or io_uring submission. Older kernels would not gain. */
INLINE bool is_current_kiocb(struct kiocb *kiocb)
{
#ifdef PROBE_RECENT
    const struct uring_submission *submission = map_at(&submissions, 0);

    if (on_current_stack((u64)kiocb))
        return KREAD(kiocb, ki_filp) == argument_file(0);
    return submission && submission->request == (u64)kiocb &&
           submission->thread == (u64)current_task();
#else
    return false;
#endif
}

/* `kiocb` is a guess. Proving it takes five calls of the helper. */
INLINE bool is_direct(struct kiocb *kiocb, u32 volume)
{
    if (!kiocb ||
        !(is_current_kiocb(kiocb) || (KTRY(kiocb, ki_flags) & IOCB_DIRECT &&
                                      is_mapping((u64)KTRY(KTRY(kiocb, ki_filp), f_mapping)))))
        return false;
    return KREAD(kiocb, ki_flags) & IOCB_DIRECT && file_fits(KREAD(kiocb, ki_filp), volume);
}

/* The offset, plus 1, in a device's node. Where bios forget their partition, only disks tell. */
INLINE u64 device_offset(struct bio *bio, struct inode *node)
{
    u64 sector = KREAD(bio, bi_iter.bi_sector);

    if (KHAS(struct bio, bi_bdev) && KHAS(struct block_device, bd_start_sect))
        sector -= KREAD(KREAD(bio, bi_bdev), bd_start_sect);
    else if (KREAD(node, i_rdev) != disk_device(bio_disk(bio)))
        return 0;
    return sector * SECTOR_BYTES + 1;
}

/* The file offset, plus 1, of one of the bios that iomap makes for a call. */
INLINE u64 iomap_offset(struct iomap_dio *dio, struct kiocb *kiocb, u32 bytes)
{
    u64 start = KREAD(kiocb, ki_pos) + 1, counted = KREAD(dio, size);

    /* By the time a held bio is released, the count has run on to the end of the call. */
    if (current_is_kernel())
        return counted == bytes ? start : 0;
    if (!iomap_counts_late && (counted < bytes || KHAS(struct iomap_dio_simple, bio)))
        iomap_counts_late = true;
    return start + counted - (iomap_counts_late ? 0 : bytes);
}

/* Each kind of direct I/O keeps its kiocb in the first word of a structure of its own. */
INLINE_IF_RECENT u64 find_kiocb(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return 0;
    struct bio *bio = scratch->bio;
    u32 volume = bio_volume(bio);
    void *dio = BIO_WRAPPER(bio, struct iomap_dio_simple);
    struct kiocb *kiocb = dio ? (void *)kernel_load((u64)dio, 8) : NULL;

    if (is_direct(kiocb, volume)) {
        scratch->io.part.offset = KREAD(kiocb, ki_pos) + 1;
        return (u64)kiocb;
    }
    struct btrfs_bio *btrfs = KHAS(struct btrfs_bio, inode) ? (void *)btrfs_bio_of((u64)bio) : NULL;

    if (btrfs)
        dio = KREAD(btrfs, private);
    else if ((btrfs = older_btrfs_bio_of(bio)))
        dio = KREAD((struct btrfs_dio_private *)KREAD(btrfs, private), bio.bi_private);
    else if (!(dio = BIO_WRAPPER(bio, struct blkdev_dio)))
        dio = KREAD(bio, bi_private);
    kiocb = dio ? (void *)kernel_try_load((u64)dio, 8) : NULL;
    if (!is_direct(kiocb, volume))
        return 0;
    if (btrfs)
        scratch->io.part.offset = KREAD(btrfs, file_offset) + 1;
    else if (KHAS(struct iomap_dio, size))
        scratch->io.part.offset = inode_type(KREAD(KREAD(kiocb, ki_filp), f_inode)) == MODE_BLOCK
                                      ? 0
                                      : iomap_offset(dio, kiocb, scratch->io.part.bytes);
    return (u64)kiocb;
}

INLINE int classified_direct(struct hook_scratch *scratch, struct file *file)
{
    struct inode *inode = KREAD(file, f_inode);
    bool raw = inode_type(inode) == MODE_BLOCK;

    return classified(scratch, CAUSE_DIRECT,
                      file_id((u64)file, scratch->root_fs ?: current_root_fs()),
                      raw ? device_offset(scratch->bio, inode) : scratch->io.part.offset);
}

INLINE_IF_RECENT int classify_direct(u32 hook)
{
    struct kiocb *kiocb = (void *)find_kiocb(hook);
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || !kiocb)
        return CLASS_NO_MATCH;
    bool own = on_current_stack((u64)kiocb); /* the thread waits for it */
    const struct saved_caller *caller = own ? NULL : saved_caller_find((u64)kiocb);

    if (caller && (caller->token == uring_token((u64)kiocb) ||
                   (current_is_kernel() && caller->token == aio_token(kiocb))))
        adopt_caller(scratch, caller);
    else if (current_is_kernel())
        adopt_sleeper(hook, (u64)kiocb);
    return classified_direct(scratch, KREAD(kiocb, ki_filp));
}
