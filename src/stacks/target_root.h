/*
 * The root directory from which a target's paths start, as in a container. It is opened anew for
 * each use: a descriptor of it would keep its file system mounted.
 */
#pragma once

#include <stdatomic.h>

#include "stacks/regular_file.h"

#define ROOT_PROCESSES 3

struct target_root {
    u64 identity;           /* of the directory and the mount namespace; 0 for platio's own */
    bool is_own_directory;  /* then only its mounts can differ from platio's */
    u32 first_pid, parent;  /* processes that may have this root */
    atomic_uint recent_pid; /* another, for when those have ended */
};

/* `parent` stands in for a process that has ended. It may be 0. */
void target_root__init(struct target_root *root, u32 pid, u32 parent);
/* Fills in the processes to try, of which any may be 0. */
void target_root__processes(const struct target_root *root, u32 pids[ROOT_PROCESSES]);
/*
 * The descriptor is -errno once no process has that root. Unless `exact`, platio's own then
 * stands in for the same directory in another mount namespace.
 */
struct open_root target_root__open(const struct target_root *root, bool exact);
/* open_regular_file, in exactly that root. */
int target_root__open_file(const struct target_root *root, const char *path, int flags,
                           struct stat *status);

/* One of a file's times. */
static inline s64 nanoseconds(struct timespec time)
{
    return (s64)((u64)time.tv_sec * NS_PER_S + time.tv_nsec);
}
