/* Reaching a place to write in, without following a link that another user could aim anywhere. */
#pragma once

#include <sys/types.h>

#include "base/types.h"

#define PATH_ANY_USER ((uid_t)-1)

/* Whether the owner of a link or file is root, this process's user or `uid`. */
bool path__trusts(uid_t owner, uid_t uid);
/*
 * Returns an O_PATH descriptor of the directory that the first `length` bytes of `path` name.
 * Fails with -EPERM at a symbolic link whose owner is not trusted.
 */
int path__open_folder(const char *path, size_t length, uid_t uid);

/* Whether a call on this path reaches a driver or the kernel itself, and no file system. */
bool path__is_kernels(const char *path);
