/* The mounts of a namespace. */
#pragma once

#include <sys/types.h>

#include "base/pool.h"

struct mount_entry {
    u64 id;
    u32 device;               /* as the kernel numbers it: major << 20 | minor */
    const char *root, *point; /* `root` is the folder of the file system that is mounted */
    const char *source, *type;
    const char *options; /* the file system's own */
    bool remote;         /* its files are served by another machine or by a process */
};

/* A zeroed one is empty. */
struct mounts {
    VEC(struct mount_entry) list;
    struct pool texts;
};

/* Replaces the list. A mount that cannot be read is left out. */
void mounts__read(struct mounts *mounts);
/* The same for the namespace of another process, as that sees it. */
void mounts__read_of(struct mounts *mounts, pid_t pid);
/* Adds a copy. */
int mounts__add(struct mounts *mounts, struct mount_entry mount);
void mounts__free(struct mounts *mounts);
