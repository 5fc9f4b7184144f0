/*
 * A histogram of durations, or of any other quantity, that can be merged with others.
 *
 * Values fall into ranges with round bounds (0, 1, 2, 5, 10, 20, 50...), whose counts are exact.
 * Each range has 128 equal slots, and a percentile is the middle of its slot. The widest slots for
 * their values are those at the foot of a range from 2 to 5, which gives an error of at most
 * 3 / 128 / 2 / 2, or 0.6%. A zeroed histogram is empty.
 */
#pragma once

#include "base/types.h"

#define HISTOGRAM_RANGES 52
#define HISTOGRAM_SLOTS 128
/* Larger values count as this: over two years, in ns. */
#define HISTOGRAM_MAX (1ULL << 56)

struct histogram {
    u64 count, min, max;
    u64 *slots[HISTOGRAM_RANGES]; /* NULL for a range that is empty */
};

/* These two return 0 or -ENOMEM. */
int histogram__add(struct histogram *histogram, u64 value);
int histogram__merge(struct histogram *into, const struct histogram *from);
/* Leaves it empty. */
void histogram__free(struct histogram *histogram);

/* The least value that `percent` of the values do not exceed. 0 for an empty histogram. */
u64 histogram__percentile(const struct histogram *histogram, double percent);

/* Range r holds the values from bound r up to, but not including, bound r + 1. */
u64 histogram__bound(size_t range);
size_t histogram__range_of(u64 value);
u64 histogram__range_count(const struct histogram *histogram, size_t range);

/* Range 0 is of 0 bytes, and range r > 0 of 2^(r-1) up to, but not including, 2^r. */
#define SIZE_RANGES 33

static inline u64 size_range__bound(size_t range)
{
    return range ? 1ULL << (range - 1) : 0;
}

static inline size_t size_range__of(u32 bytes)
{
    return bytes ? 32 - __builtin_clz(bytes) : 0;
}
