#include "base/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "base/user.h"

static int read_text(char *text, size_t size, const char *path_format, va_list args)
{
    char path[PATH_MAX];
    size_t used = 0;
    ssize_t got = 0;

    text[0] = '\0';
    vsnprintf(path, sizeof(path), path_format, args);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno("cannot open %s", path);
    while (used < size - 1 && (got = read(fd, text + used, size - 1 - used)) > 0)
        used += got;
    int err = got < 0 ? fail_errno("cannot read %s", path) : 0;

    close(fd);
    while (used && isspace((u8)text[used - 1]))
        used--;
    text[used] = '\0';
    return err;
}

int file__read_text(char *text, size_t size, const char *path_format, ...)
{
    va_list args;

    va_start(args, path_format);
    int err = read_text(text, size, path_format, args);

    va_end(args);
    return err;
}

int file__read_number(s64 *value, const char *path_format, ...)
{
    char text[64], *end;
    va_list args;

    va_start(args, path_format);
    int err = read_text(text, sizeof(text), path_format, args);

    va_end(args);
    if (err)
        return err;
    *value = strtoll(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
    return end == text ? fail(-EINVAL, "'%s' is not a number", text) : 0;
}

char *file__unescape(char *text)
{
    char *to = text;

    for (const char *from = text; *from; from++, to++) {
        *to = *from;
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        }
    }
    *to = '\0';
    return text;
}

int file__write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);

        if (written < 0 && errno != EINTR)
            return -errno;
        done += MAX(written, 0);
    }
    return 0;
}

static int open_stream(struct output *output, const char *name, int flags, mode_t mode)
{
    int fd = openat(output->folder_fd, name, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, mode);

    if (fd >= 0 && (output->stream = fdopen(fd, "w")))
        return 0;
    int err = fail_errno("cannot write %s", output->path);

    if (fd >= 0)
        close(fd);
    return err;
}

/* The temporary file that a fatal signal removes. A process writes one output at a time. */
static struct {
    int folder_fd;
    char name[PATH_MAX];
} unfinished;

static void remove_unfinished(int number)
{
    unlinkat(unfinished.folder_fd, unfinished.name, 0);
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

/* Renaming replaces a symbolic link, so one planted at the path is never written through. */
static int open_temporary(struct output *output, mode_t mode)
{
    if (asprintf(&output->temporary, "%s.%d.tmp", basename(output->path), getpid()) < 0) {
        output->temporary = NULL;
        return fail_memory();
    }
    unfinished.folder_fd = output->folder_fd;
    snprintf(unfinished.name, sizeof(unfinished.name), "%s", output->temporary);
    swap_handlers(SIG_DFL, remove_unfinished);
    return open_stream(output, output->temporary, O_CREAT | O_EXCL, mode);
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
        return open_stream(output, name, S_ISLNK(entry.st_mode) ? 0 : O_NOFOLLOW, 0);
    /* A file that was private stays so. */
    return open_temporary(output, (target.st_mode & 0666) | 0600);
}

int output__open(struct output *output, const char *path)
{
    *output = (struct output){0};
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
        if (output->temporary && !err &&
            renameat(output->folder_fd, output->temporary, output->folder_fd, basename(name)))
            err = fail_errno("cannot write %s", name);
        if (output->temporary && err)
            unlinkat(output->folder_fd, output->temporary, 0);
    }
    if (output->temporary)
        swap_handlers(remove_unfinished, SIG_DFL);
    if (output->path && output->folder_fd >= 0)
        close(output->folder_fd);
    free(output->path);
    free(output->temporary);
    *output = (struct output){0};
    return err;
}
