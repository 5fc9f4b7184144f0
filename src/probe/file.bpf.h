/* The definitions of files, with their paths as the current process sees them. */
#pragma once

#include "probe/task.bpf.h"

#define MAX_PATH_STEPS 160
#define MAX_ALIASES 4
#define PATH_SLOTS (1 << 13)
#define FUSE_MAGIC 0x65735546
#define OVERLAYFS_MAGIC 0x794c7630
#define MOUNT_INTERNAL (-22ULL) /* the kernel's MNT_NS_INTERNAL */
#define MODE_TYPE 0170000
#define MODE_REGULAR 0100000
#define MODE_DIRECTORY 0040000
#define MODE_BLOCK 0060000
#define OPEN_APPEND 02000
#define OPEN_DSYNC 010000
#ifdef __TARGET_ARCH_x86
#define OPEN_DIRECT 040000
#else
#define OPEN_DIRECT 0200000
#endif

/*
 * Spares the walk to the root. Its entries expire with path_epoch, since renaming a directory
 * changes a path without touching the file's own dentry.
 */
PROBE_MAP(shared_paths, ARRAY, struct cached_id, PATH_SLOTS, 0);

/* Has every path checked again at its next use. platio also does this a few times a second. */
INLINE void probe_paths_changed(void)
{
    struct probe_state *state = map_at(&shared_state, 0);

    if (state)
        __sync_fetch_and_add(&state->path_epoch, 1);
}

/* The current task's open file, or NULL. */
INLINE struct file *probe_fd_file(u32 fd)
{
    struct fdtable *table = KREAD(CURRENT(files), fdt);

    if (fd >= KREAD(table, max_fds))
        return NULL;
    return (void *)kernel_load((u64)KREAD(table, fd) + (u64)fd * sizeof(void *), 8);
}

enum path_step {
    PATH_MORE,
    PATH_WHOLE,
    PATH_CUT,
};

/* One step towards the root. With no mount, the root is that of the file system. */
GLOBAL int path_step(u32 level)
{
    struct scratch *walk = map_at(&shared_scratch, level);

    if (!walk)
        return PATH_CUT;
    struct dentry *dentry = walk->dentry, *parent = KREAD(dentry, d_parent);

    if (walk->mount && dentry == walk->root_dentry && walk->mount == walk->root_mount)
        return PATH_WHOLE;
    if (walk->mount && dentry == KREAD(walk->mount, mnt_root)) {
        struct mount *mount = KCONTAINER(walk->mount, struct mount, mnt);
        struct mount *above = KREAD(mount, mnt_parent);

        if (above == mount)
            return KREAD(mount, mnt_ns) ? PATH_WHOLE : PATH_CUT;
        walk->dentry = KREAD(mount, mnt_mountpoint);
        walk->mount = (void *)KADDR(above, mnt);
        return PATH_MORE;
    }
    if (parent == dentry && !walk->mount)
        return PATH_WHOLE;
    if (!scratch_add_name(walk, sizeof(struct file_event), KREAD(dentry, d_name.name)))
        return PATH_CUT;
    walk->hash = hash_add(walk->hash, KREAD(dentry, d_name.hash_len));
    walk->dentry = parent;
    return parent == dentry ? PATH_CUT : PATH_MORE;
}

/* The dentry of an entry in an inode's list of them. */
INLINE struct dentry *alias_dentry(struct hlist_node *alias)
{
    if (!alias)
        return NULL;
    if (KHAS(struct dentry___union, d_u.d_alias))
        return (void *)KCONTAINER(alias, struct dentry___union, d_u.d_alias);
    return KCONTAINER(alias, struct dentry, d_alias);
}

/* Whether a file has a name, but not that of this dentry. */
INLINE bool has_other_name(struct dentry *dentry, struct inode *inode)
{
    return !KREAD(dentry, d_hash.pprev) && KREAD(inode, i_nlink);
}

/* A file that was opened with O_TMPFILE, or by a name that is gone, goes by one that it has now. */
GLOBAL u64 linked_dentry(u64 address, u64 mount)
{
    struct dentry *dentry = (void *)address;
    struct inode *inode = KREAD(dentry, d_inode);

    if (!has_other_name(dentry, inode) || KREAD(dentry, d_parent) == dentry ||
        (mount && dentry == KREAD((struct vfsmount *)mount, mnt_root)))
        return address;
    struct hlist_node *alias = KREAD(inode, i_dentry.first);
    u64 place = (u64)alias - (u64)alias_dentry(alias);

    barrier_var(place); /* or both forms of alias_dentry are moved out of their branches */
    for (int i = 0; i < MAX_ALIASES && alias; i++, alias = KREAD(alias, next)) {
        if (KREAD((struct dentry *)((u64)alias - place), d_hash.pprev))
            return (u64)alias - place;
    }
    return address;
}

/* Changes with the name that a file goes by. A link is counted before its dentry is listed. */
INLINE u64 dentry_name_hash(struct dentry *dentry, struct inode *inode)
{
    u64 hash = KREAD(dentry, d_name.hash_len);

    return has_other_name(dentry, inode) ? hash + (u64)KREAD(inode, i_dentry.first) : hash;
}

