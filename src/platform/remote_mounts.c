#include "platform/remote_mounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "platform/mounts.h"

#define MAX_LINKS 40

struct walk {
    struct mounts mounts;
    char root[32];       /* "", or the way to the root of another process */
    char done[PATH_MAX]; /* without links; "" for the root */
    char rest[PATH_MAX];
    int links;
};

/* Of several mounts at one point, the last hides the others. */
static const struct mount_entry *mount_of(const struct walk *walk)
{
    const struct mount_entry *best = NULL;

    vec_each(mount, &walk->mounts.list) {
        size_t length = strcmp(mount->point, "/") != 0 ? strlen(mount->point) : 0;

        if (!strncmp(walk->done, mount->point, length) &&
            (walk->done[length] == '/' || !walk->done[length]) &&
            (!best || strlen(mount->point) >= strlen(best->point)))
            best = mount;
    }
    return best;
}

static void go_up(struct walk *walk)
{
    char *slash = strrchr(walk->done, '/');

    if (slash)
        *slash = '\0';
}

/* Returns false if the path leads nowhere. */
static bool follow_link(struct walk *walk)
{
    const struct mount_entry *mount = mount_of(walk);
    char path[2 * PATH_MAX], target[PATH_MAX];

    if (mount && mount->remote)
        return true;
    snprintf(path, sizeof(path), "%s%s", walk->root, walk->done);
    ssize_t length = readlink(path, target, sizeof(target) - 1);

    if (length < 0)
        return errno == EINVAL;
    length = snprintf(path, sizeof(path), "%.*s/%s", (int)length, target, walk->rest);
    if (length >= PATH_MAX || ++walk->links > MAX_LINKS)
        return false;
    memcpy(walk->rest, path, length + 1);
    go_up(walk);
    if (*walk->rest == '/')
        *walk->done = '\0';
    return true;
}

/* Takes the next name. Returns false if the path leads nowhere. */
static bool step(struct walk *walk)
{
    size_t length = strcspn(walk->rest, "/"), used = strlen(walk->done);
    bool dots = length <= 2 && strspn(walk->rest, ".") == length;
    const char *next = walk->rest + length + (walk->rest[length] == '/');

    if (used + length + 2 > sizeof(walk->done))
        return false;
    if (!dots)
        snprintf(walk->done + used, sizeof(walk->done) - used, "/%.*s", (int)length, walk->rest);
    else if (length == 2)
        go_up(walk);
    memmove(walk->rest, next, strlen(next) + 1);
    return dots || follow_link(walk);
}

/* The process whose root the path starts from, with the rest of it in *path; or 0. */
static pid_t other_root(const char **path)
{
    char *end = NULL;
    long pid =
        strncmp(*path, "/proc/", strlen("/proc/")) ? 0 : strtol(*path + strlen("/proc/"), &end, 10);

    if (pid <= 0 || strncmp(end, "/root/", strlen("/root/")) != 0)
        return 0;
    *path = end + strlen("/root");
    return (pid_t)pid;
}

static bool begin(struct walk *walk, const char *path)
{
    pid_t pid = other_root(&path);

    if (!*path || strlen(path) >= sizeof(walk->rest) ||
        (*path != '/' && !getcwd(walk->done, sizeof(walk->done))))
        return false;
    memcpy(walk->rest, path, strlen(path) + 1);
    if (!strcmp(walk->done, "/"))
        *walk->done = '\0';
    if (pid) {
        snprintf(walk->root, sizeof(walk->root), "/proc/%d/root", pid);
        mounts__read_of(&walk->mounts, pid);
    } else {
        mounts__read(&walk->mounts);
    }
    return true;
}

u32 remote_mounts__resolve(const char *path, char point[PATH_MAX])
{
    struct walk walk = {0};
    bool found = begin(&walk, path);

    while (found && *walk.rest)
        found = step(&walk);
    const struct mount_entry *mount = found ? mount_of(&walk) : NULL;
    /* On a remote root, a mistyped name of a disk would pass for a file. */
    bool named =
        mount && (strchr(path, '/') || *path == '.' || !strcmp(basename(mount->point), path));
    u32 device = named && mount->remote ? mount->device : 0;

    if (device)
        snprintf(point, PATH_MAX, "%s", mount->point);
    mounts__free(&walk.mounts);
    return device;
}
