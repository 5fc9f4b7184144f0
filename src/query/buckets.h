/* The two histograms of an operation, seen alike. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "query/histogram.h"

enum axis {
    AXIS_LATENCY,
    AXIS_SIZE,
    AXIS_COUNT,
};

/* Bucket b holds the values from bound b up to, but not including, bound b + 1. */
static inline size_t axis__buckets(enum axis axis)
{
    return axis == AXIS_LATENCY ? HISTOGRAM_RANGES : SIZE_RANGES;
}

static inline u64 axis__bound(enum axis axis, size_t bucket)
{
    return axis == AXIS_LATENCY ? histogram__bound(bucket) : size_range__bound(bucket);
}

static inline struct units_text axis__bound_text(enum axis axis, size_t bucket)
{
    u64 bound = axis__bound(axis, bucket);

    return axis == AXIS_LATENCY ? units__duration((s64)bound) : units__size((double)bound);
}

/* The buckets from `first` up to, but not including, `end`: "200-500 us", "0.5-1 ms". */
static inline struct units_text axis__range_text(enum axis axis, size_t first, size_t end)
{
    struct units_text low = axis__bound_text(axis, first), high = axis__bound_text(axis, end);
    double in_high_unit =
        strtod(high.text, NULL) * (double)axis__bound(axis, first) / (double)axis__bound(axis, end);
    struct units_text range;

    if (in_high_unit >= 0.5 || !first)
        snprintf(low.text, sizeof(low.text), "%.9g", in_high_unit);
    snprintf(range.text, sizeof(range.text), "%.15s-%.15s", low.text, high.text);
    return range;
}
