/* Writes the rows that a view has for one date as a file of its table. */
#pragma once

#include "formats/parquet/dates.h"
#include "formats/parquet/stacks.h"
#include "query/view.h"

/* What is written unless --view says otherwise. `requests` is first, as it is what a clash
 * concerns. */
#define USUAL_TABLES                                                                               \
    "requests,code,lines,devices,stuck,calls,call-trace,waits,wait-trace,hotspots,marks,periods,"  \
    "quality"

struct parquet_table {
    char name[32]; /* the view's, with _ for - */
    const struct view *view;
    const char *group_by;
    bool unfiltered; /* it tells of the whole stretch, and has the date of its start */
    bool at_end;     /* its records belong to no stretch, so it is written with the last */
};

/* Takes the next name off a list with commas. Returns 1, 0 at the list's end, or -errno. */
int parquet_table__next(const char **list, struct parquet_table *table);

struct table_job {
    struct query query; /* of one host */
    const struct dates *dates;
    bool all_columns;
    s64 recording; /* when it began, as a timestamp */
    struct file_place place;
    struct used_stacks *stacks;
    bool has_stacks; /* set once a row has a column for one */
};

/* For the date of job->place. A table without rows gets no file. */
int parquet_table__write(const struct parquet_table *table, struct table_job *job);
