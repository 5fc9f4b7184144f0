#include "collect/service/marker.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

int marker__create(int dir_fd, const char *marker, const char *text)
{
    int fd = openat(dir_fd, marker, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int err = fd < 0 ? -errno : file__write_all(fd, text, strlen(text));
    struct stat folder;

    if (!err && !geteuid() &&
        (fstat(dir_fd, &folder) || (folder.st_uid && fchown(fd, folder.st_uid, folder.st_gid))))
        err = -errno;
    if (err && fd >= 0) {
        close(fd);
        unlinkat(dir_fd, marker, 0);
    }
    return err ? fail(err, "%s", strerror(-err)) : fd;
}

int marker__read(int dir_fd, const char *marker, uid_t uid, char *text, size_t size)
{
    struct stat status;

    if (fstatat(dir_fd, marker, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
        !path__trusts(status.st_uid, uid))
        return -1;
    /* NFS locks a file only for those who could write it. */
    int fd = openat(dir_fd, marker, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

    text[MAX(length, 0)] = '\0';
    return fd;
}

int marker__open_folder(int parent_fd, const char *name)
{
    return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int is_platios(const struct dirent *entry)
{
    static const char *const patterns[] = {"[0-9][0-9][0-9][0-9][0-9]+([0-9]).plt", "requests.idx",
                                           "platio-*.tmp", "control", UNSAVED_FILE};

    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
        if (!fnmatch(patterns[i], entry->d_name, FNM_EXTMATCH))
            return true;
    }
    return false;
}

int marker__remove_result(int parent_fd, const char *name, int dir_fd, const char *marker)
{
    struct dirent **entries;
    int count = scandirat(dir_fd, ".", &entries, is_platios, NULL), err = count < 0 ? -errno : 0;

    for (int i = 0; i < count; i++) {
        if (unlinkat(dir_fd, entries[i]->d_name, 0) && errno != EISDIR)
            err = -errno;
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    if (!err) {
        unlinkat(dir_fd, marker, 0);
        err = unlinkat(parent_fd, name, AT_REMOVEDIR) ? -errno : 0;
    }
    return err ? fail(err, "cannot remove %s: %s", name, strerror(-err)) : 0;
}

int marker__rename(int parent_fd, const char *from, const char *to)
{
    if (!renameat2(parent_fd, from, parent_fd, to, RENAME_NOREPLACE))
        return 0;
    /* NFS has no such flag. A folder can replace only an empty folder. */
    if (errno == EINVAL && !renameat(parent_fd, from, parent_fd, to))
        return 0;
    return errno == ENOTEMPTY ? -EEXIST : -errno;
}
