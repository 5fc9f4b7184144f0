/* Naming, creating and finding result directories. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/types.h"

struct result_dir {
    char path[PATH_MAX]; /* as the user would type it */
    int fd, parent_fd;
};

#define RESULT_DIR_CLOSED ((struct result_dir){.fd = -1, .parent_fd = -1})

/*
 * Creates an empty directory that only `uid` can enter. In `pattern`, %h is the host name, %% is
 * %, {at} is `tag`, and @@@ in the last part is the next free number. NULL means "r@@@{at}".
 * A symbolic link on the way is followed only if it belongs to root, to `uid` or to this process.
 * With -EEXIST, dir->path names what is there, which is left alone.
 */
int result_dir__create(const char *pattern, const char *tag, uid_t uid, gid_t gid,
                       struct result_dir *dir);
/* Opens a directory that was just made, and gives it to `uid` alone. Returns its descriptor. */
int result_dir__take_new(int parent_fd, const char *name, uid_t uid, gid_t gid);
/* Opens an existing directory, with the same care about links. */
int result_dir__open(const char *path, uid_t uid, struct result_dir *dir);
/* The same, but makes it for its owner alone if it is not there. */
int result_dir__open_or_make(const char *path, uid_t uid, gid_t gid, struct result_dir *dir);
/* Creates or opens a private folder inside a result, with the result's owner. Returns its fd. */
int result_dir__folder(const struct result_dir *dir, const char *name);
/* Both accept a closed one. */
void result_dir__close(struct result_dir *dir);
/* Closes it, and removes it if it holds nothing: for a result that never began. */
void result_dir__discard(struct result_dir *dir);

/* Replaces %h and %%, and {at} unless `tag` is NULL. */
int result_dir__expand(const char *pattern, const char *tag, char path[PATH_MAX]);
/* This host's name, as a part of a file's name. */
void result_dir__name_host(char name[HOST_NAME_MAX + 1]);
/* The highest-numbered result in the current directory, or -ENOENT. */
int result_dir__latest(char path[PATH_MAX]);
