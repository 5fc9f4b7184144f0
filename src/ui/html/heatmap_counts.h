/* Every request, counted by its class and by its slice of time. Private to src/ui/html. */
#pragma once

#include "query/groups.h"
#include "ui/html/page_data.h"

/* The columns of `requests` that a row given to these functions begins with. */
#define CLASS_COLUMNS "time_ns,disk_slot,op_number,bytes,latency_ns,errno,parts,part_count,counted"
enum {
    CLASS_TIME,
    CLASS_DISK_SLOT,
    CLASS_OP,
    CLASS_BYTES,
    CLASS_LATENCY,
    CLASS_ERRNO,
    CLASS_PARTS,
    CLASS_PART_COUNT,
    CLASS_COUNTED,
    CLASS_COLUMN_COUNT
};

/* What the requests of one class have in common. The page calls a class a kind. */
struct class_key {
    u32 disk_slot, op, failed;
    s32 latency_bucket; /* -1 where it is not known */
    s32 size_bucket;
    u32 counted; /* in totals across devices */
};

struct class_counts {
    u64 count;
    u64 slowest;      /* how many of them are kept for being among the slowest of all */
    u64 sampled;      /* and how many of the others are kept */
    u64 left, wanted; /* while they are sampled: those yet to come, and those yet to be kept */
};

struct heatmap {
    s64 from_ns, to_ns, slice_ns;
    u64 count, most_cells;
    struct groups classes; /* struct class_counts, by struct class_key */
    struct idmap cells;
};

/* Slices are as short as the page's allowance permits. Free it after a failure too. */
int heatmap__count(struct heatmap *heatmap, const struct page_data *data);
void heatmap__free(struct heatmap *heatmap);
/* The number of a request's class, which is added if it is new; or -ENOMEM. */
long heatmap__class(struct heatmap *heatmap, const struct cell *request);
/* Each fills an empty table: with a row for each class, and for each class in each slice. */
int heatmap__list_classes(const struct heatmap *heatmap, struct table *table);
int heatmap__list_cells(const struct heatmap *heatmap, struct table *table);
