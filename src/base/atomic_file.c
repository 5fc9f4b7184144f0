#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

int atomic_file__create(struct atomic_file *file, int dir_fd, mode_t mode)
{
    /* A pid alone recurs: in other containers, and in what a killed process left behind. */
    snprintf(file->temporary, sizeof(file->temporary), "platio-%d-%x.tmp", getpid(),
             (u32)clock__now());
    file->dir_fd = dir_fd;
    file->fd = openat(dir_fd, file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return file->fd < 0 ? -errno : 0;
}

static int give_name(const struct atomic_file *file, const char *name, enum atomic_mode mode)
{
    int dir_fd = file->dir_fd;

    if (!renameat2(dir_fd, file->temporary, dir_fd, name,
                   mode == ATOMIC_NEW ? RENAME_NOREPLACE : 0))
        return 0;
    /* NFS has no RENAME_NOREPLACE. */
    if (mode != ATOMIC_NEW || errno != EINVAL || linkat(dir_fd, file->temporary, dir_fd, name, 0))
        return -errno;
    unlinkat(dir_fd, file->temporary, 0);
    return 0;
}

int atomic_file__finish(struct atomic_file *file, const char *name, enum atomic_mode mode, int err)
{
    if (close(file->fd) && !err)
        err = -errno;
    file->fd = -1;
    err = err ? err : give_name(file, name, mode);
    if (err)
        unlinkat(file->dir_fd, file->temporary, 0);
    return err;
}
