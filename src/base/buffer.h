/*
 * Text that is being put together. Running out of memory is remembered, so that a writer checks
 * once, at the end. A zeroed buffer is empty.
 */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/vec.h"

struct buffer {
    char *bytes;
    size_t size, capacity; /* there is always room for a NUL */
    int err;
};

/* False, with `err` set, if there is no memory for `more` bytes. */
bool buffer__grow(struct buffer *buffer, size_t more);

static inline void buffer__add(struct buffer *buffer, const char *bytes, size_t size)
{
    if (buffer->size + size < buffer->capacity || buffer__grow(buffer, size)) {
        memcpy(buffer->bytes + buffer->size, bytes, size);
        buffer->size += size;
    }
}

static inline void buffer__add_char(struct buffer *buffer, char byte)
{
    buffer__add(buffer, &byte, 1);
}

static inline void buffer__add_text(struct buffer *buffer, const char *text)
{
    buffer__add(buffer, text, strlen(text));
}

void buffer__add_number(struct buffer *buffer, s64 number);
void buffer__printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents as a C string, until the buffer next changes. */
const char *buffer__text(struct buffer *buffer);
/* Writes the contents out and empties the buffer. Returns its `err`, or the stream's failure. */
int buffer__flush(struct buffer *buffer, FILE *stream);
void buffer__free(struct buffer *buffer);

/* Empties the buffer for another use, and returns it. */
static inline struct buffer *buffer__reset(struct buffer *buffer)
{
    buffer->size = 0;
    return buffer;
}
