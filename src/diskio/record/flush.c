#include "diskio/record/flush.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/device.h"
#include "platform/mounts.h"
#include "result/records/core.h"

#define MAX_NOTES 100000
/* Beyond this many files, one sync of the file systems is far quicker than a commit for each. */
#define MAX_SINGLE_SYNCS 1000

struct flush {
    struct idmap files;          /* struct file_record by id, with paths from malloc */
    struct idmap file_of_origin; /* for writeback origins */
    VEC(struct file_record) dirty;
    bool incomplete; /* some dirty data has no known file */
    pthread_t thread;
    bool running, done;
    char failure[PATH_MAX]; /* the first, if any */
};

struct flush *flush__new(void)
{
    struct flush *flush = calloc(1, sizeof(*flush));

    if (flush) {
        flush->files = IDMAP(struct file_record);
        flush->file_of_origin = IDMAP(u64);
    }
    return flush;
}

void flush__free(struct flush *flush)
{
    struct file_record *file;

    if (!flush || flush__busy(flush))
        return;
    if (flush->running)
        pthread_join(flush->thread, NULL);
    idmap_each(file, &flush->files)
        free((void *)file->path);
    idmap__free(&flush->files);
    idmap__free(&flush->file_of_origin);
    vec_free(&flush->dirty);
    free(flush);
}

void flush__note_file(void *context, const struct file_record *file)
{
    struct flush *flush = context;
    struct file_record *copy =
        flush->files.count < MAX_NOTES ? idmap__put(&flush->files, file->id) : NULL;

    if (copy && !copy->id) {
        *copy = *file;
        copy->path = strdup(file->path);
    }
}

void flush__note_origin(struct flush *flush, const struct origin_record *origin)
{
    if (origin->cause != CAUSE_WRITEBACK || flush->file_of_origin.count >= MAX_NOTES)
        return;
    u64 *file = idmap__put(&flush->file_of_origin, origin->id);

    if (file)
        *file = origin->file;
}

/* btrfs and overlayfs make up the device that stat shows. */
static bool is_same(const struct file_record *file, const struct stat *status)
{
    u32 device = device__of(status->st_dev);

    return status->st_ino == file->inode &&
           (device == file->device || !device__major(device | file->device));
}

/* The path may lead elsewhere by now, so nothing is opened for real before it is checked. */
static int open_same(const struct file_record *file)
{
    int handle = open(file->path, O_PATH | O_CLOEXEC | O_NOFOLLOW), fd = -1;
    struct stat status;
    char path[64];

    if (handle < 0)
        return -1;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
    if (!fstat(handle, &status) && is_same(file, &status) &&
        (S_ISREG(status.st_mode) || (S_ISBLK(status.st_mode) && file->flags & FILE_BLOCK_DEVICE)))
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(handle);
    return fd;
}

static int sync_and_close(struct flush *flush, int fd, int (*sync_call)(int), const char *path)
{
    if (fd < 0)
        return -ENOENT;
    if (sync_call(fd) && !flush->failure[0])
        snprintf(flush->failure, sizeof(flush->failure), "cannot write out %s: %s", path,
                 strerror(errno));
    close(fd);
    return 0;
}

/* For a file that was renamed, or that platio cannot reach: its whole file system. */
static int sync_volume(struct flush *flush, u32 device)
{
    struct mounts mounts = {0};
    int err = -ENOENT;

    mounts__read(&mounts);
    vec_each(mount, &mounts.list) {
        if (err && mount->device == device)
            err = sync_and_close(flush, open(mount->point, O_DIRECTORY | O_CLOEXEC), syncfs,
                                 mount->point);
    }
    mounts__free(&mounts);
    return err;
}

static int by_inode(const void *a, const void *b)
{
    const struct file_record *x = a, *y = b;

    return x->device != y->device ? COMPARE(x->device, y->device) : COMPARE(x->inode, y->inode);
}

static void *write_out(void *argument)
{
    struct flush *flush = argument;
    const struct file_record *last = NULL;
    u32 synced_device = 0;

    vec_sort(&flush->dirty, by_inode);
    vec_each(file, &flush->dirty) {
        if (file->device == synced_device || (last && !by_inode(last, file)))
            continue;
        last = file;
        bool singly = flush->dirty.count <= MAX_SINGLE_SYNCS || file->flags & FILE_BLOCK_DEVICE;

        if (singly && !sync_and_close(flush, open_same(file), fsync, file->path))
            continue;
        flush->incomplete |= sync_volume(flush, file->device) != 0;
        synced_device = file->device;
    }
    if (flush->incomplete)
        sync();
    __atomic_store_n(&flush->done, true, __ATOMIC_RELEASE);
    return NULL;
}

void flush__begin(struct flush *flush, const struct idmap *dirty, bool incomplete)
{
    const u64 *bytes;

    flush->incomplete = incomplete;
    idmap_each(bytes, dirty) {
        const u64 *id = idmap__find(&flush->file_of_origin, idmap__key(bytes));
        const struct file_record *file = id ? idmap__find(&flush->files, *id) : NULL;

        flush->incomplete |= !file || !file->path || vec_push(&flush->dirty, *file);
    }
    flush->running = !pthread_create(&flush->thread, NULL, write_out, flush);
    if (!flush->running)
        write_out(flush);
}

bool flush__busy(const struct flush *flush)
{
    return flush->running && !__atomic_load_n(&flush->done, __ATOMIC_ACQUIRE);
}

void flush__report(const struct flush *flush, struct writer *writer)
{
    if (flush__busy(flush))
        record__note(writer, NOTE_WARNING, "flush", "recording ended before all was written out");
    else if (flush->failure[0])
        record__note(writer, NOTE_WARNING, "flush", "%s", flush->failure);
}
