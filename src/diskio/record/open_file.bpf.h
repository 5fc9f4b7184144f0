/* Finds the open file through which the current thread does its I/O, for the path that it used. */
#pragma once

#include "diskio/record/overlay.bpf.h"

/* Whether an open file shows this page cache. */
GLOBAL int file_shows(u64 address, u64 mapping)
{
    struct file *file = (void *)address;
    struct dentry *dentry = KREAD(file, f_path.dentry);

    if (!file || (u64)KREAD(file, f_mapping) == mapping)
        return file != NULL;
    return dentry_on_overlay(dentry) && overlay_shows(dentry, mapping_inode(mapping));
}

/* The open file through which this thread reaches a page cache, or 0. */
GLOBAL u64 open_file_of(u64 mapping)
{
    int syscall = current_syscall();
    u64 file;

    if (syscall == NO_SYSCALL || syscall == __NR_io_uring_enter) {
        file = (u64)KREAD((struct kiocb *)current_uring_request(), ki_filp);
        return file_shows(file, mapping) ? file : 0;
    }
    if (syscall >= 0 && (file_shows(file = (u64)argument_file(0), mapping) ||
                         file_shows(file = (u64)argument_file(1), mapping) ||
                         file_shows(file = (u64)argument_file(2), mapping)))
        return file;
    if (!KHAS(struct address_space___diskio, i_mmap.rb_root.rb_node))
        return 0;
    struct rb_node *node = KREAD((struct address_space___diskio *)mapping, i_mmap.rb_root.rb_node);

    file = (u64)KREAD(KCONTAINER(node, struct vm_area_struct___diskio, shared.rb), vm_file);
    return node && file_shows(file, mapping) ? file : 0;
}

INLINE u64 mapping_file_id(u64 mapping, u64 open_file)
{
    if (open_file)
        return probe_file_id((struct file *)open_file);
    struct path *opened = (void *)copied_up_path(mapping);

    if (opened)
        return probe_path_id((u64)KREAD(opened, dentry), (u64)KREAD(opened, mnt),
                             current_root_fs());
    return probe_inode_id(mapping_inode(mapping));
}

/* The file that the current call names first, or that it copies to, if that lies on a disk. */
GLOBAL u64 call_file(void)
{
    int syscall = current_syscall();
    struct file *file = NULL;

    if (syscall == NO_SYSCALL || syscall == __NR_io_uring_enter)
        file = KREAD((struct kiocb *)current_uring_request(), ki_filp);
    else if (syscall == __NR_copy_file_range || syscall == __NR_splice)
        file = argument_file(2);
    else if (syscall >= 0 && regs_argument(probe_user_regs(), 0) >> 31 == 0)
        file = argument_file(0);
    u32 type = inode_type(KREAD(file, f_inode));

    return type == MODE_REGULAR || type == MODE_DIRECTORY || type == MODE_BLOCK ? (u64)file : 0;
}

/* Whether a file could live on the volume. btrfs and overlayfs do not say where they do. */
INLINE bool file_fits(struct file *file, u32 volume)
{
    struct inode *inode = KREAD(file, f_inode);
    struct super_block *super = KREAD(inode, i_sb);

    if (inode_type(inode) == MODE_BLOCK)
        return !KHAS(struct bio, bi_bdev) || KREAD(inode, i_rdev) == volume;
    return file && (super_volume(super) == volume || is_btrfs(super) ||
                    KREAD(super, s_magic) == OVERLAYFS_MAGIC);
}

INLINE u64 call_file_id(u32 volume)
{
    struct file *file = (void *)call_file();

    return file_fits(file, volume) ? probe_file_id(file) : 0;
}
