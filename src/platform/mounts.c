#include "platform/mounts.h"

#include <libmount.h>
#include <stdio.h>
#include <string.h>

#include "base/device.h"

static const char *keep(struct mounts *mounts, const char *text)
{
    return pool__text(&mounts->texts, text ? text : "");
}

int mounts__add(struct mounts *mounts, struct mount_entry mount)
{
    mount.root = keep(mounts, mount.root);
    mount.point = keep(mounts, mount.point);
    mount.source = keep(mounts, mount.source);
    mount.type = keep(mounts, mount.type);
    mount.options = keep(mounts, mount.options);
    if (!mount.root || !mount.point || !mount.source || !mount.type || !mount.options)
        return -ENOMEM;
    return vec_push(&mounts->list, mount);
}

static bool is_among(const char *type, const char *const *types)
{
    while (*types && strcmp(type, *types) != 0)
        types++;
    return *types;
}

/* A type that nobody here has heard of is remote, unless it lies on a block device. */
static bool is_remote(struct libmnt_fs *fs)
{
    static const char *const local[] = {"aufs",    "bcachefs",   "binder",  "btrfs",   "ecryptfs",
                                        "erofs",   "functionfs", "jffs2",   "nfsd",    "nsfs",
                                        "overlay", "resctrl",    "shiftfs", "smackfs", "tracefs",
                                        "ubifs",   "xenfs",      "zfs",     NULL};
    /* libmount takes these for pseudo file systems, as it does some of FUSE's. */
    static const char *const served[] = {"fuse", "vboxsf", "virtiofs", NULL};
    const char *type = mnt_fs_get_fstype(fs);

    if (!type || major(mnt_fs_get_devno(fs)))
        return false;
    return !strncmp(type, "fuse.", strlen("fuse.")) || is_among(type, served) ||
           !(mnt_fs_is_pseudofs(fs) || is_among(type, local));
}

static int add_mount(struct mounts *mounts, struct libmnt_fs *fs)
{
    return mounts__add(mounts, (struct mount_entry){
                                   .id = mnt_fs_get_id(fs),
                                   .device = device__of(mnt_fs_get_devno(fs)),
                                   .root = mnt_fs_get_root(fs),
                                   .point = mnt_fs_get_target(fs),
                                   .source = mnt_fs_get_source(fs),
                                   .type = mnt_fs_get_fstype(fs),
                                   .options = mnt_fs_get_fs_options(fs),
                                   .remote = is_remote(fs),
                               });
}

/* The table gets no cache, with which libmount would resolve paths, and wait for a hung server. */
static void read_table(struct mounts *mounts, const char *path)
{
    struct libmnt_table *table = mnt_new_table_from_file(path);
    struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *fs;

    mounts__free(mounts);
    if (!iter || (!table && errno == ENOMEM))
        error__set_memory();
    while (table && iter && !mnt_table_next_fs(table, iter, &fs) && !add_mount(mounts, fs))
        continue;
    mnt_free_iter(iter);
    mnt_unref_table(table);
}

void mounts__read(struct mounts *mounts)
{
    read_table(mounts, "/proc/self/mountinfo");
}

void mounts__read_of(struct mounts *mounts, pid_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/mountinfo", pid);
    read_table(mounts, path);
}

void mounts__free(struct mounts *mounts)
{
    vec_free(&mounts->list);
    pool__free(&mounts->texts);
}
