#include "platform/remote_mounts.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/device.h"
#include "base/file.h"
#include "platform/overlay.h"

#define MAX_LINKS 40
#define BACKING_FILE "/sys/dev/block/%u:%u/%sloop/backing_file"

struct walk {
    struct mounts mounts;
    int root_fd;
    char root[32];       /* the way from there to the root: "", "." or one through /proc */
    char done[PATH_MAX]; /* without links; "" for the root */
    char rest[PATH_MAX];
    int links;
    u32 harmless; /* a remote mount that may be asked, or 0 */
};

/* Of several mounts at one point, the last hides the others. */
static const struct mount_entry *mount_of(const struct mounts *mounts, const char *path)
{
    const struct mount_entry *best = NULL;

    vec_each(mount, &mounts->list) {
        size_t length = strcmp(mount->point, "/") != 0 ? strlen(mount->point) : 0;

        if (!strncmp(path, mount->point, length) && (path[length] == '/' || !path[length]) &&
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
    const struct mount_entry *mount = mount_of(&walk->mounts, walk->done);
    char path[2 * PATH_MAX], target[PATH_MAX];

    if (mount && mount->remote && mount->device != walk->harmless)
        return true;
    snprintf(path, sizeof(path), "%s%s", walk->root, walk->done);
    ssize_t length = readlinkat(walk->root_fd, path, target, sizeof(target) - 1);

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

static bool begin(struct walk *walk, int root_fd, pid_t pid, const char *path)
{
    walk->root_fd = root_fd;
    if (root_fd != AT_FDCWD)
        *walk->root = '.';
    else if ((pid = other_root(&path)))
        snprintf(walk->root, sizeof(walk->root), "/proc/%d/root", pid);
    if (!*path || strlen(path) >= sizeof(walk->rest) ||
        (*path != '/' && !*walk->root && !getcwd(walk->done, sizeof(walk->done))))
        return false;
    memcpy(walk->rest, path, strlen(path) + 1);
    if (!strcmp(walk->done, "/"))
        *walk->done = '\0';
    if (pid)
        mounts__read_of(&walk->mounts, pid);
    else
        mounts__read(&walk->mounts);
    return true;
}

u32 remote_mounts__resolve(const char *path, char point[PATH_MAX])
{
    struct walk walk = {0};
    bool found = begin(&walk, AT_FDCWD, 0, path);

    while (found && *walk.rest)
        found = step(&walk);
    const struct mount_entry *mount = found ? mount_of(&walk.mounts, walk.done) : NULL;
    /* On a remote root, a mistyped name of a disk would pass for a file. */
    bool named =
        mount && (strchr(path, '/') || *path == '.' || !strcmp(basename(mount->point), path));
    u32 device = named && mount->remote ? mount->device : 0;

    if (device)
        snprintf(point, PATH_MAX, "%s", mount->point);
    mounts__free(&walk.mounts);
    return device;
}

/* A disk's entry is its device number. Those of remote file systems begin with 0, or a word. */
u64 remote_mounts__hash(void)
{
    DIR *folder = opendir("/sys/class/bdi");
    u64 hash = 0;

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;

        if (!strchr(".123456789", *name) && strncmp(name, "btrfs", strlen("btrfs")) != 0 &&
            strncmp(name, "mtd", strlen("mtd")) != 0)
            hash += hash_add(hash_bytes(name, strlen(name)), entry->d_ino);
    }
    if (folder)
        closedir(folder);
    return hash;
}

static u32 own_root(void)
{
    struct statx root;

    return statx(AT_FDCWD, "/", AT_STATX_DONT_SYNC, 0, &root)
               ? 0
               : device__of(makedev(root.stx_dev_major, root.stx_dev_minor));
}

/* The kernel stops such a walk before it enters another mount. */
static bool stays_on_own_root(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_XDEV};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));

    if (fd < 0)
        return errno == ENOENT;
    close(fd);
    return true;
}

