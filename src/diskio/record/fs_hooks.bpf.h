/* Reads the arguments of ext4's, xfs's and btrfs's tracepoints for writes, syncs and changes. */
#pragma once

#include "diskio/record/dirtiers.bpf.h"
#include "diskio/record/fs_events.bpf.h"

/*
 * An argument that the other tracepoints of a `shared` program may lack. The kernel would not
 * attach it to those if it named the argument outright.
 */
INLINE u64 later_argument(u64 *ctx, const bool shared, const u32 index)
{
    return shared ? kernel_load(as_number(ctx) + index * sizeof(u64), 8) : ctx[index];
}

INLINE int write_seen(u64 *ctx, u32 hook, const bool shared)
{
    u64 mapping, start = ctx[1], bytes;

    if (hook == HOOK_EXT4_WRITE) {
        mapping = (u64)KREAD(ARGUMENT(ctx, 0, struct inode *), i_mapping);
        bytes = (u32)later_argument(ctx, shared, 3);
    } else if (hook == HOOK_XFS_WRITE) {
        struct kiocb *kiocb = ARGUMENT(ctx, 0, void *);

        mapping = (u64)KREAD(KREAD(kiocb, ki_filp), f_mapping);
        start = KREAD(kiocb, ki_pos);
        bytes = KREAD(ARGUMENT(ctx, 1, struct iov_iter *), count);
    } else {
        if (!KHAS(struct extent_io_tree, inode) ||
            !(later_argument(ctx, shared, 3) & config.btrfs_delalloc))
            return 0;
        struct btrfs_inode *inode = KREAD(ARGUMENT(ctx, 0, struct extent_io_tree *), inode);

        mapping = (u64)KREAD(inode, vfs_inode.i_mapping);
        bytes = later_argument(ctx, shared, 2);
    }
    return file_written(ctx, hook, mapping, start, bytes);
}

INLINE struct inode *file_argument_inode(u64 *ctx)
{
    return mapping_inode((u64)KREAD(ARGUMENT(ctx, 0, struct file *), f_mapping));
}

INLINE struct super_block *xfs_super(struct xfs_mount *mount)
{
    return KHAS(struct xfs_mount, m_super) ? KREAD(mount, m_super) : NULL;
}

INLINE int sync_seen(u64 *ctx, u32 hook)
{
    if (hook == HOOK_XFS_SYNC)
        return sync_began(hook, EVENT_SYNC_FORCE, xfs_super(ARGUMENT(ctx, 0, void *)), NULL);
    struct inode *inode = file_argument_inode(ctx);

    return sync_began(hook, hook == HOOK_BTRFS_FORCE ? EVENT_SYNC_FORCE : EVENT_SYNC_BEGIN,
                      KREAD(inode, i_sb), inode);
}

INLINE int change_seen(u64 *ctx, u32 hook, const bool shared)
{
    struct super_block *super = NULL;
    struct inode *inode = NULL;

    if (hook == HOOK_EXT4_CHANGE) {
        inode = ARGUMENT(ctx, 0, void *);
        super = KREAD(inode, i_sb);
    } else if (hook == HOOK_XFS_CHANGE) {
        if (KHAS(struct xfs_trans, t_mountp))
            super = xfs_super(KREAD(ARGUMENT(ctx, 0, struct xfs_trans *), t_mountp));
    } else {
        /* Any change to a file's data or names first reserves room for its metadata. */
        if (!(s32)later_argument(ctx, shared, 4))
            return 0;
        if (KHAS(struct btrfs_fs_info, sb))
            super = KREAD(ARGUMENT(ctx, 0, struct btrfs_fs_info *), sb);
    }
    return metadata_changed(hook, super, inode);
}
