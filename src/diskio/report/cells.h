/* What the block views share. */
#pragma once

#include "diskio/report/totals.h"
#include "query/origin_columns.h"

/* For a view of sums: hides the columns that would split its rows, and returns enum cost_keys. */
u32 origin__choose_keys(struct rows *rows, size_t first);

static inline struct cell cell__server(const struct disk_record *disk)
{
    return cell__text(disk && *disk->server ? disk->server : NULL);
}

static inline struct cell cell__disk(const struct disk_record *disk)
{
    return cell__text(disk ? disk->name : NULL);
}

static inline struct cell cell__percentile(const struct histogram *latency, double percent)
{
    return latency->count ? cell__count(histogram__percentile(latency, percent)) : (struct cell){0};
}

/* The sum or the maximum of a cost's latencies; unknown if none of its requests has one. */
static inline struct cell cell__latency(const struct cost_sums *sums, u64 ns)
{
    return cell__count_if(sums->latency_max_ns, ns);
}

/* These three are taken over the time that the disk was recorded, and unknown if it was none. */
struct cell cell__iops(const struct op_counts *counts, const struct disk_totals *disk);
struct cell cell__bandwidth(const struct disk_totals *disk, enum op op); /* for each second */
struct cell cell__depth(const struct disk_totals *disk);
struct cell cell__busy(const struct disk_totals *disk);

/* Whether the query folds several devices into one row, so that only one layer may take part. */
bool block__adds_devices(const struct query *query, const struct rows *rows, size_t device_column);
/* Says so if block requests were not traced, which an empty table would not. */
void block__remark_if_untraced(const struct query *query, struct rows *rows);

#define ESTIMATED_COLUMN                                                                           \
    {                                                                                              \
        "estimated", COLUMN_BOOL, FOLD_MAX, "monitor sampled stacks, so this share is an estimate" \
    }

/* What rows__show_containers takes, for these costs. */
u32 costs__container_keys(const cost_list *costs);
