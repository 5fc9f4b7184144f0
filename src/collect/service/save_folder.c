#include "collect/service/save_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk_budget.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/units.h"
#include "collect/service/marker.h"
#include "result/directory.h"
#include "result/records/core.h"
#include "result/writer.h"

/* Each is looked at after every save. */
#define MOST_RESULTS 1000
#define MOST_NAME_TRIES 1000
/* A save leaves this much free, or a tenth of a small disk, for the host and for the recording. */
#define SPARE_BYTES (128ULL << 20)
/* A result has this name while it is written, and while it is removed. */
#define HIDDEN_NAME ".%s.tmp"
#define NAME_BYTES 128
#define HIDDEN_BYTES (NAME_BYTES + 8)

/* By name each time: in weeks it may have been removed, or have had a disk mounted on it. */
static int open_folder(const char *path, struct user owner)
{
    struct result_dir dir;
    struct stat status;
    int err = result_dir__open_or_make(path, owner.uid, owner.gid, &dir);

    /* Its owner could put a link in the place of a result, for root's --on-save to follow. */
    if (err || geteuid() || fstat(dir.fd, &status) || path__trusts(status.st_uid, owner.uid))
        return err ?: dir.fd;
    close(dir.fd);
    return fail(-EPERM, "it belongs to another user (uid %u)", status.st_uid);
}

int save_folder__init(struct save_folder *folder, const struct collect_options *options,
                      struct user owner)
{
    char path[PATH_MAX];

    *folder = (struct save_folder){.owner = owner, .budget_bytes = options->save_budget};
    int fd = result_dir__expand(options->save_dir, NULL, path) ?: open_folder(path, owner);
    int err = MIN(fd, 0);

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (!err && (faccessat(fd, ".", W_OK | X_OK, AT_EACCESS) ||
                 readlink(path, folder->path, sizeof(folder->path) - 1) < 0))
        err = fail(error__negative(-errno), "%s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return err ? fail_within(err, "cannot save results in %s", options->save_dir) : 0;
}

static int check_room(int parent_fd, u64 bytes)
{
    struct statvfs disk;

    if (fstatvfs(parent_fd, &disk) || !disk.f_blocks)
        return 0;
    u64 free_bytes = (u64)disk.f_bavail * disk.f_frsize;
    u64 spare = MIN(SPARE_BYTES, (u64)disk.f_blocks * disk.f_frsize / 10);

    if (free_bytes >= bytes + spare)
        return 0;
    return fail(-ENOSPC, "%s: it takes %s and must leave %s, but %s is free", strerror(ENOSPC),
                units__size((double)bytes).text, units__size((double)spare).text,
                units__size((double)free_bytes).text);
}

/* Such as 20260131T031244Z-db7. */
static void name_result(const struct incident *incident, int attempt, char name[NAME_BYTES])
{
    time_t seconds = incident->wall_ns / NS_PER_S;
    char host[HOST_NAME_MAX + 1];
    struct tm utc = {0};

    result_dir__name_host(host);
    gmtime_r(&seconds, &utc);
    size_t length = strftime(name, NAME_BYTES, "%Y%m%dT%H%M%SZ", &utc);

    snprintf(name + length, NAME_BYTES - length, attempt > 1 ? "-%s.%d" : "-%s", host, attempt);
}

static int create_hidden(const struct save_folder *folder, int parent_fd,
                         const struct incident *incident, char name[NAME_BYTES],
                         char hidden[HIDDEN_BYTES])
{
    struct stat status;
    int err = -EEXIST;

    for (int attempt = 1; err == -EEXIST && attempt <= MOST_NAME_TRIES; attempt++) {
        name_result(incident, attempt, name);
        snprintf(hidden, HIDDEN_BYTES, HIDDEN_NAME, name);
        if (fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW))
            err = mkdirat(parent_fd, hidden, 0700) ? -errno : 0;
    }
    if (err)
        return fail(err, "%s", strerror(-err));
    return result_dir__take_new(parent_fd, hidden, folder->owner.uid, folder->owner.gid);
}

