#include "platform/mounts.h"

#include <libmount.h>

#include "base/device.h"

static const char *keep(struct mounts *mounts, const char *text)
{
    return pool__text(&mounts->texts, text ? text : "");
}

static int add_mount(struct mounts *mounts, struct libmnt_fs *fs)
{
    struct mount_entry mount = {
        .id = mnt_fs_get_id(fs),
        .device = device__of(mnt_fs_get_devno(fs)),
        .root = keep(mounts, mnt_fs_get_root(fs)),
        .point = keep(mounts, mnt_fs_get_target(fs)),
        .source = keep(mounts, mnt_fs_get_source(fs)),
        .type = keep(mounts, mnt_fs_get_fstype(fs)),
        .options = keep(mounts, mnt_fs_get_fs_options(fs)),
    };

    if (!mount.root || !mount.point || !mount.source || !mount.type || !mount.options)
        return -ENOMEM;
    return vec_push(&mounts->list, mount);
}

/* The table gets no cache, with which libmount would resolve paths, and wait for a hung server. */
void mounts__read(struct mounts *mounts)
{
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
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

void mounts__free(struct mounts *mounts)
{
    vec_free(&mounts->list);
    pool__free(&mounts->texts);
}
