/* Opens the files that name stacks, without ever waiting long for the server of a remote mount. */
#pragma once

#include <sys/stat.h>

#include "base/types.h"

/* Where paths start: an O_PATH descriptor of the root of process `pid`, which is 0 for platio. */
struct open_root {
    int fd;
    u32 pid;
};

/*
 * Opens a regular file for reading; nothing else, since opening a device can have effects. One on a
 * remote mount is copied into memory. Without `root` the path is platio's own. Returns -errno
 * without a message.
 */
int open_regular_file(const struct open_root *root, const char *path, int flags,
                      struct stat *status);
/* The same, but always the file itself, however long its server takes. */
int open_regular_file_in_place(const char *path, struct stat *status);
/* stat, with as little patience as open_regular_file. */
int stat_file(const char *path, struct stat *status);
/* A copy in memory of these bytes of a file, in their place. Closes `fd`. */
int copy_file_part(int fd, u64 offset, u64 size);
/* A hash of the inode that a path leads to, or 0. Its attributes are not asked of a server. */
u64 inode_identity(const char *path);
