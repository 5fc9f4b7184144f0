/* The definitions of paths as programs pass them, which need no file behind them. */
#pragma once

#include "probe/file.bpf.h"

#define AT_FDCWD (-100)

struct fs_struct___pwd {
    struct path pwd;
} CORE;

GLOBAL u64 hash_typed_path(u32 level)
{
    struct scratch *scratch = map_at(&shared_scratch, level);
    u64 hash = EVENT_TYPED_PATH;

    for (u32 at = 0; scratch && at < PROBE_PATH_BYTES && at < scratch->used; at += 8)
        hash = hash_add(hash, *(u64 *)(scratch->file.names + at));
    return hash;
}

/* Adds the names of the directory that a relative path starts from. Returns an enum path_step. */
GLOBAL int add_directory(u32 level, int fd)
{
    struct scratch *walk = map_at(&shared_scratch, level);
    struct fs_struct *fs = CURRENT(fs);
    int step = PATH_MORE;

    if (!walk)
        return PATH_CUT;
    if (fd == AT_FDCWD) {
        walk->dentry = KREAD((struct fs_struct___pwd *)fs, pwd.dentry);
        walk->mount = KREAD((struct fs_struct___pwd *)fs, pwd.mnt);
    } else {
        struct file *directory = probe_fd_file(fd);

        walk->dentry = KREAD(directory, f_path.dentry);
        walk->mount = KREAD(directory, f_path.mnt);
    }
    if (!walk->dentry)
        return PATH_CUT;
    walk->root_dentry = KREAD(fs, root.dentry);
    walk->root_mount = KREAD(fs, root.mnt);
    for (int i = 0; i < MAX_PATH_STEPS && step == PATH_MORE; i++)
        step = path_step(level);
    return step;
}

/* The id of a file_record for a path in user or kernel memory; 0 if it is empty or unreadable. */
GLOBAL u64 typed_path_id(int fd, u64 text, int in_kernel)
{
    u32 level = scratch_claim();
    struct scratch *walk = map_at(&shared_scratch, level);
    u64 id = 0;

    if (!walk)
        return 0;
    char *name = walk->file.names;
    long size = in_kernel ? bpf_probe_read_kernel_str(name, PROBE_PATH_BYTES, (void *)text)
                          : bpf_probe_read_user_str(name, PROBE_PATH_BYTES, (void *)text);

    if (size > 1) {
        u64 length = size - 1;

        barrier_var(length); /* older verifiers take a bound from the mask, but not from a test */
        __builtin_memset(name + (length & (PROBE_PATH_BYTES - 1)), 0, sizeof(u64));
        walk->used = size;
        walk->hash = hash_typed_path(level);
        int step = name[0] == '/' ? PATH_WHOLE : add_directory(level, fd);

        id = probe_known_id(walk->hash);
        if (!id) {
            walk->file = (struct file_event){.kind = EVENT_TYPED_PATH,
                                             .flags = step == PATH_WHOLE ? 0 : FILE_PATH_CUT,
                                             .id = probe_new_id()};
            id = scratch_send(walk, sizeof(struct file_event), walk->hash, walk->file.id);
        }
    }
    claim_drop(&walk->claims);
    return id;
}
