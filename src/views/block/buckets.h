/* The two histograms of an operation, seen alike. */
#pragma once

#include "base/units.h"
#include "correlate/totals.h"

enum metric {
    METRIC_LATENCY,
    METRIC_SIZE,
    METRIC_COUNT,
};

/* Bucket b holds the values from bound b up to, but not including, bound b + 1. */
static inline size_t metric__buckets(enum metric metric)
{
    return metric == METRIC_LATENCY ? HISTOGRAM_RANGES : SIZE_RANGES;
}

static inline u64 metric__bound(enum metric metric, size_t bucket)
{
    return metric == METRIC_LATENCY ? histogram__bound(bucket) : size_range__bound(bucket);
}

static inline struct units_text metric__bound_text(enum metric metric, size_t bucket)
{
    u64 bound = metric__bound(metric, bucket);

    return metric == METRIC_LATENCY ? units__duration((s64)bound) : units__size((double)bound);
}

static inline u64 metric__count(enum metric metric, const struct op_totals *totals, size_t bucket)
{
    return metric == METRIC_LATENCY ? histogram__range_count(&totals->latency, bucket)
                                    : totals->counts.sizes[bucket];
}
