/* What the block sections of the summary share. */
#pragma once

#include "base/units.h"
#include "correlate/quality.h"
#include "views/summary.h"

/* From this width on, tables have room for more columns. */
#define WIDE_PAGE 100

/* "1 read", "2,000 reads". */
struct counted_text {
    char text[80];
};

struct counted_text counted(u64 count, const char *one, const char *many);

/* Never "100%" or "0%" for what is not quite that. */
struct units_text share_text(u64 part, u64 whole);

/* A disk that had requests, and the sum of its operations. */
struct ranked_disk {
    const struct disk_totals *totals;
    struct op_totals all;
    u64 target_ns; /* the latency of the targets' requests, plus 1 if they had any */
};

struct ranked_disks {
    disk_totals_list totals;
    VEC(struct ranked_disk) list; /* the targets' disks first, and then the busiest */
};

/* Free it after a failure too. */
int ranked_disks__find(const struct query *query, struct ranked_disks *disks);
void ranked_disks__free(struct ranked_disks *disks);

/* A column of a table that is built by hand, shown on pages of at least `least_width`. */
struct page_column {
    const char *name;
    enum column_type type;
    int least_width;
};

/* Adds the cells whose columns fit the page, and with the first row the columns themselves. */
int page_table__add(struct table *table, const struct page *page, const struct page_column *columns,
                    const struct cell *cells, size_t count);
