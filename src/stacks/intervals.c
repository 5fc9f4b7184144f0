#include "stacks/intervals.h"

int spans__add(struct spans *spans, u64 start, u64 end, u64 value)
{
    return start < end ? vec_push(spans, (struct span){start, end, 0, value}) : 0;
}

static int by_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->value, b->value);
}

void spans__sort(struct spans *spans)
{
    u64 reach = 0;

    vec_sort(spans, by_start);
    vec_each(span, spans)
        span->reach = reach = MAX(reach, span->end);
}

const struct span *spans__find(const struct spans *spans, u64 address)
{
    size_t low = 0;

    for (size_t high = spans->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (spans->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? spans__find_next(spans, spans->items + low, address) : NULL;
}

const struct span *spans__find_next(const struct spans *spans, const struct span *span, u64 address)
{
    for (size_t i = span - spans->items; i-- > 0 && spans->items[i].reach > address;)
        if (spans->items[i].end > address)
            return &spans->items[i];
    return NULL;
}
