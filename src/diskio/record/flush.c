#include "diskio/record/flush.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/device.h"
#include "platform/file_worker.h"
#include "platform/mounts.h"
#include "platform/remote_mounts.h"
#include "result/records/core.h"

#define MAX_NOTES 100000
/* Beyond this many files, one sync of the file systems is far quicker than a commit for each. */
#define MAX_SINGLE_SYNCS 1000

/* A file to write out. Its path is NULL if that is not known. */
struct dirty_file {
    struct file_record seen; /* as its writer saw it, perhaps through overlayfs */
    u32 device;              /* where it really lies */
    struct cache_ref cache;
};

struct flush {
    struct idmap files; /* struct file_record by id, with paths from malloc */
    VEC(struct dirty_file) dirty;
    int counter;     /* for dirty_data__most_pages */
    bool everything; /* some dirty data lies on no file system that platio can reach */
    pthread_t thread;
    bool running, done;
    char failure[PATH_MAX]; /* the first, if any */
};

struct flush *flush__new(void)
{
    struct flush *flush = calloc(1, sizeof(*flush));

    if (flush)
        flush->files = IDMAP(struct file_record);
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

struct sync_job {
    enum {
        SYNC_FILE,
        SYNC_VOLUME,
        SYNC_EVERYTHING
    } scope;
    struct file_record seen;
    char path[PATH_MAX];
    int error; /* of the sync itself */
};

/* Fails only if there is nothing to sync at the path. */
static int run_sync(UNUSED int lent, void *data)
{
    struct sync_job *job = data;

    if (job->scope == SYNC_EVERYTHING) {
        sync();
        return 0;
    }
    job->seen.path = job->path;
    int fd =
        job->scope == SYNC_FILE ? open_same(&job->seen) : open(job->path, O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return -ENOENT;
    job->error = (job->scope == SYNC_FILE ? fsync : syncfs)(fd) ? -errno : 0;
    close(fd);
    return 0;
}

/* The remote mount that it may wait for, or 0. */
static u32 mount_at_risk(const struct sync_job *job, u32 device)
{
    if (job->scope == SYNC_EVERYTHING)
        return remote_mounts__hash() ? UNKNOWN_MOUNT : 0;
    return remote_mounts__may_hang(device, NULL, 0)
               ? device
               : remote_mounts__on_the_way(AT_FDCWD, 0, job->path);
}

static int sync_path(struct flush *flush, struct sync_job job, u32 device, const char *path)
{
    snprintf(job.path, sizeof(job.path), "%s", path);
    u32 mount = mount_at_risk(&job, device);
    int err = mount ? file_worker__sync(mount, run_sync, &job, sizeof(job)) : run_sync(-1, &job);

    if (err == -ENOENT)
        return err;
    if ((err = err ?: job.error) && !flush->failure[0])
        snprintf(flush->failure, sizeof(flush->failure), "cannot write out %s: %s", path,
                 err == SERVER_SILENCE ? "a server did not answer in time" : strerror(-err));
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
            err = sync_path(flush, (struct sync_job){SYNC_VOLUME}, device, mount->point);
    }
    mounts__free(&mounts);
    return err;
}

static bool is_clean(const struct flush *flush, const struct dirty_file *file)
{
    return !dirty_data__most_pages(flush->counter, &file->cache);
}

/*
 * Subvolumes, containers and overlays repeat paths and inode numbers on devices that are made up.
 * There only the kernel can say whether the right file was synced.
 */
static bool sync_file(struct flush *flush, const struct dirty_file *file)
{
    const struct file_record *seen = &file->seen;

    return seen->path &&
           !sync_path(flush, (struct sync_job){SYNC_FILE, *seen}, file->device, seen->path) &&
           (device__major(seen->device) || seen->flags & FILE_BLOCK_DEVICE ||
            is_clean(flush, file));
}

static int by_device(const void *a, const void *b)
{
    const struct dirty_file *x = a, *y = b;

    if (x->device != y->device)
        return COMPARE(x->device, y->device);
    return x->seen.inode != y->seen.inode ? COMPARE(x->seen.inode, y->seen.inode)
                                          : COMPARE(x->cache.mapping, y->cache.mapping);
}

/* A file has as many entries as it has dirtiers. */
static void drop_repeats(struct flush *flush)
{
    size_t kept = 0;

    vec_sort(&flush->dirty, by_device);
    vec_each(file, &flush->dirty) {
        if (!kept || by_device(&flush->dirty.items[kept - 1], file))
            flush->dirty.items[kept++] = *file;
    }
    flush->dirty.count = kept;
}

static void *write_out(void *argument)
{
    struct flush *flush = argument;
    u32 synced_device = 0;

    drop_repeats(flush);
    vec_each(file, &flush->dirty) {
        bool singly =
            flush->dirty.count <= MAX_SINGLE_SYNCS || file->seen.flags & FILE_BLOCK_DEVICE;

        if (file->device == synced_device || (singly && sync_file(flush, file)))
            continue;
        if (!sync_volume(flush, file->device))
            synced_device = file->device;
        else if (!is_clean(flush, file) && (singly || !sync_file(flush, file)))
            flush->everything = true;
    }
    if (flush->everything)
        sync_path(flush, (struct sync_job){SYNC_EVERYTHING}, 0, "every file system");
    __atomic_store_n(&flush->done, true, __ATOMIC_RELEASE);
    return NULL;
}

/* For data whose file is not known: each file system that a target wrote to. */
static int add_devices(struct flush *flush, const struct idmap *devices)
{
    const bool *device;
    int err = 0;

    idmap_each(device, devices)
        err =
            err ? err : vec_push(&flush->dirty, (struct dirty_file){.device = idmap__key(device)});
    return err;
}

void flush__begin(struct flush *flush, struct dirty_data *data, struct diskio_bpf *bpf)
{
    dirty_list list = {0};
    bool unplaced = false;
    int err = dirty_data__list(data, bpf, &list);

    vec_each(dirty, &list) {
        const struct file_record *seen = idmap__find(&flush->files, dirty->file);
        struct dirty_file file = {seen ? *seen : (struct file_record){0}, dirty->device,
                                  dirty->cache};

        unplaced |= !dirty->device;
        if (!err && dirty->device)
            err = vec_push(&flush->dirty, file);
    }
    vec_free(&list);
    if (err || unplaced)
        err = add_devices(flush, &data->devices) ?: err;
    if (err)
        snprintf(flush->failure, sizeof(flush->failure), "cannot list all that is dirty: %s",
                 strerror(-err));
    flush->everything = unplaced && !data->devices.count;
    flush->counter = dirty_data__counter(bpf);
    dirty_data__close_gaps(data, bpf);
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
