/*
 * Holds rows until there are enough to write as a row group.
 *
 * A request's process, file, stack and the rest go together, yet Parquet stores each column on its
 * own, and would pay in each for the order in which origins took turns. So rows with the same
 * values in all columns that repeat, their shape, are written next to one another. A shape is also
 * held only once.
 */
#pragma once

#include "formats/parquet/file.h"

#define RECENT_TEXTS 1024

/* Set `file`, and zero the rest. */
struct row_group {
    struct parquet_file *file;

    VEC(u32) row_shapes;
    struct own_values {
        s64 first;
        VEC(s64) all; /* empty while every row has the first, as for what only NFS knows */
    } own[PARQUET_MAX_COLUMNS]; /* of the columns that do not repeat */
    struct pool shapes, texts;
    size_t held_bytes; /* in those two */
    struct recent_text {
        const char *copy;
        long number;
    } recent[RECENT_TEXTS]; /* by the address that it came from */
};

/* The value that stands for a text in the next row, or -ENOMEM. */
long row_group__text(struct row_group *group, const char *text);
/* Within a shape, rows are written in the order of the first column that does not repeat. */
int row_group__add(struct row_group *group, const s64 *values);
/* Writes the rows that it still holds. */
int row_group__flush(struct row_group *group);
void row_group__free(struct row_group *group);
