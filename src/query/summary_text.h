/* Words and tables that sections of the summary share. */
#pragma once

#include "base/units.h"
#include "query/summary.h"

/* From this width on, tables have room for more columns. */
#define WIDE_PAGE 100

/* "1 read", "2,000 reads". */
struct counted_text {
    char text[80];
};

struct counted_text counted(u64 count, const char *one, const char *many);

/* Never "100%" or "0%" for what is not quite that. */
struct units_text share_text(u64 part, u64 whole);

/* A column of a table that is built by hand, shown on pages of at least `least_width`. */
struct page_column {
    const char *name;
    enum column_type type;
    int least_width;
};

/* Adds the cells whose columns fit the page, and with the first row the columns themselves. */
int page_table__add(struct table *table, const struct page *page, const struct page_column *columns,
                    const struct cell *cells, size_t count);
