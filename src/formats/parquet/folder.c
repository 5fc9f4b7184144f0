#include "formats/parquet/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/pool.h"
#include "base/safe.h"

#define HIVE_NULL "__HIVE_DEFAULT_PARTITION__"
#define LONGEST_HOST 200

/* Whoever called sudo could not read a private file of root's. Some file systems have no owners. */
static void give_to_owner(const struct parquet_folder *folder, int fd)
{
    if (folder->is_private && !geteuid() && folder->owner.uid)
        (void)!fchown(fd, folder->owner.uid, folder->owner.gid);
}

static int enter(const struct parquet_folder *folder, int dir_fd, const char *name, bool make)
{
    bool made = make && !mkdirat(dir_fd, name, folder->is_private ? 0700 : 0777);

    if (make && !made && errno != EEXIST)
        return -errno;
    int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return -errno;
    if (made)
        give_to_owner(folder, fd);
    return fd;
}

static int make_folder(const struct parquet_folder *folder, uid_t trusted)
{
    char path[PATH_MAX];
    size_t length = snprintf(path, sizeof(path), "%s", folder->path);

    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    int parent_fd = path__open_folder(path, basename(path) - path, trusted);

    if (parent_fd < 0)
        return parent_fd;
    int fd = enter(folder, parent_fd, basename(path), true);

    close(parent_fd);
    return fd < 0 ? fail(fd, "%s", strerror(-fd)) : fd;
}

int parquet_folder__open(struct parquet_folder *folder, const char *path, bool is_private,
                         struct user owner)
{
    /* Anyone else can be led only to where they could write anyway. */
    uid_t trusted = geteuid() ? PATH_ANY_USER : owner.uid;
    size_t length = strlen(path);

    *folder = (struct parquet_folder){path, -1, is_private, owner};
    if (length >= PATH_MAX)
        return fail(-ENAMETOOLONG, "the path of the folder is too long");
    folder->fd = path__open_folder(path, length, trusted);
    if (folder->fd == -ENOENT)
        folder->fd = make_folder(folder, trusted);
    return folder->fd < 0 ? fail_within(folder->fd, "cannot write in %s", path) : 0;
}

void parquet_folder__close(struct parquet_folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    folder->fd = -1;
}

int parquet_folder__create_file(const struct parquet_folder *folder, int dir_fd, const char *name)
{
    int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    folder->is_private ? 0600 : 0666);

    if (fd < 0)
        return -errno;
    give_to_owner(folder, fd);
    return fd;
}

int parquet_folder__check(const struct parquet_folder *folder)
{
    if (faccessat(folder->fd, ".", W_OK | X_OK, AT_EACCESS))
        return fail_errno("cannot write in %s", folder->path);
    return 0;
}

/* Engines disagree on what %NN means above 127, so those bytes are spelled out as \xNN first. */
int partition__name_host(const char *host, struct partition_name *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._";
    char *end = stpcpy(name->text, "host=");
    struct buffer ascii = {0};

    if (!host) {
        stpcpy(end, HIVE_NULL);
        return 0;
    }
    safe__terminal(&ascii, host, false);
    const char *at = buffer__text(&ascii);

    if (!strcasecmp(at, "null") || !strcmp(at, HIVE_NULL))
        end += sprintf(end, "%%%02X", *at++);
    for (; *at && end < name->text + LONGEST_HOST; at++)
        end += sprintf(end, strchr(plain, *at) ? "%c" : "%%%02X", *at);
    if (*at)
        sprintf(end, "-%016llx", hash_bytes(host, strlen(host)));
    int err = ascii.err;

    buffer__free(&ascii);
    return err;
}

struct partition_name partition__name_date(s64 day)
{
    struct partition_name name;
    struct tm date;

    strftime(name.text, sizeof(name.text), "date=%F", gmtime_r(&(time_t){day * 86400}, &date));
    return name;
}

/* Closes `dir_fd`, which may also be an error to pass on. */
static int descend(const struct parquet_folder *folder, int dir_fd, const char *name, bool make)
{
    if (dir_fd < 0)
        return dir_fd;
    int fd = enter(folder, dir_fd, name, make);

    close(dir_fd);
    return fd;
}

int partition__open_host(const struct parquet_folder *folder, const struct partition *partition,
                         bool make)
{
    return descend(folder, enter(folder, folder->fd, partition->table, make), partition->host,
                   make);
}

int partition__lock(const struct parquet_folder *folder, const struct partition *partition,
                    bool make)
{
    int fd = descend(folder, partition__open_host(folder, partition, make),
                     partition__name_date(partition->day).text, make);

    /* Where a file system has no locks, exports of one host must take turns by themselves. */
    while (fd >= 0 && flock(fd, LOCK_EX) && errno == EINTR)
        continue;
    return fd;
}
