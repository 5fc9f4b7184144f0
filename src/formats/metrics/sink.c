/* --metrics: a file for node-exporter's textfile folder. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/path.h"
#include "formats/metrics/metrics.h"

/* node-exporter runs as a user of its own. */
#define FILE_MODE 0644

struct metrics_file {
    const char *path, *name;
    uid_t uid; /* whose links are followed */
    int dir_fd;
    int lock_fd; /* of the file that has the name now, or -1 */
    struct metrics metrics;
    struct buffer text;
};

/* Two writers would make the counters jump. Only who may write a file can take a lock that counts.
 */
static bool is_locked(const struct metrics_file *file)
{
    int fd = openat(file->dir_fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK};
    bool locked = fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;

    if (fd >= 0)
        close(fd);
    return locked;
}

/* By name each time, as in weeks the folder may be made anew. */
static int open_folder(struct metrics_file *file)
{
    if (file->dir_fd >= 0)
        close(file->dir_fd);
    file->dir_fd = path__open_folder(file->path, file->name - file->path, file->uid);
    return MIN(file->dir_fd, 0);
}

static int check_place(const struct metrics_file *file)
{
    struct atomic_file trial;
    struct stat status;

    if (!fstatat(file->dir_fd, file->name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) {
        if (!S_ISREG(status.st_mode))
            return fail(-EINVAL, "it is not a plain file, so it is not replaced");
        if (is_locked(file))
            return fail(-EBUSY, "another collection writes it");
    } else if (errno != ENOENT) {
        return fail(error__negative(-errno), "%s", strerror(errno));
    }
    int err = atomic_file__create(&trial, file->dir_fd, 0600);

    if (err)
        return fail(err, "%s", strerror(-err));
    atomic_file__finish(&trial, file->name, ATOMIC_NEW, -ECANCELED);
    return 0;
}

static int open_metrics(const struct interval_output *output, struct user owner, void **state)
{
    const char *path = output->path, *name = basename(path);
    struct metrics_file *file = *state = malloc(sizeof(*file));

    if (!file)
        return fail_memory();
    *file = (struct metrics_file){path, name, owner.uid, -1, -1, metrics__make()};
    int err = open_folder(file) ?: check_place(file);

    return err ? fail_within(err, "cannot write %s", path) : 0;
}

static int publish(struct metrics_file *file)
{
    struct atomic_file next;
    int err = open_folder(file) ?: atomic_file__create(&next, file->dir_fd, 0600);

    if (err)
        return err;
    int lock_fd = fcntl(next.fd, F_DUPFD_CLOEXEC, 3);

    fcntl(next.fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    err = file__write_all(next.fd, file->text.bytes, file->text.size);
    if (!err && fchmod(next.fd, FILE_MODE))
        err = -errno;
    err = atomic_file__finish(&next, file->name, ATOMIC_REPLACE, err);
    int unused_fd = err ? lock_fd : file->lock_fd;

    if (unused_fd >= 0)
        close(unused_fd);
    file->lock_fd = err ? file->lock_fd : lock_fd;
    return err;
}

static int write_metrics(void *state, const struct interval *interval)
{
    struct metrics_file *file = state;
    int err = metrics__add(&file->metrics, interval);

    if (err)
        return err;
    buffer__reset(&file->text)->err = 0;
    metrics__print(&file->metrics, interval, &file->text);
    err = file->text.err ?: publish(file);
    return err ? fail(err, "cannot write %s: %s", file->path, strerror(-err)) : 0;
}

static void close_metrics(void *state)
{
    struct metrics_file *file = state;

    if (file->dir_fd >= 0)
        close(file->dir_fd);
    if (file->lock_fd >= 0)
        close(file->lock_fd);
    metrics__free(&file->metrics);
    buffer__free(&file->text);
    free(file);
}

const struct interval_sink metrics_sink = {
    .option = "--metrics",
    .patience_ns = 3 * NS_PER_S,
    .open = open_metrics,
    .write = write_metrics,
    .close = close_metrics,
    .first_ns = NS_PER_S,
};
