/*
 * One file of a table: the rows of one stretch of a recording (query/stretches.h) on one date. Its
 * name comes from those alone, so whatever exports them again replaces it, or leaves it be.
 */
#pragma once

#include <sys/stat.h>

#include "base/atomic_file.h"
#include "formats/parquet/folder.h"
#include "formats/parquet/row_group.h"

/* Engines pass over names that begin with a dot. One name will do, as the partition is locked. */
#define UNFINISHED_FILE ".unfinished"

/* What a file's rows were taken from. It is kept in the footer. */
struct provenance {
    u64 requests;    /* of the stretch */
    u64 known_ns;    /* how far the copy reached; a later one may have more names of stacks */
    u64 selection;   /* a hash of the filter; 0 for none */
    bool with_own;   /* platio's own I/O is in */
    bool by_monitor; /* so monitor may remove it */
};

/* Fails without a message: -ENOENT if there is no such file, -EBADMSG if it is not platio's. */
int provenance__read(struct provenance *provenance, int dir_fd, const char *name);

/* What an export has done so far. */
struct file_counts {
    u64 written, kept;
    u64 disk_bytes; /* of those that were written */
};

struct file_place {
    const struct parquet_folder *folder;
    struct partition partition;
    const char *name;
    struct provenance provenance;
    struct file_counts *counts;
};

/* Set `place` and `schema`, and zero the rest. It must not move. */
struct table_file {
    struct file_place place;
    struct parquet_schema schema;

    bool open;
    struct atomic_file output;
    struct parquet_file file;
    struct row_group rows;
};

/*
 * Before the first row. Returns 1 if the file is there with all of these rows and is to stay, and
 * fails if it has some that would be lost. Does nothing the second time.
 */
int table_file__begin(struct table_file *table);
int table_file__add(struct table_file *table, const s64 *values);
/* Names the file if it was begun and `err` is 0, or else removes it. Returns the first error. */
int table_file__finish(struct table_file *table, int err);
