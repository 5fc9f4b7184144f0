#include "result/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/path.h"

#define MAX_DIGITS 9
#define COUNTER "@@@"

int result_dir__expand(const char *pattern, const char *tag, char path[PATH_MAX])
{
    char host[HOST_NAME_MAX + 1] = "";
    size_t used = 0;

    gethostname(host, sizeof(host) - 1);
    if (!*pattern)
        return fail(-EINVAL, "the name of the result directory is empty");
    for (const char *at = pattern; *at && used < PATH_MAX;) {
        if (!strncmp(at, "%h", 2)) {
            used += snprintf(path + used, PATH_MAX - used, "%s", host);
            at += 2;
        } else if (tag && !strncmp(at, "{at}", 4)) {
            used += snprintf(path + used, PATH_MAX - used, "%s", tag);
            at += 4;
        } else {
            path[used++] = *at;
            at += strncmp(at, "%%", 2) ? 1 : 2;
        }
    }
    if (used >= PATH_MAX - MAX_DIGITS)
        return fail(-ENAMETOOLONG, "the name of the result directory is too long");
    while (used > 1 && path[used - 1] == '/')
        used--;
    path[used] = '\0';
    return 0;
}

static char *last_part(char *path)
{
    char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static DIR *open_listing(int dir_fd)
{
    int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing && fd >= 0)
        close(fd);
    return listing;
}

/* The number in a name such as "r012diskio", or -1. */
static long number_in(const char *name, const char *prefix, size_t prefix_length)
{
    if (strncmp(name, prefix, prefix_length) != 0)
        return -1;
    size_t digits = strspn(name + prefix_length, "0123456789");

    return digits < strlen(COUNTER) || digits > MAX_DIGITS ? -1
                                                           : strtol(name + prefix_length, NULL, 10);
}

/* The highest number of a directory whose name starts with the prefix, or -1. */
static long highest_number(int dir_fd, const char *prefix, size_t prefix_length, char *name)
{
    DIR *listing = open_listing(dir_fd);
    long highest = -1;
    struct stat status;

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        long number = number_in(entry->d_name, prefix, prefix_length);

        if (number <= highest || fstatat(dir_fd, entry->d_name, &status, 0) ||
            !S_ISDIR(status.st_mode))
            continue;
        highest = number;
        if (name)
            snprintf(name, PATH_MAX, "%s", entry->d_name);
    }
    if (listing)
        closedir(listing);
    return highest;
}

int result_dir__latest(char path[PATH_MAX])
{
    if (highest_number(AT_FDCWD, "r", 1, path) < 0)
        return fail(-ENOENT, "there is no result in the current directory; name one with -r DIR");
    return 0;
}

/* Makes the last part of dir->path, writing a number over its counter if it has one. */
static int make_directory(struct result_dir *dir)
{
    char *name = last_part(dir->path), *counter = strstr(name, COUNTER);
    char suffix[PATH_MAX];

    if (!counter)
        return mkdirat(dir->parent_fd, name, 0700) ? -errno : 0;
    snprintf(suffix, sizeof(suffix), "%s", counter + strlen(COUNTER));
    for (long number = highest_number(dir->parent_fd, name, counter - name, NULL) + 1;; number++) {
        size_t room = dir->path + PATH_MAX - counter;

        if ((size_t)snprintf(counter, room, "%03ld%s", number, suffix) >= room)
            return -ENAMETOOLONG;
        if (!mkdirat(dir->parent_fd, name, 0700))
            return 0;
        if (errno != EEXIST)
            return -errno;
    }
}

static int check_empty(const struct result_dir *dir)
{
    DIR *listing = open_listing(dir->fd);
    bool empty = true;

    if (!listing)
        return fail_errno("cannot list %s", dir->path);
    for (const struct dirent *entry; empty && (entry = readdir(listing));)
        empty = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
    closedir(listing);
    return empty ? 0 : fail(-EBUSY, "%s was replaced while it was being created", dir->path);
}

/* Whoever can write to the parent may have put something else there since it was made. */
static int take_directory(struct result_dir *dir, uid_t uid, gid_t gid)
{
    dir->fd = openat(dir->parent_fd, last_part(dir->path),
                     O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir->fd < 0)
        return fail_errno("cannot open %s", dir->path);
    int err = check_empty(dir);

    if (err) {
        unlinkat(dir->parent_fd, last_part(dir->path), AT_REMOVEDIR); /* only if it is empty */
        return err;
    }
    if (!geteuid() && (fchown(dir->fd, uid, gid) || fchmod(dir->fd, 0700)))
        log__warn("cannot give %s to its owner alone: %s", dir->path, strerror(errno));
    return 0;
}

