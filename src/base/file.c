#include "base/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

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

int file__reopen_regular(int place, struct stat *status)
{
    int fd = -ENOENT;
    char link[32];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
    if (!fstat(place, status) && S_ISREG(status->st_mode) &&
        (fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        fd = -errno;
    close(place);
    return fd;
}

u64 file__disk_bytes(const struct stat *status)
{
    return MAX((u64)status->st_blocks * 512, (u64)status->st_size);
}
