/* The contents of one interval or counter file, before it meets a result. */
#pragma once

#include <stdio.h>

#include "base/pool.h"
#include "formats/csv/clocks.h"

/* Intervals and counter values in one file, and distinct names with their pid and tid. */
#define MAX_ENTRIES 10000000
#define MAX_SERIES 1000000

struct series {
    const char *name;
    u32 pid, tid;
    u64 kind; /* an enum imported_kind; wide, so that the struct has no padding to hash */
};

struct entry {
    u64 stamp;
    union {
        u64 end_stamp;
        double value;
    };
    u32 series, line;
    char doubt; /* as in struct number, until the whole file has been read */
};

struct sheet {
    enum stamp_clock clock;
    VEC(struct entry) entries; /* in the order of the file */
    struct pool series, names;

    /* What deserves a warning. */
    bool legacy_encoding;
    const char *ignored_column;
};

/*
 * `decimal_mark` is '.', ',' or 0 to tell it from the file. A message begins with the line.
 * Call sheet__free even if this fails.
 */
int sheet__read(struct sheet *sheet, FILE *file, char decimal_mark);
void sheet__free(struct sheet *sheet);

static inline const struct series *sheet__series(const struct sheet *sheet,
                                                 const struct entry *entry)
{
    return pool__get(&sheet->series, entry->series, NULL);
}