static void describe(struct writer *writer, const struct incident *incident, s64 start_ns)
{
    static const char topic[] = "--save-on-slow";

    writer__add(writer, &mark_type,
                &(struct mark_record){incident->stall.start_ns, MARK_USER, TRIGGER_MARK});
    char text[sizeof(incident->stall.text) + 200];
    /* Not the present time, which may be of another boot. */
    struct note_record note = {incident->stall.start_ns, NOTE_WARNING, topic, text};

    snprintf(text, sizeof(text), "%s; the mark " TRIGGER_MARK " is at its start%s%s",
             incident->stall.text,
             incident->count > 1 ? ". More followed, each with the mark " INCIDENT_MARK : "",
             incident->goes_on ? ". The stall was not over when this was saved" : "");
    writer__add(writer, &note_type, &note);
    if (!incident->end_ns)
        return;
    if (incident->unnamed) {
        snprintf(text, sizeof(text), "%llu stacks or names were not ready when this was saved",
                 incident->unnamed);
        writer__add(writer, &note_type, &note);
    }
    writer__add(writer, &note_type,
                &(struct note_record){incident->end_ns, NOTE_UNAVAILABLE, "dirty data",
                                      "it is listed only when a recording ends"});
    record__number_fact(writer, SAVED_FACT, 1);
    record__number_fact(writer, RUN_END_FACT, incident->end_ns - start_ns);
    writer__add(writer, &mark_type,
                &(struct mark_record){incident->end_ns, MARK_END, "saved by --save-on-slow"});
}

static int fill(int dir_fd, const struct snapshot *snapshot, const struct incident *incident)
{
    s64 start_ns = 0, start_wall_ns = 0;
    struct writer *writer;
    int err = snapshot__copy(snapshot, dir_fd, &start_ns, &start_wall_ns);

    if (err || (err = writer__open(dir_fd, WRITER_WHOLE, &writer)))
        return err;
    describe(writer, incident, start_ns);
    return writer__close(writer, writer__begin(writer, start_ns, start_wall_ns));
}

static int publish(int parent_fd, int dir_fd, int pin_fd, const char *hidden, const char *name)
{
    int err = fsync(pin_fd) || (fsync(dir_fd) && errno != EINVAL)
                  ? -errno
                  : marker__rename(parent_fd, hidden, name);

    if (err)
        return fail(err, "%s", strerror(-err));
    fsync(parent_fd);
    return 0;
}

int save_folder__add(const struct save_folder *folder, const struct snapshot *snapshot,
                     const struct incident *incident, struct saved_result *saved)
{
    char name[NAME_BYTES], hidden[HIDDEN_BYTES];
    int parent_fd = open_folder(folder->path, folder->owner);
    int dir_fd =
        parent_fd < 0 ? parent_fd : check_room(parent_fd, snapshot__bytes(snapshot)) ?: create_hidden(folder, parent_fd, incident, name, hidden);
    int pin_fd = dir_fd < 0 ? dir_fd : marker__create(dir_fd, SAVED_MARKER, name);
    int err = MIN(pin_fd, 0);

    if (!err) {
        flock(pin_fd, LOCK_SH);
        err = fill(dir_fd, snapshot, incident) ?: publish(parent_fd, dir_fd, pin_fd, hidden, name);
    }
    if (!err) {
        saved->pin_fd = pin_fd;
        snprintf(saved->path, sizeof(saved->path), "%s/%s", folder->path, name);
    } else if (dir_fd >= 0) {
        char reason[512];

        snprintf(reason, sizeof(reason), "%s", error__text());
        if (pin_fd >= 0)
            close(pin_fd);
        marker__remove_result(parent_fd, hidden, dir_fd, SAVED_MARKER);
        error__set("%s", reason);
    }
    if (dir_fd >= 0)
        close(dir_fd);
    if (parent_fd >= 0)
        close(parent_fd);
    return err;
}

