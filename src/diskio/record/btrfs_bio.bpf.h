/* What btrfs keeps around its bios. */
#pragma once

#include "diskio/record/page_cache.bpf.h"
#include "diskio/record/scratch.bpf.h"

#define MAX_COMPRESSED_EXTENT (128 << 10)

INLINE struct inode *btrfs_bio_inode(struct btrfs_bio *btrfs)
{
    return (void *)KADDR(KREAD(btrfs, inode), vfs_inode);
}

/* btrfs has several pools, and some put more than this structure before a bio. */
INLINE_IF_RECENT u64 btrfs_bio_of(u64 bio)
{
    if (!KHAS(struct btrfs_bio, inode) ||
        KREAD(KREAD((struct bio *)bio, bi_pool), front_pad) < KOFFSET(struct btrfs_bio, bio))
        return 0;
    struct btrfs_bio *btrfs = KCONTAINER(bio, struct btrfs_bio, bio);

    return KTRY(KTRY(btrfs_bio_inode(btrfs), i_sb), s_magic) == BTRFS_MAGIC ? (u64)btrfs : 0;
}

/* Before Linux 6.3 it has no inode, and direct I/O is cloned from a bio that iomap made. */
INLINE struct btrfs_bio *older_btrfs_bio_of(struct bio *bio)
{
    if (KHAS(struct btrfs_bio, inode) || !KHAS(struct btrfs_bio, private) ||
        !KHAS(struct btrfs_dio_private, bio))
        return NULL;
    return BIO_WRAPPER(bio, struct btrfs_bio);
}

/* The front of a bio that btrfs has split names the whole in its private data. */
INLINE struct compressed_bio *compressed_bio_of(struct btrfs_bio *btrfs)
{
    if (!KHAS(struct compressed_bio, bbio))
        return NULL;
    u64 wrapped = KOFFSET(struct compressed_bio, bbio.bio);
    struct btrfs_bio *whole =
        KREAD(KREAD(btrfs, bio.bi_pool), front_pad) == wrapped ? btrfs : KREAD(btrfs, private);

    return KTRY(KTRY(whole, bio.bi_pool), front_pad) == wrapped &&
                   KTRY(whole, inode) == KREAD(btrfs, inode)
               ? KCONTAINER(whole, struct compressed_bio, bbio)
               : NULL;
}

/* Sets scratch->extent to what a write of btrfs holds, if that is a compressed extent. */
GLOBAL int find_compressed_extent(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);
    struct compressed_bio *compressed = NULL;
    struct inode *inode = NULL;
    struct btrfs_bio *btrfs;

    if (!scratch || !KHAS(struct compressed_bio, len))
        return false;
    if (KHAS(struct btrfs_bio, inode) && (btrfs = (void *)btrfs_bio_of((u64)scratch->bio))) {
        compressed = compressed_bio_of(btrfs);
        inode = btrfs_bio_inode(btrfs);
    } else if (KHAS(struct compressed_bio, inode) && (btrfs = older_btrfs_bio_of(scratch->bio))) {
        compressed = KREAD(btrfs, private);
        inode = KTRY(compressed, inode);
    }
    scratch->extent = (struct compressed_extent){(u64)KTRY(inode, i_mapping),
                                                 KTRY(compressed, start), KTRY(compressed, len), 0};
    return is_mapping(scratch->extent.mapping) && is_btrfs(KREAD(inode, i_sb)) &&
           scratch->extent.bytes && scratch->extent.bytes <= MAX_COMPRESSED_EXTENT;
}
