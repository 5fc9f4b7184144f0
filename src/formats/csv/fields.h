/* Splits lines into the fields of rows, with libcsv. */
#pragma once

#include <csv.h>

#include "base/vec.h"

#define MAX_FIELDS 4096

struct fields {
    VEC(char *) row; /* without the space around them; valid once fields__feed returns 1 */

    struct csv_parser parser;
    VEC(char) texts; /* the row's fields, each with its NUL */
    size_t count, fed_bytes;
    bool complete;
    int err;
};

void fields__init(struct fields *fields, char delimiter);
void fields__free(struct fields *fields);
/* Returns 1 if the line ends a row, 0 if a quoted field goes on in the next, or -errno. */
int fields__feed(struct fields *fields, const char *line);
