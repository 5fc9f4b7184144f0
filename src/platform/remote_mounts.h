/* Finds the remote mount that holds a path, without asking its server, which may be hung. */
#pragma once

#include <limits.h>

#include "base/types.h"

/*
 * The mount's device number, with its mount point in `point`; or 0 for any other path. Links are
 * followed until the path enters such a mount. /proc/PID/root leads into that process's mounts.
 */
u32 remote_mounts__resolve(const char *path, char point[PATH_MAX]);
