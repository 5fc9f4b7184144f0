#include "query/histogram.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"

/* clang-format off */
#define DECADE(unit) (unit), 2 * (unit), 5 * (unit)
#define MILLENNIUM(unit) DECADE(unit), DECADE(10 * (unit)), DECADE(100 * (unit))
static const u64 bounds[] = {
    0,
    MILLENNIUM(1ULL), MILLENNIUM(1000ULL), MILLENNIUM(1000000ULL), MILLENNIUM(1000000000ULL),
    MILLENNIUM(1000000000000ULL), MILLENNIUM(1000000000000000ULL),
};
/* clang-format on */

u64 histogram__bound(size_t range)
{
    return bounds[range];
}

size_t histogram__range_of(u64 value)
{
    value = MIN(value, HISTOGRAM_MAX);
    /* There are 0.903 ranges to a bit, so this starts at the answer or just below it. */
    size_t range = value ? (size_t)(63 - __builtin_clzll(value)) * 9 / 10 : 0;

    while (value >= bounds[range + 1])
        range++;
    return range;
}

static u64 width_of(size_t range)
{
    return bounds[range + 1] - bounds[range];
}

static u64 *slots_of(struct histogram *histogram, size_t range)
{
    if (!histogram->slots[range])
        histogram->slots[range] = calloc(HISTOGRAM_SLOTS, sizeof(u64));
    return histogram->slots[range];
}

static void widen(struct histogram *histogram, u64 count, u64 min, u64 max)
{
    histogram->min = histogram->count ? MIN(histogram->min, min) : min;
    histogram->max = MAX(histogram->max, max);
    histogram->count += count;
}

int histogram__add(struct histogram *histogram, u64 value)
{
    value = MIN(value, HISTOGRAM_MAX);
    size_t range = histogram__range_of(value);
    u64 *slots = slots_of(histogram, range);

    if (!slots)
        return fail_memory();
    slots[(value - bounds[range]) * HISTOGRAM_SLOTS / width_of(range)]++;
    widen(histogram, 1, value, value);
    return 0;
}

int histogram__merge(struct histogram *into, const struct histogram *from)
{
    for (size_t range = 0; range < HISTOGRAM_RANGES; range++) {
        if (!from->slots[range])
            continue;
        u64 *slots = slots_of(into, range);

        if (!slots)
            return fail_memory();
        for (size_t slot = 0; slot < HISTOGRAM_SLOTS; slot++)
            slots[slot] += from->slots[range][slot];
    }
    if (from->count)
        widen(into, from->count, from->min, from->max);
    return 0;
}

void histogram__free(struct histogram *histogram)
{
    for (size_t range = 0; range < HISTOGRAM_RANGES; range++)
        free(histogram->slots[range]);
    *histogram = (struct histogram){0};
}

/* The least whole number that falls into this slot or a later one. */
static u64 slot_start(size_t range, size_t slot)
{
    return bounds[range] + (slot * width_of(range) + HISTOGRAM_SLOTS - 1) / HISTOGRAM_SLOTS;
}

u64 histogram__percentile(const struct histogram *histogram, double percent)
{
    /* The small allowance keeps 99.9% of 1,000 from rounding up to the 1,000th value. */
    double rank = ceil((double)histogram->count * percent / 100 * (1 - 1e-14));
    u64 seen = 0;

    if (rank <= 1)
        return histogram->min;
    for (size_t range = 0; rank < (double)histogram->count && range < HISTOGRAM_RANGES; range++) {
        for (size_t slot = 0; histogram->slots[range] && slot < HISTOGRAM_SLOTS; slot++) {
            seen += histogram->slots[range][slot];
            if ((double)seen < rank)
                continue;
            u64 middle = (slot_start(range, slot) + slot_start(range, slot + 1) - 1) / 2;

            return MIN(MAX(middle, histogram->min), histogram->max);
        }
    }
    return histogram->max;
}

u64 histogram__range_count(const struct histogram *histogram, size_t range)
{
    u64 count = 0;

    for (size_t slot = 0; histogram->slots[range] && slot < HISTOGRAM_SLOTS; slot++)
        count += histogram->slots[range][slot];
    return count;
}
