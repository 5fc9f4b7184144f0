/* Reads a text file line by line, whatever its line endings. */
#pragma once

#include <stdio.h>

#include "base/vec.h"
#include "formats/encoding.h"

#define MAX_LINE_BYTES (1 << 20)
#define LINES_BLOCK_BYTES 4096
/* What a block can decode to, with the rest of a character that the last one began. */
#define LINES_BLOCK_UNITS (LINES_BLOCK_BYTES + 2)

struct lines {
    /* The current line, with a NUL in place of its ending. */
    VEC(char) text;
    u32 number;
    bool ended;        /* it has an ending; the last line of a file that was cut short has none */
    bool beyond_ascii; /* in some line so far */

    FILE *file;
    const struct encoding *encoding;
    struct UConverter *converter;
    char decoded[3 * LINES_BLOCK_UNITS];
    size_t decoded_at, decoded_size;
    bool invalid; /* what follows `decoded` */
    bool after_return;
};

/*
 * Converts to UTF-8; with no encoding, the bytes stay as they are. Call lines__close even if this
 * fails. The file stays the caller's.
 */
int lines__open(struct lines *lines, FILE *file, const struct encoding *encoding);
/* Returns 1 with a line, 0 at the end of the file, or -errno. */
int lines__next(struct lines *lines);
void lines__close(struct lines *lines);
