#include "stacks/target_root.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/idmap.h"

/* A hash of the inode that a link in /proc/PID leads to, or 0. */
static u64 inode_behind(u32 pid, const char *link)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/%u/%s", pid, link);
    return inode_identity(path);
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

struct open_root target_root__open(const struct target_root *root, bool exact)
{
    u32 pids[ROOT_PROCESSES];
    char path[32];

    target_root__processes(root, pids);
    for (size_t i = 0; root->identity && i < ROOT_PROCESSES; i++) {
        snprintf(path, sizeof(path), "/proc/%u/root", pids[i]);
        int fd = identity_of(pids[i]) == root->identity ? open_directory(path) : -ENOENT;

        if (fd != -ENOENT)
            return (struct open_root){fd, pids[i]};
    }
    bool own = !root->identity || (root->is_own_directory && !exact);

    return (struct open_root){own ? open_directory("/") : -ENOENT};
}

int target_root__open_file(const struct target_root *root, const char *path, int flags,
                           struct stat *status)
{
    struct open_root opened = target_root__open(root, true);

    if (opened.fd < 0)
        return opened.fd;
    int fd = open_regular_file(&opened, path, flags, status);

    close(opened.fd);
    return fd;
}
