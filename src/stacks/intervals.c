#include "stacks/intervals.h"

int intervals__add(struct intervals *intervals, u64 start, u64 end, u64 value)
{
    return start < end ? vec_push(intervals, (struct interval){start, end, 0, value}) : 0;
}

static int by_start(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->value, b->value);
}

void intervals__sort(struct intervals *intervals)
{
    u64 reach = 0;

    vec_sort(intervals, by_start);
    vec_each(interval, intervals)
        interval->reach = reach = MAX(reach, interval->end);
}

const struct interval *intervals__find(const struct intervals *intervals, u64 address)
{
    size_t low = 0;

    for (size_t high = intervals->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (intervals->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? intervals__find_next(intervals, intervals->items + low, address) : NULL;
}

const struct interval *intervals__find_next(const struct intervals *intervals,
                                            const struct interval *interval, u64 address)
{
    for (size_t i = interval - intervals->items; i-- > 0 && intervals->items[i].reach > address;)
        if (intervals->items[i].end > address)
            return &intervals->items[i];
    return NULL;
}
