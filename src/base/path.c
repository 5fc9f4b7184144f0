#include "base/path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"

#define MAX_LINKS 40 /* the kernel's own limit for one path */

bool path__trusts(uid_t owner, uid_t uid)
{
    return uid == PATH_ANY_USER || !owner || owner == uid || owner == geteuid();
}

/* Puts the link's text in front of the rest of the path. */
static int follow_link(int link_fd, char *rest)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link_fd, "", target, sizeof(target));

    if (length < 0)
        return fail_errno("cannot read a link in its path");
    if (length + 1 + strlen(rest) >= PATH_MAX)
        return fail(-ENAMETOOLONG, "its path is too long");
    memmove(rest + length + 1, rest, strlen(rest) + 1);
    memcpy(rest, target, length);
    rest[length] = '/';
    return 0;
}

/* The text of a link such as /proc/PID/root does not say where it leads. */
static bool is_in_proc(int link_fd)
{
    struct statfs system;

    return !fstatfs(link_fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

/* O_DIRECTORY mounts what an automounter keeps there. */
static bool move_to(int *at, const char *part, int flags)
{
    int fd = openat(*at, part, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

    if (fd < 0)
        return false;
    close(*at);
    *at = fd;
    return true;
}

/* Takes the first part off `rest`, and moves `*at` to it. */
static int walk_step(int *at, char *rest, uid_t uid, int *links)
{
    size_t length = rest[0] == '/' ? 1 : strcspn(rest, "/");
    const char *next = rest + length + strspn(rest + length, "/");
    char part[PATH_MAX];
    struct stat status;

    snprintf(part, sizeof(part), "%.*s", (int)length, rest);
    memmove(rest, next, strlen(next) + 1);
    if (move_to(at, part, O_NOFOLLOW))
        return 0;
    int fd = openat(*at, part, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return fail_errno("%s", part);
    int err;

    if (fstat(fd, &status) || !S_ISLNK(status.st_mode))
        err = fail(-ENOTDIR, "%s is not a directory", part);
    else if (++*links > MAX_LINKS)
        err = fail(-ELOOP, "its path has too many symbolic links");
    else if (!path__trusts(status.st_uid, uid))
        err = fail(-EPERM, "its path has a symbolic link that belongs to another user (uid %u)",
                   status.st_uid);
    else if (is_in_proc(fd))
        err = move_to(at, part, 0) ? 0 : fail_errno("%s", part);
    else
        err = follow_link(fd, rest);
    close(fd);
    return err;
}

int path__open_folder(const char *path, size_t length, uid_t uid)
{
    int at = open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC), links = 0, err = 0;
    char rest[PATH_MAX];

    if (at < 0)
        return fail_errno("cannot open the current directory");
    snprintf(rest, sizeof(rest), "%.*s", (int)length, path);
    while (*rest && !err)
        err = walk_step(&at, rest, uid, &links);
    if (err)
        close(at);
    return err ? err : at;
}

bool path__is_kernels(const char *path)
{
    return !strncmp(path, "/proc/", strlen("/proc/")) || !strncmp(path, "/sys/", strlen("/sys/")) ||
           !strncmp(path, "/dev/", strlen("/dev/"));
}