INLINE u64 define_file(u64 dentry, u64 mount, struct fs_struct *fs, u64 identity)
{
    u32 level = scratch_claim();
    struct scratch *walk = map_at(&shared_scratch, level);

    if (!walk)
        return 0;
    struct inode *inode = KREAD((struct dentry *)dentry, d_inode);
    int step = PATH_MORE;

    walk->dentry = (void *)linked_dentry(dentry, mount);
    walk->mount = (void *)mount;
    walk->root_dentry = KREAD(fs, root.dentry);
    walk->root_mount = KREAD(fs, root.mnt);
    walk->hash = hash_add(identity, EVENT_FILE);
    for (int i = 0; i < MAX_PATH_STEPS && step == PATH_MORE; i++)
        step = path_step(level);
    u64 id = probe_known_id(walk->hash);

    if (!id) {
        walk->file.kind = EVENT_FILE;
        walk->file.device = KREAD(KREAD(inode, i_sb), s_dev);
        walk->file.flags =
            (step == PATH_WHOLE ? 0 : FILE_PATH_CUT) | (KREAD(inode, i_nlink) ? 0 : FILE_DELETED) |
            ((KREAD(inode, i_mode) & MODE_TYPE) == MODE_BLOCK ? FILE_BLOCK_DEVICE : 0);
        walk->file.within_device = !mount;
        walk->file.magic = KREAD(KREAD(inode, i_sb), s_magic);
        walk->file.generation = KREAD(inode, i_generation);
        walk->file.inode = KREAD(inode, i_ino);
        walk->file.id = probe_new_id();
        id = scratch_send(walk, sizeof(struct file_event), walk->hash, walk->file.id);
    }
    claim_drop(&walk->claims);
    return id;
}

/* `root_fs` is the struct fs_struct of the task whose root a path starts from. */
INLINE u64 current_root_fs(void)
{
    return (u64)CURRENT(fs);
}

GLOBAL_IF_RECENT u64 learn_path(u64 dentry, u64 mount, u64 root_fs, u64 identity)
{
    return define_file(dentry, mount, (void *)root_fs, identity);
}

INLINE u64 mounted_inode_key(struct inode *inode, u64 mount)
{
    u64 identity = hash_add(hash_add((u64)KREAD(inode, i_sb), mount), KREAD(inode, i_ino));

    return hash_add(identity, KREAD(inode, i_generation));
}

/* Stands for all that decides the id of a path. */
INLINE u64 path_key(u64 identity, struct dentry *dentry, struct inode *inode, u64 root_fs,
                    const struct probe_state *state)
{
    return hash_add(hash_add(identity, dentry_name_hash(dentry, inode)),
                    (u64)KREAD((struct fs_struct *)root_fs, root.dentry) + state->path_epoch);
}

INLINE_IF_RECENT u64 path_id(u64 dentry_address, u64 mount, u64 root_fs)
{
    struct probe_state *state = map_at(&shared_state, 0);
    struct dentry *dentry = (void *)dentry_address;
    struct inode *inode = KREAD(dentry, d_inode);

    if (!state || !inode)
        return 0;
    u64 identity = mounted_inode_key(inode, mount);
    u64 key = path_key(identity, dentry, inode, root_fs, state);
    u64 id = id_cache_find(&shared_paths, PATH_SLOTS, key);

    if (!id) {
        id = learn_path(dentry_address, mount, root_fs, identity);
        id_cache_put(&shared_paths, PATH_SLOTS, key, id);
    }
    return id;
}

/* The id of the file_record for a struct dentry, reached through a struct vfsmount or 0. */
GLOBAL_IF_RECENT u64 probe_path_id(u64 dentry, u64 mount, u64 root_fs)
{
    return path_id(dentry, mount, root_fs);
}

INLINE bool dentry_on_overlay(struct dentry *dentry)
{
    return KREAD(KREAD(dentry, d_sb), s_magic) == OVERLAYFS_MAGIC;
}

INLINE_IF_RECENT u64 file_id(u64 address, u64 root_fs)
{
    struct file *file = (void *)address;
    struct dentry *dentry = KREAD(file, f_path.dentry);
    struct vfsmount *mount = KREAD(file, f_path.mnt);

    if ((u64)KREAD(KCONTAINER(mount, struct mount, mnt), mnt_ns) == MOUNT_INTERNAL) {
        mount = NULL;
        /* overlayfs opens the real file through a private mount, and keeps the user's path. */
        if (KHAS(struct backing_file, user_path)) {
            struct backing_file *backing = (void *)file;
            struct dentry *user_dentry = KTRY(backing, user_path.dentry);
            struct vfsmount *through = KTRY(backing, user_path.mnt);
            struct super_block *super = KTRY(user_dentry, d_sb);

            if (KTRY(super, s_magic) == OVERLAYFS_MAGIC && KTRY(through, mnt_sb) == super) {
                dentry = user_dentry;
                mount = through;
            }
        }
    }
    return path_id((u64)dentry, (u64)mount, root_fs);
}

GLOBAL_IF_RECENT u64 called_file_id(u64 address, u64 root_fs)
{
    return file_id(address, root_fs);
}

/* The id of an open file's file_record, or 0. */
INLINE u64 probe_file_id(struct file *file)
{
    return file ? called_file_id((u64)file, current_root_fs()) : 0;
}

INLINE struct dentry *inode_dentry(struct inode *inode)
{
    return alias_dentry(KREAD(inode, i_dentry.first));
}

/* Where no open file is at hand: one of the inode's names, under one of platio's own mounts. */
INLINE u64 probe_inode_id(struct inode *inode)
{
    return probe_path_id((u64)inode_dentry(inode), 0, 0);
}