int result_dir__take_new(int parent_fd, const char *name, uid_t uid, gid_t gid)
{
    struct result_dir dir = {.parent_fd = parent_fd};

    snprintf(dir.path, sizeof(dir.path), "%s", name);
    int err = take_directory(&dir, uid, gid);

    if (err && dir.fd >= 0)
        close(dir.fd);
    return err ?: dir.fd;
}

static int create(struct result_dir *dir, uid_t uid, gid_t gid)
{
    int parent = path__open_folder(dir->path, last_part(dir->path) - dir->path, uid);

    if (parent < 0)
        return fail_within(parent, "cannot create the result directory %s", dir->path);
    dir->parent_fd = parent;
    int err = make_directory(dir);

    if (err == -EEXIST)
        return fail(err, "%s already exists, and is never overwritten; name another with -r DIR",
                    dir->path);
    if (err)
        return fail(err, "cannot create the result directory %s: %s; name another with -r DIR",
                    dir->path, strerror(-err));
    return take_directory(dir, uid, gid);
}

int result_dir__create(const char *pattern, const char *tag, uid_t uid, gid_t gid,
                       struct result_dir *dir)
{
    *dir = RESULT_DIR_CLOSED;
    int err = result_dir__expand(pattern ? pattern : "r" COUNTER "{at}", tag, dir->path);

    if (!err)
        err = create(dir, uid, gid);
    if (err)
        result_dir__close(dir);
    return err;
}

int result_dir__open(const char *path, uid_t uid, struct result_dir *dir)
{
    *dir = RESULT_DIR_CLOSED;
    snprintf(dir->path, sizeof(dir->path), "%s", path);
    int at = path__open_folder(path, strlen(path), uid);

    if (at < 0)
        return fail_within(at, "cannot open %s", path);
    dir->fd = openat(at, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int err = dir->fd < 0 ? fail_errno("cannot open %s", path) : 0;

    close(at);
    return err;
}

int result_dir__open_or_make(const char *path, uid_t uid, gid_t gid, struct result_dir *dir)
{
    int err = result_dir__open(path, uid, dir);

    if (err != -ENOENT)
        return err;
    for (size_t length = strlen(dir->path); length > 1 && dir->path[length - 1] == '/';)
        dir->path[--length] = '\0';
    dir->parent_fd = path__open_folder(dir->path, last_part(dir->path) - dir->path, uid);
    if (dir->parent_fd < 0)
        return fail_within(dir->parent_fd, "cannot create %s", path);
    err = mkdirat(dir->parent_fd, last_part(dir->path), 0700) ? fail_errno("cannot create %s", path)
                                                              : take_directory(dir, uid, gid);
    close(dir->parent_fd);
    dir->parent_fd = -1;
    if (err)
        result_dir__close(dir);
    return err;
}

int result_dir__folder(const struct result_dir *dir, const char *name)
{
    struct stat owner;

    if (mkdirat(dir->fd, name, 0700) && errno != EEXIST)
        return fail_errno("cannot create %s/%s", dir->path, name);
    int fd = openat(dir->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return fail_errno("cannot open %s/%s", dir->path, name);
    if (!geteuid() && !fstat(dir->fd, &owner) && fchown(fd, owner.st_uid, owner.st_gid))
        log__warn("cannot give %s/%s to its owner: %s", dir->path, name, strerror(errno));
    return fd;
}

void result_dir__close(struct result_dir *dir)
{
    if (dir->fd >= 0)
        close(dir->fd);
    if (dir->parent_fd >= 0)
        close(dir->parent_fd);
    dir->fd = dir->parent_fd = -1;
}

void result_dir__discard(struct result_dir *dir)
{
    if (dir->parent_fd >= 0)
        unlinkat(dir->parent_fd, last_part(dir->path), AT_REMOVEDIR);
    result_dir__close(dir);
}

void result_dir__name_host(char name[HOST_NAME_MAX + 1])
{
    memset(name, 0, HOST_NAME_MAX + 1);
    gethostname(name, HOST_NAME_MAX);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
}