/* A folder that saving made. */
struct own_result {
    int dir_fd, marker_fd;
    char name[NAME_BYTES], hidden[HIDDEN_BYTES];
    bool is_hidden;
};

static void close_own(const struct own_result *own)
{
    if (own->marker_fd >= 0)
        close(own->marker_fd);
    if (own->dir_fd >= 0)
        close(own->dir_fd);
}

static bool open_own(int parent_fd, const char *entry, uid_t uid, struct own_result *own)
{
    *own = (struct own_result){marker__open_folder(parent_fd, entry), -1};
    if (own->dir_fd >= 0)
        own->marker_fd = marker__read(own->dir_fd, SAVED_MARKER, uid, own->name, NAME_BYTES);
    snprintf(own->hidden, sizeof(own->hidden), HIDDEN_NAME, own->name);
    own->is_hidden = !strcmp(entry, own->hidden);
    if (own->marker_fd >= 0 && (own->is_hidden || !strcmp(entry, own->name)))
        return true;
    close_own(own);
    return false;
}

/* Returns whether it is no longer a result. Files that others put there stay, under its name. */
static bool remove_own(int parent_fd, const struct own_result *own)
{
    if (flock(own->marker_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return false;
    int err = own->is_hidden ? 0 : marker__rename(parent_fd, own->name, own->hidden);

    if (err) {
        log__warn("cannot remove the saved result %s: %s", own->name, strerror(-err));
        return false;
    }
    err = marker__remove_result(parent_fd, own->hidden, own->dir_fd, SAVED_MARKER);
    if (err == -ENOTEMPTY)
        marker__rename(parent_fd, own->hidden, own->name);
    else if (err)
        log__warn("%s", error__text());
    return !err || err == -ENOTEMPTY;
}

static struct budget_item measure(const struct own_result *own)
{
    struct budget_item kept = {.name = own->name};
    struct dirent **entries;
    struct stat status;
    int count = scandirat(own->dir_fd, ".", &entries, NULL, NULL);

    if (!fstat(own->marker_fd, &status))
        kept.time = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
    for (int i = 0; i < count; i++) {
        if (!fstatat(own->dir_fd, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
            S_ISREG(status.st_mode))
            kept.bytes += file__disk_bytes(&status);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return kept;
}

struct pruning {
    const struct save_folder *folder;
    int parent_fd;
};

static int remove_result(void *context, const struct budget_item *item)
{
    const struct pruning *pruning = context;
    struct own_result own;

    if (!open_own(pruning->parent_fd, item->name, pruning->folder->owner.uid, &own))
        return 0;
    bool removed = remove_own(pruning->parent_fd, &own);

    if (removed)
        log__info("removed %s/%s, to stay within --save-budget", pruning->folder->path, own.name);
    close_own(&own);
    return removed;
}

struct pruned save_folder__prune(const struct save_folder *folder)
{
    struct disk_budget budget = {folder->budget_bytes, MOST_RESULTS};
    struct dirent **entries;
    struct own_result own;
    int parent_fd = open_folder(folder->path, folder->owner), err = 0;
    int count = parent_fd < 0 ? -1 : scandirat(parent_fd, ".", &entries, NULL, NULL);

    for (int i = 0; i < count; i++) {
        if (open_own(parent_fd, entries[i]->d_name, folder->owner.uid, &own)) {
            if (own.is_hidden)
                remove_own(parent_fd, &own);
            else
                err = err ?: disk_budget__add(&budget, measure(&own));
            close_own(&own);
        }
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    if (!err)
        disk_budget__enforce(&budget, remove_result, &(struct pruning){folder, parent_fd});
    disk_budget__free(&budget);
    if (parent_fd >= 0)
        close(parent_fd);
    return (struct pruned){budget.removed, budget.bytes};
}
