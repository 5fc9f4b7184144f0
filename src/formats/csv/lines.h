/* Reads a text file line by line as UTF-8, whatever its encoding and line endings. */
#pragma once

#include <iconv.h>
#include <stdio.h>

#include "base/vec.h"

#define MAX_LINE_BYTES (1 << 20)

struct lines {
    /* The current line, with a NUL in place of its ending. */
    VEC(char) text;
    u32 number;
    bool ended;  /* it has an ending; the last line of a file that was cut short has none */
    bool legacy; /* some line so far was not UTF-8, and was read as Windows-1252 */

    FILE *file;
    const char *encoding; /* NULL for one byte at a time */
    iconv_t converter;
    char raw[8192], decoded[16384];
    size_t raw_size, decoded_at, decoded_size;
    bool after_return;
};

/* Call lines__close even if this fails. The file stays the caller's. */
int lines__open(struct lines *lines, FILE *file);
/* Returns 1 with a line, 0 at the end of the file, or -errno. */
int lines__next(struct lines *lines);
void lines__close(struct lines *lines);
