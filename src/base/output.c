#include "base/output.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/path.h"
#include "base/user.h"

static bool is_private;
/* The file that a fatal signal removes. A process writes one output at a time. */
static struct atomic_file unfinished;

void output__keep_private(void)
{
    is_private = true;
    umask(umask(0) | S_IRWXG | S_IRWXO);
}

/* Whoever called sudo could not read a private file of root's. */
static void give_to_invoking_user(int dir_fd, const char *name)
{
    struct user user = user__invoking();

    if (!geteuid() && user.uid &&
        fchownat(dir_fd, name, user.uid, user.gid, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        log__warn("the output belongs to root: %s", strerror(errno));
}

void output__restrict_path(const char *path)
{
    struct stat status;

    if (!is_private || lstat(path, &status) || !S_ISREG(status.st_mode))
        return;
    if (fchmodat(AT_FDCWD, path, status.st_mode & S_IRWXU, AT_SYMLINK_NOFOLLOW))
        log__warn("cannot make %s private: %s", path, strerror(errno));
    else if (!status.st_size)
        give_to_invoking_user(AT_FDCWD, path);
}

/* A log, which is appended to or takes standard error too, has other readers and is left alone. */
void output__restrict_redirection(const struct output *output)
{
    struct stat out, errors;

    if (!is_private || output->path || fstat(STDOUT_FILENO, &out) || !S_ISREG(out.st_mode) ||
        out.st_size || fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND)
        return;
    if (fstat(STDERR_FILENO, &errors) || errors.st_dev != out.st_dev || errors.st_ino != out.st_ino)
        fchmod(STDOUT_FILENO, out.st_mode & S_IRWXU);
}

/* Takes the descriptor, or -1 with errno set. */
static int open_stream(struct output *output, int fd)
{
    if (fd >= 0 && (output->stream = fdopen(fd, "w")))
        return 0;
    int err = fail_errno("cannot write %s", output->path);

    if (fd >= 0)
        close(fd);
    return err;
}

static void remove_unfinished(int number)
{
    unlinkat(unfinished.dir_fd, unfinished.temporary, 0);
    signal(number, SIG_DFL);
    raise(number);
}

/* Leaves alone a signal that is handled otherwise, or ignored as under nohup. */
static void swap_handlers(sighandler_t from, sighandler_t to)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction now;

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (!sigaction(numbers[i], NULL, &now) && now.sa_handler == from)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = to}, NULL);
    }
}

/* A folder's default ACL overrides the umask, but not the mode. */
static int open_temporary(struct output *output, mode_t mode)
{
    swap_handlers(SIG_DFL, remove_unfinished);
    int err = atomic_file__create(&unfinished, output->folder_fd, is_private ? 0600 : mode);

    if (err)
        return fail(err, "cannot write %s: %s", output->path, strerror(-err));
    output->file = unfinished;
    if (is_private)
        give_to_invoking_user(output->file.fd, "");
    return open_stream(output, fcntl(output->file.fd, F_DUPFD_CLOEXEC, 3));
}

/* Not a link or pipe that another user put there. */
static bool is_written_in_place(const struct stat *entry, const struct stat *target, uid_t uid)
{
    if (S_ISCHR(entry->st_mode) || S_ISBLK(entry->st_mode))
        return true;
    return path__trusts(entry->st_uid, uid) && !S_ISREG(target->st_mode) &&
           !S_ISBLK(target->st_mode);
}

static int open_file(struct output *output)
{
    const char *name = basename(output->path);
    /* Anyone else can be led only to where they could write anyway. */
    uid_t uid = geteuid() ? PATH_ANY_USER : user__invoking().uid;
    struct stat entry, target;

    output->folder_fd = path__open_folder(output->path, name - output->path, uid);
    if (output->folder_fd < 0)
        return fail_within(output->folder_fd, "cannot write %s", output->path);
    if (!*name)
        return fail(-EISDIR, "cannot write %s: %s", output->path, strerror(EISDIR));
    if (fstatat(output->folder_fd, name, &entry, AT_SYMLINK_NOFOLLOW) ||
        fstatat(output->folder_fd, name, &target, 0))
        return open_temporary(output, 0666);
    if (is_written_in_place(&entry, &target, uid))
        return open_stream(output, openat(output->folder_fd, name,
                                          O_WRONLY | O_CLOEXEC | O_NOCTTY |
                                              (S_ISLNK(entry.st_mode) ? 0 : O_NOFOLLOW)));
    /* A file that was private stays so. */
    return open_temporary(output, (target.st_mode & 0666) | 0600);
}

int output__open(struct output *output, const char *path)
{
    *output = (struct output){.folder_fd = -1, .file.fd = -1};
    if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
        output->stream = stdout;
        return 0;
    }
    output->path = strdup(path);
    if (!output->path)
        return fail_memory();
    int err = open_file(output);

    return err ? output__close(output, err) : 0;
}

int output__close(struct output *output, int err)
{
    const char *name = output->path ? output->path : "standard output";

    if (output->stream) {
        bool failed = ferror(output->stream);

        failed |= (output->path ? fclose(output->stream) : fflush(output->stream)) != 0;
        if (failed && !err)
            err = fail_errno("cannot write %s", name);
    }
    if (output->file.fd >= 0) {
        int finished = atomic_file__finish(&output->file, basename(name), ATOMIC_REPLACE, err);

        if (finished && !err)
            err = fail(finished, "cannot write %s: %s", name, strerror(-finished));
    }
    swap_handlers(remove_unfinished, SIG_DFL);
    if (output->folder_fd >= 0)
        close(output->folder_fd);
    free(output->path);
    *output = (struct output){.folder_fd = -1, .file.fd = -1};
    return err;
}
