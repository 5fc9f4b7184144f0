/* The two histograms of an operation, seen alike. */
#pragma once

#include <stdio.h>

#include "base/units.h"
#include "diskio/report/totals.h"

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

/* The buckets from `first` up to, but not including, `end`: "200-500 us", "0.5-1 ms". */
static inline struct units_text metric__range_text(enum metric metric, size_t first, size_t end)
{
    struct units_text low = metric__bound_text(metric, first),
                      high = metric__bound_text(metric, end);
    double in_high_unit = strtod(high.text, NULL) * (double)metric__bound(metric, first) /
                          (double)metric__bound(metric, end);
    struct units_text range;

    if (in_high_unit >= 0.5 || !first)
        snprintf(low.text, sizeof(low.text), "%.9g", in_high_unit);
    snprintf(range.text, sizeof(range.text), "%.15s-%.15s", low.text, high.text);
    return range;
}

static inline u64 metric__count(enum metric metric, const struct op_totals *totals, size_t bucket)
{
    return metric == METRIC_LATENCY ? histogram__range_count(&totals->latency, bucket)
                                    : totals->counts.sizes[bucket];
}
