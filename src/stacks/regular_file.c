#include "stacks/regular_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "base/idmap.h"
#include "platform/file_worker.h"
#include "platform/remote_mounts.h"

#define MAX_COPY_BYTES (1 << 30)

struct file_job {
    char path[PATH_MAX];
    int flags;
    struct stat status;
};

static int open_here(int root_fd, const char *path, int flags, struct stat *status)
{
    int place = openat(root_fd, root_fd == AT_FDCWD ? path : path + strspn(path, "/"),
                       O_PATH | O_CLOEXEC | flags);

    return place < 0 ? -errno : file__reopen_regular(place, status);
}

int open_regular_file_in_place(const char *path, struct stat *status)
{
    return open_here(AT_FDCWD, path, 0, status);
}

int copy_file_part(int fd, u64 offset, u64 size)
{
    int copy = size > MAX_COPY_BYTES ? -1 : memfd_create("platio-symbols", MFD_CLOEXEC);
    int err = size > MAX_COPY_BYTES ? -EFBIG : copy < 0 ? -errno : 0;
    off_t at = (off_t)offset;

    if (!err && lseek(copy, at, SEEK_SET) < 0)
        err = -errno;
    for (ssize_t moved = 1; !err && moved && (u64)at < offset + size;) {
        if ((moved = sendfile(copy, fd, &at, offset + size - at)) < 0)
            err = -errno;
    }
    close(fd);
    if (!err)
        lseek(copy, 0, SEEK_SET);
    else if (copy >= 0)
        close(copy);
    return err ?: copy;
}

static int fetch(int root_fd, void *data)
{
    struct file_job *file = data;
    int fd = open_here(root_fd < 0 ? AT_FDCWD : root_fd, file->path, file->flags, &file->status);

    return fd < 0 ? fd : copy_file_part(fd, 0, file->status.st_size);
}

static int look_up(UNUSED int root_fd, void *data)
{
    struct file_job *file = data;

    return stat(file->path, &file->status) ? -errno : 0;
}

/* The worker has another working directory. */
static int ask_worker(u32 mount, file_work work, const struct open_root *root, const char *path,
                      int flags, struct stat *status)
{
    struct file_job file = {.flags = flags};
    char folder[PATH_MAX] = "";

    if (!root && *path != '/' && !getcwd(folder, sizeof(folder)))
        return -errno;
    if (snprintf(file.path, sizeof(file.path), "%s/%s", folder, path) >= (int)sizeof(file.path))
        return -ENAMETOOLONG;
    int fd = file_worker__run(mount, work, root ? root->fd : -1, &file, sizeof(file));

    *status = file.status;
    return fd;
}

int open_regular_file(const struct open_root *root, const char *path, int flags,
                      struct stat *status)
{
    int root_fd = root ? root->fd : AT_FDCWD;
    u32 mount = remote_mounts__on_the_way(root_fd, root ? (pid_t)root->pid : 0, path);

    return mount ? ask_worker(mount, fetch, root, path, flags, status)
                 : open_here(root_fd, path, flags, status);
}

int stat_file(const char *path, struct stat *status)
{
    u32 mount = remote_mounts__on_the_way(AT_FDCWD, 0, path);

    if (mount)
        return ask_worker(mount, look_up, NULL, path, 0, status);
    return stat(path, status) ? -errno : 0;
}

u64 inode_identity(const char *path)
{
    struct statx status;

    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status))
        return 0;
    return hash_add(hash_add(status.stx_dev_major, status.stx_dev_minor), status.stx_ino);
}
