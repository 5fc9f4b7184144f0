/* Finds the remote mount that holds a path, without asking its server, which may be hung. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/types.h"

/*
 * The mount's device number, with its mount point in `point`; or 0 for any other path. Links are
 * followed until the path enters such a mount. /proc/PID/root leads into that process's mounts.
 */
u32 remote_mounts__resolve(const char *path, char point[PATH_MAX]);

/*
 * These two leave out platio's own root, with which it would hang anyway. They take an overlay
 * for remote unless its layers are seen to be local, and a loop device for what its file is.
 *
 * The first remote mount that a walk along the path would enter, or 0. The path starts at
 * `root_fd`, the root of process `pid`; or they are AT_FDCWD and 0.
 */
u32 remote_mounts__on_the_way(int root_fd, pid_t pid, const char *path);
/* Whether a file system is remote. It is looked for in these processes' mounts, and platio's. */
bool remote_mounts__may_hang(u32 device, const pid_t *pids, size_t count);

/* A hash of the remote file systems that exist in any namespace; 0 if there is none. */
u64 remote_mounts__hash(void);