/* A loop device, or a partition of one. The kernel names its file without asking any server. */
static bool is_loop_over_remote(u32 device)
{
    u32 major = device__major(device), minor = device__minor(device);
    struct mounts mounts = {0};
    char path[PATH_MAX];

    if (!major || (file__read_text(path, sizeof(path), BACKING_FILE, major, minor, "") &&
                   file__read_text(path, sizeof(path), BACKING_FILE, major, minor, "../")))
        return false;
    mounts__read(&mounts);
    const struct mount_entry *mount = mount_of(&mounts, path);
    bool remote = mount && mount->remote && mount->device != own_root();

    mounts__free(&mounts);
    return remote;
}

static bool has_server(const struct mount_entry *mount)
{
    return mount->remote || is_loop_over_remote(mount->device);
}

struct layer_search {
    const struct mounts *beside; /* the overlay's own namespace */
    struct walk walk;            /* in platio's */
    bool any_found;
};

/* Returns 1 for a layer that may be remote: also one that is another overlay, or out of sight. */
static int check_layer(void *context, const char *path)
{
    struct layer_search *search = context;
    struct walk *walk = &search->walk;
    const struct mount_entry *mount = mount_of(search->beside, path);

    if (*path != '/')
        return 0;
    if (mount && mount->device != walk->harmless && has_server(mount))
        return 1;
    *walk->done = '\0';
    walk->links = 0;
    snprintf(walk->rest, sizeof(walk->rest), "%s", path);
    while (*walk->rest) {
        if (!step(walk))
            return 1;
        mount = mount_of(&walk->mounts, walk->done);
        if (mount && mount->device != walk->harmless &&
            (has_server(mount) || overlay__is_one(mount)))
            return 1;
    }
    search->any_found = true;
    return 0;
}

static bool needs_server(const struct mounts *mounts, const struct mount_entry *mount)
{
    if (!overlay__is_one(mount))
        return has_server(mount);
    struct layer_search search = {mounts, {.root_fd = AT_FDCWD, .harmless = own_root()}};

    mounts__read(&search.walk.mounts);
    bool needs = overlay__each_layer_as_given(mount, check_layer, &search) || !search.any_found;

    mounts__free(&search.walk.mounts);
    return needs;
}

u32 remote_mounts__on_the_way(int root_fd, pid_t pid, const char *path)
{
    if ((!pid && *path == '/' && stays_on_own_root(path)) || !remote_mounts__hash())
        return 0;
    struct walk walk = {.harmless = own_root()};
    const struct mount_entry *last = NULL;
    u32 device = 0;

    for (bool found = begin(&walk, root_fd, pid, path); found && !device;) {
        const struct mount_entry *mount = mount_of(&walk.mounts, walk.done);

        if (mount && mount != last && mount->device != walk.harmless &&
            needs_server(&walk.mounts, mount))
            device = mount->device;
        else
            found = *walk.rest && step(&walk);
        last = mount;
    }
    mounts__free(&walk.mounts);
    return device;
}

bool remote_mounts__may_hang(u32 device, const pid_t *pids, size_t count)
{
    const struct mount_entry *found = NULL;
    struct mounts mounts = {0};

    if (device == own_root() || !remote_mounts__hash())
        return false;
    if (device__major(device))
        return is_loop_over_remote(device);
    for (size_t i = 0; !found && i <= count; i++) {
        if (i == count)
            mounts__read(&mounts);
        else if (pids[i])
            mounts__read_of(&mounts, pids[i]);
        vec_each(mount, &mounts.list)
            found = mount->device == device ? mount : found;
    }
    /* A hung mount is often detached, and is then in no table. */
    char entry[48];

    snprintf(entry, sizeof(entry), "/sys/class/bdi/0:%u", device);
    bool remote = found ? needs_server(&mounts, found) : !access(entry, F_OK);

    mounts__free(&mounts);
    return remote;
}
