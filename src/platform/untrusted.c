#include "platform/untrusted.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#define MAX_JSON_BYTES (8 << 20)
/* jansson takes about 250 bytes for an object, which a file can make in 3. */
#define MAX_JSON_VALUES 100000

int untrusted__open(int root, const char *path, int flags)
{
    struct open_how how = {.flags = flags | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    long fd;

    /* A mount or rename anywhere on the machine can fail a path that has "..". */
    for (int tries = 0; (fd = syscall(SYS_openat2, root, path, &how, sizeof(how))) < 0; tries++) {
        if (errno != EAGAIN || tries == 8)
            return -errno;
    }
    return (int)fd;
}

struct json_input {
    int fd;
    size_t bytes, values;
};

static size_t read_some(void *buffer, size_t size, void *context)
{
    struct json_input *input = context;
    ssize_t got = read(input->fd, buffer, size);

    for (const char *at = buffer; at - (char *)buffer < got; at++)
        input->values += *at == ',' || *at == '{' || *at == '[';
    input->bytes += MAX(got, 0);
    return input->bytes > MAX_JSON_BYTES || input->values > MAX_JSON_VALUES ? (size_t)-1
                                                                            : (size_t)got;
}

json_t *untrusted__read_json(int root, const char *path_format, ...)
{
    char path[PATH_MAX];
    struct stat status;
    va_list args;

    va_start(args, path_format);
    int length = vsnprintf(path, sizeof(path), path_format, args);

    va_end(args);
    int place = length < (int)sizeof(path) ? untrusted__open(root, path, O_PATH) : -ENAMETOOLONG;
    struct json_input input = {place < 0 ? place : file__reopen_regular(place, &status)};
    json_t *json = NULL;

    if (input.fd < 0)
        return NULL;
    /* A file of the kernel's, such as /proc/kmsg, has no size, and reading it can take something.
     */
    if (status.st_size > 0)
        json =
            json_load_callback(read_some, &input, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    close(input.fd);
    return json;
}
