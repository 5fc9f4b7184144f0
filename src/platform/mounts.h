/* The mounts of platio's own namespace. */
#pragma once

#include "base/pool.h"

struct mount_entry {
    u64 id;
    u32 device;               /* as the kernel numbers it: major << 20 | minor */
    const char *root, *point; /* `root` is the folder of the file system that is mounted */
    const char *source, *type;
    const char *options; /* the file system's own */
};

/* A zeroed one is empty. */
struct mounts {
    VEC(struct mount_entry) list;
    struct pool texts;
};

/* Replaces the list. A mount that cannot be read is left out. */
void mounts__read(struct mounts *mounts);
void mounts__free(struct mounts *mounts);
