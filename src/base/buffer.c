#include "base/buffer.h"

#include <stdarg.h>

bool buffer__grow(struct buffer *buffer, size_t more)
{
    size_t wanted = buffer->size + more + 1;

    if (!buffer->err && wanted > buffer->capacity)
        buffer->err = vec__grow(&buffer->bytes, &buffer->capacity, wanted, 1);
    return !buffer->err;
}

/* printf would take most of the time of a large CSV or JSON report. */
void buffer__add_number(struct buffer *buffer, s64 number)
{
    char digits[24], *end = digits + sizeof(digits), *at = end;
    u64 rest = number < 0 ? -(u64)number : (u64)number;

    do {
        *--at = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        *--at = '-';
    buffer__add(buffer, at, end - at);
}

void buffer__printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    for (size_t room = 64; buffer__grow(buffer, room);) {
        va_start(args, format);
        int size = vsnprintf(buffer->bytes + buffer->size, room + 1, format, args);

        va_end(args);
        if (size < 0 || (size_t)size <= room) {
            buffer->size += MAX(size, 0);
            return;
        }
        room = size;
    }
}

const char *buffer__text(struct buffer *buffer)
{
    if (!buffer->bytes)
        return "";
    buffer->bytes[buffer->size] = '\0';
    return buffer->bytes;
}

int buffer__flush(struct buffer *buffer, FILE *stream)
{
    size_t size = buffer->size;

    buffer->size = 0;
    if (buffer->err)
        return fail_memory();
    if (size && fwrite(buffer->bytes, 1, size, stream) != size)
        return fail_errno("cannot write the output");
    return 0;
}

void buffer__free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
