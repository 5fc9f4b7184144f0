/* The layout of a Parquet file with a flat table: row groups of column chunks, and a footer. */
#pragma once

#include "formats/parquet/pages.h"

#define PARQUET_MAX_COLUMNS 96

struct parquet_column {
    char name[48];
    enum value_type type;
    bool repeats; /* many rows share their values in all such columns: see row_group.h */
};

struct parquet_schema {
    struct parquet_column columns[PARQUET_MAX_COLUMNS];
    size_t count;
};

/* Set the first two, and zero the rest. Failures to write have only errno's text for a message. */
struct parquet_file {
    int fd;
    const struct parquet_schema *schema;

    u64 size, rows, unpacked_bytes;
    size_t next_column, group_count;
    struct buffer groups; /* their part of the footer */
    struct page_encoder encoder;
    struct packing_choice choices[PARQUET_MAX_COLUMNS];
};

/*
 * Each column in turn, with as many values each, makes a row group. Overwrites `values`. If the
 * column is `constant`, only the first is read.
 */
int parquet_file__add_column(struct parquet_file *file, s64 *values, size_t count, bool constant,
                             const struct pool *texts);
/* Writes the footer, with one key and value. Those end within PARQUET_TAIL_BYTES of the end. */
int parquet_file__finish(struct parquet_file *file, const char *key, const char *value);
/* Leaves the descriptor open. */
void parquet_file__free(struct parquet_file *file);

#define PARQUET_TAIL_BYTES 512
