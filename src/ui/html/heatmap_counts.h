/* Every request, counted by its kind and by its slice of time. Private to src/ui/html. */
#pragma once

#include "diskio/report/requests.h"
#include "ui/html/page_data.h"

/* The requests with one disk, operation, latency bucket and size bucket. */
struct kind {
    size_t disk_slot;
    enum op op;
    int latency; /* -1 where it is not known */
    int size;
    u64 count;
    u64 slowest; /* how many of them are kept for being among the slowest of all */
    u64 sampled; /* and how many of the others are kept */
};

struct census {
    s64 from_ns, to_ns, slice_ns;
    u64 count, most_cells;
    VEC(struct kind) kinds;
    struct idmap kind_numbers, cells;
};

/* Slices are as short as the page's allowance permits. Free it after a failure too. */
int census__take(struct census *census, const struct pack *pack);
void census__free(struct census *census);

/* Adds the kind if it is new, which may move the others. NULL when out of memory. */
struct kind *census__kind(struct census *census, const struct request *request);

/* Fills an empty table with a row for each kind in each slice. */
int census__list_cells(const struct census *census, struct table *table);
