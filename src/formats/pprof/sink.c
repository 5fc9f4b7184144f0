/* --pprof: a profile for each interval, in a folder that stays within a budget. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/disk_budget.h"
#include "base/file.h"
#include "formats/formats.h"
#include "query/interval.h"
#include "result/directory.h"

/* A name is "platio-HOST-20261231T052100.123Z.pb.gz", so that names sort by time. */
#define TIME_PATTERN                                                                               \
    "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T[0-9][0-9][0-9][0-9][0-9][0-9].[0-9][0-9][0-9]Z"
#define SUFFIX ".pb.gz"
#define LEAST_FILE_BYTES 4096

extern const struct exporter pprof_exporter;

struct profile_folder {
    const struct interval_output *output;
    struct user owner;
    struct result_dir dir;
    char prefix[HOST_NAME_MAX + 16];
    u64 used_bytes; /* at most, since others may remove files */
};

/* By name each time, as whatever sends the profiles on may take the folder away. */
static int reopen(struct profile_folder *folder)
{
    result_dir__close(&folder->dir);
    return result_dir__open_or_make(folder->output->path, folder->owner.uid, folder->owner.gid,
                                    &folder->dir);
}

static int open_folder(const struct interval_output *output, struct user owner, void **state)
{
    struct profile_folder *folder = *state = malloc(sizeof(*folder));
    char host[HOST_NAME_MAX + 1];
    struct atomic_file trial;

    if (!folder)
        return fail_memory();
    *folder = (struct profile_folder){output, owner, RESULT_DIR_CLOSED, "", output->budget_bytes};
    result_dir__name_host(host);
    snprintf(folder->prefix, sizeof(folder->prefix), "platio-%s-", host);
    int err = reopen(folder);

    if (err)
        return err;
    err = atomic_file__create(&trial, folder->dir.fd, 0600);
    if (err)
        return fail(err, "cannot write in %s: %s", output->path, strerror(-err));
    atomic_file__finish(&trial, "", ATOMIC_NEW, -ECANCELED);
    return 0;
}

static u64 bytes_on_disk(u64 size)
{
    return (size / LEAST_FILE_BYTES + 1) * LEAST_FILE_BYTES;
}

/* 0 for anything but a profile that this user's platio wrote on this host. */
static u64 own_bytes(const struct profile_folder *folder, const char *name)
{
    size_t length = strlen(folder->prefix);
    struct stat status;

    if (strncmp(name, folder->prefix, length) != 0 ||
        fnmatch(TIME_PATTERN SUFFIX, name + length, 0) ||
        fstatat(folder->dir.fd, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
        return 0;
    return status.st_uid == geteuid() || status.st_uid == folder->owner.uid
               ? bytes_on_disk(status.st_size)
               : 0;
}

static int remove_profile(void *context, const struct budget_item *item)
{
    const struct profile_folder *folder = context;

    return unlinkat(folder->dir.fd, item->name, 0) && errno != ENOENT ? -errno : 1;
}

static int make_room(struct profile_folder *folder, u64 wanted_bytes)
{
    u64 budget_bytes = folder->output->budget_bytes;
    struct disk_budget budget = {disk_budget__low_mark(budget_bytes)};
    struct dirent **entries;

    if (folder->used_bytes + wanted_bytes <= budget_bytes)
        return 0;
    int count = scandirat(folder->dir.fd, ".", &entries, NULL, NULL);

    if (count < 0)
        return -errno;
    /* The profile that is to come is the newest. */
    int err = disk_budget__add(&budget, (struct budget_item){1, "", wanted_bytes});

    while (count--) {
        const char *name = entries[count]->d_name;
        u64 bytes = own_bytes(folder, name);

        if (!err && bytes)
            err = disk_budget__add(&budget, (struct budget_item){0, name, bytes});
        free(entries[count]);
    }
    free(entries);
    err = err ?: disk_budget__enforce(&budget, remove_profile, folder);
    folder->used_bytes = err ? budget_bytes : budget.bytes - wanted_bytes;
    disk_budget__free(&budget);
    return err;
}

static int publish(struct profile_folder *folder, s64 wall_ns, const char *bytes, size_t size)
{
    char name[NAME_MAX + 1], stamp[32];
    struct atomic_file file;
    struct tm parts;

    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){wall_ns / NS_PER_S}, &parts));
    snprintf(name, sizeof(name), "%s%s.%03dZ" SUFFIX, folder->prefix, stamp,
             (int)(wall_ns % NS_PER_S / NS_PER_MS));
    int err = make_room(folder, bytes_on_disk(size));

    err = err ? err : atomic_file__create(&file, folder->dir.fd, 0600);
    if (err)
        return err;
    folder->used_bytes += bytes_on_disk(size);
    err = file__write_all(file.fd, bytes, size);
    if (!err && !geteuid() && folder->owner.uid &&
        fchown(file.fd, folder->owner.uid, folder->owner.gid))
        err = -errno;
    return atomic_file__finish(&file, name, ATOMIC_NEW, err);
}

static int write_profile(void *state, const struct interval *interval)
{
    struct profile_folder *folder = state;
    char *bytes = NULL;
    size_t size = 0;
    struct export_job job = {.query = {interval->session, FILTER_ALL},
                             .metric = "latency",
                             .stream = open_memstream(&bytes, &size),
                             .interval = interval};
    int err = job.stream ? pprof_exporter.run(&job) : fail_memory();

    if (job.stream && fclose(job.stream) && !err)
        err = fail_memory();
    err = err ? err : reopen(folder);
    if (!err && (err = publish(folder, interval->from_wall_ns, bytes, size)))
        error__set("cannot write in %s: %s", folder->dir.path, strerror(-err));
    free(bytes);
    return err;
}

static void close_folder(void *state)
{
    result_dir__close(&((struct profile_folder *)state)->dir);
    free(state);
}

const struct interval_sink pprof_sink = {
    .option = "--pprof",
    .patience_ns = 30 * NS_PER_S,
    .open = open_folder,
    .write = write_profile,
    .close = close_folder,
};
