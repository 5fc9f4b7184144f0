/*
 * Which directory a read of metadata is for. The call in progress offers one. But a look-up also
 * reads inodes, bitmaps and attributes, so ext4 and xfs must confirm that the block is its own.
 */
#pragma once

#include "diskio/record/open_file.bpf.h"

#define EXT4_STATUS_BITS 8 /* the highest of es_pblk; no block's number reaches them */
#define NO_EXTENT (~0ULL)
#define MAX_EXTENT_DEPTH 24
#define MAX_OVERLAY_LAYERS 64

struct buffer_head {
    u64 b_blocknr, b_size;
} CORE;

struct extent_status {
    struct rb_node rb_node;
    u32 es_len;
    u64 es_pblk;
} CORE;

struct ext4_inode_info {
    struct inode vfs_inode;
    struct {
        struct {
            struct rb_node *rb_node;
        } root;
        struct extent_status *cache_es;
    } i_es_tree;
} CORE;

struct xfs_buf_ops {
    char *name;
} CORE;

struct xfs_buf {
    struct xfs_buf_ops *b_ops;
} CORE;

struct xfs_inode {
    struct {
        long count;
    } i_lock;
    struct inode i_vnode;
} CORE;

struct ovl_path {
    struct dentry *dentry;
} CORE;

struct ovl_entry {
    unsigned int __numlower;
    struct ovl_path __lowerstack[1];
} CORE;

struct ovl_inode {
    struct inode vfs_inode;
    struct ovl_entry *oe;
} CORE;

enum block_owner {
    OWNER_UNCHECKED,
    OWNER_OTHER,
    OWNER_DIRECTORY,
};

/* 0 if the extent holds the block; else its child that may, as most directories grow upwards. */
GLOBAL u64 descend_extents(u64 node, u64 block)
{
    if (!KHAS(struct extent_status, es_pblk))
        return NO_EXTENT;
    struct extent_status *extent = KCONTAINER(node, struct extent_status, rb_node);
    u64 first = KTRY(extent, es_pblk) << EXT4_STATUS_BITS >> EXT4_STATUS_BITS;

    if (block - first < KTRY(extent, es_len))
        return 0;
    return (u64)(block < first ? KTRY((struct rb_node *)node, rb_left)
                               : KTRY((struct rb_node *)node, rb_right))
               ?: NO_EXTENT;
}

/* ext4 has just mapped the block, so it is in the inode's tree of extents, which may change. */
INLINE bool ext4_directory_holds(struct inode *inode, struct bio *bio)
{
    struct ext4_inode_info *info = KCONTAINER(inode, struct ext4_inode_info, vfs_inode);
    struct buffer_head *head = KREAD(bio, bi_private);
    u64 block = KTRY(head, b_blocknr), shift = KREAD((struct inode___cache *)inode, i_blkbits) & 31;
    u64 sector = KREAD(bio, bi_iter.bi_sector), latest = (u64)KREAD(info, i_es_tree.cache_es);
    u64 node = (u64)KREAD(info, i_es_tree.root.rb_node) ?: NO_EXTENT;

    /* The bio's sector may count from the start of the partition, or of the disk. */
    sector -= (block << shift) / SECTOR_BYTES;
    if (KTRY(head, b_size) != KREAD(bio, bi_iter.bi_size) ||
        (sector && sector != KREAD(KREAD(KREAD(inode, i_sb), s_bdev), bd_start_sect)))
        return false;
    if (latest && !descend_extents(KADDR((struct extent_status *)latest, rb_node), block))
        return true;
    for (int i = 0; i < MAX_EXTENT_DEPTH && node && node != NO_EXTENT; i++)
        node = descend_extents(node, block);
    return !node;
}

/* A buffer names its kind, and a directory is locked while its own are read. */
INLINE bool xfs_directory_holds(struct inode *inode, struct bio *bio)
{
    struct xfs_inode *info = KCONTAINER(inode, struct xfs_inode, i_vnode);
    struct xfs_buf *buffer = KREAD(bio, bi_private);
    u64 kind = kernel_try_load((u64)KTRY(KTRY(buffer, b_ops), name), 8), blocks, nodes;

    __builtin_memcpy(&blocks, "xfs_dir3", sizeof(blocks));
    __builtin_memcpy(&nodes, "xfs_da3_", sizeof(nodes));
    return (kind == blocks || kind == nodes) && kernel_load(KADDR(info, i_lock), 8);
}

GLOBAL int block_owner(u64 dentry, u64 address)
{
    struct inode *inode = KTRY((struct dentry *)dentry, d_inode);
    struct super_block *super = KTRY(inode, i_sb);
    struct bio *bio = (void *)address;
    u64 magic = KTRY(super, s_magic);

    if (!magic || (!is_btrfs(super) && super_volume(super) != bio_volume(bio)))
        return OWNER_OTHER;
    if (KHAS(struct ext4_inode_info, i_es_tree) && magic == EXT4_MAGIC)
        return ext4_directory_holds(inode, bio) ? OWNER_DIRECTORY : OWNER_OTHER;
    if (KHAS(struct xfs_buf, b_ops) && magic == XFS_MAGIC)
        return xfs_directory_holds(inode, bio) ? OWNER_DIRECTORY : OWNER_OTHER;
    return OWNER_UNCHECKED;
}

/* The dentry of an overlay's directory in its nth lower layer. */
GLOBAL u64 lower_dentry(u64 inode, u64 number)
{
    if (!KHAS(struct ovl_inode, oe))
        return 0;
    struct ovl_entry *entry = KREAD(KCONTAINER(inode, struct ovl_inode, vfs_inode), oe);
    struct ovl_path *path =
        (void *)(KADDR(entry, __lowerstack) + number * bpf_core_type_size(struct ovl_path));

    return number < KTRY(entry, __numlower) ? (u64)KTRY(path, dentry) : 0;
}

/* A directory of an overlay has the blocks of those that it merges. */
INLINE int merged_block_owner(struct inode *inode, u64 bio)
{
    int owner = block_owner((u64)overlay_upper_dentry(inode), bio);

    if (owner != OWNER_OTHER)
        return owner;
    if (!KHAS(struct ovl_inode, oe))
        return OWNER_UNCHECKED;
#pragma nounroll
    for (int i = 0; i < MAX_OVERLAY_LAYERS && owner == OWNER_OTHER; i++) {
        u64 lower = lower_dentry((u64)inode, i);

        if (!lower)
            break;
        owner = block_owner(lower, bio);
    }
    return owner;
}

/* The id of the directory whose blocks a bio reads, or 0. */
GLOBAL u64 directory_read_by(u64 bio)
{
    bool lists = current_syscall() == __NR_getdents64;
    struct path *path = lists ? (void *)KADDR(argument_file(0), f_path) : current_look_up();
    struct dentry *dentry = path ? KTRY(path, dentry) : NULL;
    struct inode *inode = KTRY(dentry, d_inode);

    if ((KTRY(inode, i_mode) & MODE_TYPE) != MODE_DIRECTORY)
        return 0;
    int owner =
        dentry_on_overlay(dentry) ? merged_block_owner(inode, bio) : block_owner((u64)dentry, bio);

    /* A listing needs nothing but its directory, unless it reads ahead blindly. */
    if (owner == OWNER_DIRECTORY ||
        (owner == OWNER_UNCHECKED && lists && KREAD((struct bio *)bio, bi_opf) & REQ_META))
        return probe_path_id((u64)dentry, (u64)KREAD(path, mnt), current_root_fs());
    return 0;
}
