/*
 * mirrorfs FOLDER MOUNT-POINT [FEATURE...] shows a folder through FUSE, until it is unmounted.
 *
 *   log        libfuse prints each request on stderr
 *   checked    the kernel checks permissions
 *   writeback  the kernel caches writes
 *   direct     the kernel caches no data
 *   slow=MS    each read, listing and mkdir of a path with "slow" in it takes that long
 *   latency=US each request that names or changes a file, or moves data, takes that long
 *   close=MS   each close takes that long
 *   cached     the kernel caches names and attributes, which it otherwise does not
 *
 * While the folder has a file `hold`, requests for attributes are read but not answered.
 */
#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int folder;
static bool writeback, direct, cached;
static long slow_ms, close_ms, latency_us;

static const char *relative(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static int answer(long result)
{
    int reply = result < 0 ? -errno : (int)result;

    if (latency_us)
        usleep(latency_us);
    return reply;
}

static void dawdle(const char *path)
{
    if (slow_ms && strstr(path, "slow"))
        usleep(slow_ms * 1000);
}

static void *start(struct fuse_conn_info *connection, struct fuse_config *config)
{
    connection->want |= writeback ? FUSE_CAP_WRITEBACK_CACHE : 0;
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS);
    config->entry_timeout = config->attr_timeout = config->negative_timeout = cached ? 60 : 0;
    config->direct_io = direct;
    config->hard_remove = true;
    return NULL;
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
    while (!faccessat(folder, "hold", F_OK, 0))
        usleep(10000);
    return answer(file ? fstat((int)file->fh, status)
                       : fstatat(folder, relative(path), status, AT_SYMLINK_NOFOLLOW));
}

static int list(const char *path, void *buffer, fuse_fill_dir_t fill, off_t offset,
                struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    int fd = openat(folder, relative(path), O_RDONLY | O_DIRECTORY);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);

    (void)offset, (void)file, (void)flags;
    if (!entries)
        return -errno;
    dawdle(path);
    for (const struct dirent *entry; (entry = readdir(entries));)
        fill(buffer, entry->d_name, NULL, 0, 0);
    return answer(closedir(entries));
}

/* With the writeback cache, the kernel reads files that were opened only for writing. */
static int create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int flags = file->flags & (O_CREAT | O_EXCL | O_TRUNC);
    int fd = openat(folder, relative(path), flags | O_RDWR, mode);

    file->fh = fd;
    return answer(fd < 0 ? fd : 0);
}

static int open_file(const char *path, struct fuse_file_info *file)
{
    return create(path, 0, file);
}

static int read_file(const char *path, char *data, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    dawdle(path ? path : "");
    return answer(pread((int)file->fh, data, size, offset));
}

static int write_file(const char *path, const char *data, size_t size, off_t offset,
                      struct fuse_file_info *file)
{
    (void)path;
    return answer(pwrite((int)file->fh, data, size, offset));
}

/* It is never slow, but it has to exist, or the kernel would stop asking. */
static int flush(const char *path, struct fuse_file_info *file)
{
    (void)path, (void)file;
    if (close_ms)
        usleep(close_ms * 1000);
    return 0;
}

static int sync_file(const char *path, int only_data, struct fuse_file_info *file)
{
    (void)only_data;
    return answer(flush(path, file));
}

static int release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return answer(close((int)file->fh));
}

static int make_folder(const char *path, mode_t mode)
{
    dawdle(path);
    return answer(mkdirat(folder, relative(path), mode));
}

static int remove_file(const char *path)
{
    return answer(unlinkat(folder, relative(path), 0));
}

static int remove_folder(const char *path)
{
    return answer(unlinkat(folder, relative(path), AT_REMOVEDIR));
}

static int set_size(const char *path, off_t size, struct fuse_file_info *file)
{
    (void)path;
    return file ? answer(ftruncate((int)file->fh, size)) : -ENOSYS;
}

static int set_times(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
    (void)file;
    return answer(utimensat(folder, relative(path), times, 0));
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .init = start,
        .getattr = get_attributes,
        .readdir = list,
        .create = create,
        .open = open_file,
        .read = read_file,
        .write = write_file,
        .flush = flush,
        .fsync = sync_file,
        .release = release,
        .mkdir = make_folder,
        .unlink = remove_file,
        .rmdir = remove_folder,
        .truncate = set_size,
        .utimens = set_times,
    };
    bool log = false, checked = false;

    if (argc < 3 || (folder = open(argv[1], O_PATH | O_DIRECTORY)) < 0) {
        fputs("usage: mirrorfs FOLDER MOUNT-POINT [FEATURE...]\n", stderr);
        return 2;
    }
    for (int i = 3; i < argc; i++) {
        log |= !strcmp(argv[i], "log");
        checked |= !strcmp(argv[i], "checked");
        writeback |= !strcmp(argv[i], "writeback");
        direct |= !strcmp(argv[i], "direct");
        cached |= !strcmp(argv[i], "cached");
        if (!strncmp(argv[i], "latency=", strlen("latency=")))
            latency_us = strtol(argv[i] + strlen("latency="), NULL, 10);
        if (!strncmp(argv[i], "slow=", strlen("slow=")))
            slow_ms = strtol(argv[i] + strlen("slow="), NULL, 10);
        if (!strncmp(argv[i], "close=", strlen("close=")))
            close_ms = strtol(argv[i] + strlen("close="), NULL, 10);
    }
    char *arguments[] = {"mirrorfs", log ? "-d" : "-f", argv[2], "-odefault_permissions"};

    return fuse_main(checked ? 4 : 3, arguments, &operations, NULL);
}
