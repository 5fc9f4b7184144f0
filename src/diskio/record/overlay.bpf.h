/*
 * Ties the files of an overlay's layers to the names that its users know. Before a lower file is
 * changed, overlayfs copies it up: into a file named "#NUMBER", which it then links into place.
 */
#pragma once

#include "diskio/record/current.bpf.h"
#include "diskio/record/page_cache.bpf.h"

#define COPY_UP_SLOTS (1 << 10)

/* A copy that a thread is writing, and whose name is not known yet. */
struct copy_up {
    u64 thread, inode;
    u32 check;
};

PROBE_MAP(copy_ups, ARRAY, struct copy_up, COPY_UP_SLOTS, 0);

INLINE struct copy_up *copy_up_slot(void)
{
    return map_at(&copy_ups, slot_for((u64)current_task(), COPY_UP_SLOTS));
}

/* A guess: an inode of overlayfs is followed by it. */
INLINE struct dentry *overlay_upper_dentry(struct inode *shown)
{
    return (void *)kernel_try_load((u64)shown + bpf_core_type_size(struct inode), 8);
}

/* Whether a file of an overlay is this one of a layer. It has its lower file's number and name. */
INLINE bool overlay_shows(struct dentry *dentry, struct inode *inode)
{
    struct inode *shown = KREAD(dentry, d_inode);
    struct dentry *upper = overlay_upper_dentry(shown);

    if (upper && KTRY(upper, d_inode) == inode)
        return true;
    return (u32)KREAD(shown, i_ino) == (u32)KREAD(inode, i_ino) &&
           KREAD(dentry, d_name.hash_len) >> 32 ==
               KREAD(inode_dentry(inode), d_name.hash_len) >> 32;
}

INLINE bool is_unlinked_copy(struct inode *inode)
{
    return !KREAD(inode, i_nlink) &&
           kernel_try_load((u64)KREAD(inode_dentry(inode), d_name.name), 1) == '#';
}

/*
 * The struct path that the current thread is opening, if a page cache is either end of its copy-up;
 * or 0. Other calls, such as chmod, have ended their look-up by then, so their copy is only noted.
 */
GLOBAL u64 copied_up_path(u64 mapping)
{
    struct inode *inode = mapping_inode(mapping);
    struct path *path = current_look_up();
    struct dentry *dentry = path ? KTRY(path, dentry) : NULL;
    bool is_copy = is_unlinked_copy(inode);

    if (dentry && KTRY(KTRY(dentry, d_sb), s_magic) == OVERLAYFS_MAGIC &&
        inode_type(KREAD(dentry, d_inode)) == MODE_REGULAR &&
        (is_copy || overlay_shows(dentry, inode)))
        return (u64)path;
    struct copy_up *copy = is_copy && !current_is_kernel() ? copy_up_slot() : NULL;

    if (copy)
        *copy = (struct copy_up){(u64)current_task(), (u64)inode,
                                 inode_check(KREAD(inode, i_ino), KREAD(inode, i_generation))};
    return 0;
}

/* The inode may have been freed. Its new definition also renames its old ids: see names.c. */
GLOBAL int name_linked_copy(void)
{
    struct copy_up *copy = copy_up_slot();

    if (!copy)
        return 0;
    struct inode *inode = (void *)copy->inode;
    bool same = inode_check(KTRY(inode, i_ino), KTRY(inode, i_generation)) == copy->check;

    if (same && !KTRY(alias_dentry(KTRY(inode, i_dentry.first)), d_hash.pprev))
        return 0;
    copy->thread = 0;
    return same && probe_inode_id(inode);
}

/* For each change of metadata: the one that needed a copy comes just after it is linked. */
INLINE void follow_copy_up(void)
{
    const struct copy_up *copy = copy_up_slot();

    if (copy && copy->thread == (u64)current_task())
        name_linked_copy();
}
