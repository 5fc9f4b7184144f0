#include "stacks/target_root.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/idmap.h"

/* A hash of the inode that a link in /proc/PID leads to, or 0. */
static u64 inode_behind(u32 pid, const char *link)
{
    struct stat status;
    char path[48];

    snprintf(path, sizeof(path), "/proc/%u/%s", pid, link);
    return stat(path, &status) ? 0 : hash_add(hash_add(0, status.st_dev), status.st_ino);
}

static u64 identity_of(u32 pid)
{
    u64 directory = inode_behind(pid, "root");
    u64 mounts = directory ? inode_behind(pid, "ns/mnt") : 0;

    return mounts ? hash_add(directory, mounts) : 0;
}

void target_root__init(struct target_root *root, u32 pid, u32 parent)
{
    u32 seen = pid, self = getpid();
    u64 identity = identity_of(seen);

    if (!identity)
        identity = identity_of(seen = parent);
    if (identity == identity_of(self))
        identity = 0;
    *root = (struct target_root){
        identity, !identity || inode_behind(seen, "root") == inode_behind(self, "root"), pid,
        parent};
}

void target_root__processes(const struct target_root *root, u32 pids[ROOT_PROCESSES])
{
    u32 recent = root->recent_pid;

    pids[0] = root->first_pid;
    pids[1] = recent == root->first_pid ? 0 : recent;
    pids[2] = root->parent;
}

static int open_directory(const char *path)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

int target_root__open(const struct target_root *root, bool exact)
{
    u32 pids[ROOT_PROCESSES];
    char path[32];

    target_root__processes(root, pids);
    for (size_t i = 0; root->identity && i < ROOT_PROCESSES; i++) {
        snprintf(path, sizeof(path), "/proc/%u/root", pids[i]);
        int fd = identity_of(pids[i]) == root->identity ? open_directory(path) : -ENOENT;

        if (fd != -ENOENT)
            return fd;
    }
    return !root->identity || (root->is_own_directory && !exact) ? open_directory("/") : -ENOENT;
}

int target_root__open_file(const struct target_root *root, const char *path, int flags,
                           struct stat *status)
{
    int root_fd = target_root__open(root, true);

    if (root_fd < 0)
        return root_fd;
    int fd = open_regular_file(root_fd, path, flags, status);

    close(root_fd);
    return fd;
}

int open_regular_file(int root_fd, const char *path, int flags, struct stat *status)
{
    int place = openat(root_fd, root_fd == AT_FDCWD ? path : path + strspn(path, "/"),
                       O_PATH | O_CLOEXEC | flags);
    int fd = -ENOENT;
    char link[32];

    if (place < 0)
        return -errno;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
    if (!fstat(place, status) && S_ISREG(status->st_mode) &&
        (fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        fd = -errno;
    close(place);
    return fd;
}
