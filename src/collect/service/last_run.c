#include "collect/service/last_run.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "collect/service/marker.h"

#define PREVIOUS ".previous"
/* One that was just killed may not have let go yet. */
#define LOCK_PATIENCE_NS (2 * NS_PER_S)
#define UNSAVED_BYTES (sizeof(struct stall) + 64)

struct old_result {
    int parent_fd, dir_fd;
    const char *path, *name;
    uid_t uid;
    incident_rescuer rescue;
    void *context;
};

/* Unlike flock's, this lock does not pass to a child, which could outlive platio. */
static bool is_locked_by_another(int fd)
{
    return fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) &&
           (errno == EAGAIN || errno == EACCES);
}

/* The marker's descriptor, or -1 if the folder is not a live result that was made as `name`. */
static int open_marker(int dir_fd, const char *name, uid_t uid)
{
    char text[NAME_MAX + 2];
    int fd = dir_fd < 0 ? -1 : marker__read(dir_fd, LIVE_MARKER, uid, text, sizeof(text));

    /* A kill or a power cut can leave it empty, which must not keep later runs from starting. */
    if (fd < 0 || !*text || !strcmp(text, name))
        return fd;
    close(fd);
    return -1;
}

/* Returns whether the result in `dir_fd` is left with no incident to be saved. */
static bool rescue_incident(const struct old_result *old, int dir_fd)
{
    struct incident incident = {.stall.kind = "an incident of an earlier run", .count = 1};
    struct snapshot *snapshot = NULL;
    char text[UNSAVED_BYTES], *at = text;
    int fd = marker__read(dir_fd, UNSAVED_FILE, old->uid, text, sizeof(text)), err = 0;

    if (fd < 0)
        return true;
    close(fd);
    incident.stall.start_ns = strtoll(at, &at, 10);
    incident.wall_ns = strtoll(at, &at, 10);
    snprintf(incident.stall.text, sizeof(incident.stall.text), "%s", at + (*at == ' '));
    if (!incident.wall_ns)
        log__warn("the last run had an incident that it did not save: see %s" PREVIOUS, old->path);
    else if (snapshot__of_finished(dir_fd, &snapshot))
        log__warn("cannot save the last run's incident: %s", error__text());
    else
        err = old->rescue(old->context, snapshot, &incident);
    snapshot__free(snapshot);
    if (!err)
        unlinkat(dir_fd, UNSAVED_FILE, 0);
    return !err;
}

/* What others put into it is kept, under a name of its own. */
static int remove_or_move(const struct old_result *old, const char *name, int dir_fd)
{
    char other[PATH_MAX + 64];
    int err = marker__remove_result(old->parent_fd, name, dir_fd, LIVE_MARKER);

    if (err != -ENOTEMPTY)
        return err;
    snprintf(other, sizeof(other), "%s.%lld", name, clock__read(CLOCK_REALTIME) / NS_PER_MS);
    log__warn("%s holds files that are not platio's; they are now in %s", name, other);
    err = marker__rename(old->parent_fd, name, other);
    return err ? fail(err, "cannot rename %s: %s", name, strerror(-err)) : 0;
}

/* Returns 1 if it has to stay. */
static int remove_previous(const struct old_result *old, const char *previous)
{
    int dir_fd = marker__open_folder(old->parent_fd, previous);
    int marker_fd = open_marker(dir_fd, old->name, old->uid), status = 0;

    if (marker_fd >= 0) {
        close(marker_fd);
        status = rescue_incident(old, dir_fd) ? remove_or_move(old, previous, dir_fd) : 1;
    } else {
        unlinkat(old->parent_fd, previous, AT_REMOVEDIR); /* a removal that was cut short */
    }
    if (dir_fd >= 0)
        close(dir_fd);
    return status;
}

static int replace_previous(const struct old_result *old)
{
    char previous[PATH_MAX + sizeof(PREVIOUS)];

    snprintf(previous, sizeof(previous), "%s" PREVIOUS, old->name);
    /* First, since that makes room. */
    int stays = remove_previous(old, previous);

    if (stays < 0)
        return stays;
    rescue_incident(old, old->dir_fd);
    if (stays) {
        log__warn("%s" PREVIOUS
                  " has an incident to be saved, so the last run's result goes instead",
                  old->path);
        return remove_or_move(old, old->name, old->dir_fd);
    }
    int err = marker__rename(old->parent_fd, old->name, previous);

    if (err)
        return fail(err, "cannot rename the last run's result to %s" PREVIOUS ": %s", old->path,
                    strerror(-err));
    log__info("the last run's result is now %s" PREVIOUS, old->path);
    return 0;
}

static bool has_begun(const struct old_result *old)
{
    struct stat status;

    return !fstatat(old->dir_fd, "000000.plt", &status, AT_SYMLINK_NOFOLLOW) && status.st_size;
}

static int set_aside(const struct old_result *old, int marker_fd)
{
    for (s64 until_ns = clock__now() + LOCK_PATIENCE_NS; is_locked_by_another(marker_fd);) {
        if (clock__now() >= until_ns)
            return fail(-EBUSY, "another platio is recording into %s", old->path);
        clock__sleep(20 * NS_PER_MS);
    }
    /* A run that never recorded must not cost the result of the one before it. */
    if (!has_begun(old))
        return remove_or_move(old, old->name, old->dir_fd);
    return replace_previous(old);
}

int last_run__set_aside(const char *pattern, const char *tag, uid_t uid, incident_rescuer rescue,
                        void *context)
{
    char path[PATH_MAX];

    /* Whatever is wrong with the name, creating the result says it. */
    if (!pattern || result_dir__expand(pattern, tag, path))
        return 0;
    struct old_result old = {
        .path = path, .name = basename(path), .uid = uid, .rescue = rescue, .context = context};

    old.parent_fd = path__open_folder(path, old.name - path, uid);
    if (old.parent_fd < 0)
        return 0;
    old.dir_fd = marker__open_folder(old.parent_fd, old.name);
    int marker_fd = open_marker(old.dir_fd, old.name, uid), err = 0;

    if (marker_fd >= 0) {
        err = set_aside(&old, marker_fd);
        close(marker_fd);
    } else if (old.dir_fd >= 0) {
        unlinkat(old.parent_fd, old.name, AT_REMOVEDIR); /* if it is empty */
    }
    if (old.dir_fd >= 0)
        close(old.dir_fd);
    close(old.parent_fd);
    return err;
}

int last_run__claim(const struct result_dir *dir)
{
    int fd = marker__create(dir->fd, LIVE_MARKER, basename(dir->path));

    if (fd < 0)
        return fail_within(fd, "cannot write in %s", dir->path);
    is_locked_by_another(fd);
    return fd;
}

void last_run__disclaim(const struct result_dir *dir)
{
    unlinkat(dir->fd, LIVE_MARKER, 0);
}

void last_run__set_unsaved(const struct result_dir *dir, const struct incident *incident)
{
    char text[UNSAVED_BYTES];

    unlinkat(dir->fd, UNSAVED_FILE, 0);
    if (!incident)
        return;
    snprintf(text, sizeof(text), "%lld %lld %s", incident->stall.start_ns, incident->wall_ns,
             incident->stall.text);
    int fd = marker__create(dir->fd, UNSAVED_FILE, text);

    if (fd >= 0)
        close(fd);
}
