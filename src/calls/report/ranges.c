#include "calls/report/ranges.h"

#define UNTIDY_ALLOWANCE 1024

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct range *)a)->begin, ((const struct range *)b)->begin);
}

static void tidy(struct ranges *ranges)
{
    struct range *items = ranges->list.items;
    size_t kept = 0;

    if (ranges->tidy == ranges->list.count)
        return;
    vec_sort(&ranges->list, compare_ranges);
    vec_each(range, &ranges->list) {
        if (kept && range->begin <= items[kept - 1].end)
            items[kept - 1].end = MAX(items[kept - 1].end, range->end);
        else
            items[kept++] = *range;
    }
    ranges->tidy = ranges->list.count = kept;
}

int ranges__add(struct ranges *ranges, u64 begin, u64 end)
{
    struct range *last = ranges->list.count ? &ranges->list.items[ranges->list.count - 1] : NULL;

    if (begin >= end)
        return 0;
    if (last && begin >= last->begin && begin <= last->end) {
        last->end = MAX(last->end, end);
        return 0;
    }
    if (ranges->list.count > 2 * ranges->tidy + UNTIDY_ALLOWANCE)
        tidy(ranges);
    return vec_push(&ranges->list, (struct range){begin, end});
}

u64 ranges__overlap(struct ranges *ranges, u64 begin, u64 end)
{
    tidy(ranges);
    const struct range *items = ranges->list.items;
    size_t low = 0, high = ranges->list.count;
    u64 bytes = 0;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (items[middle].end <= begin)
            low = middle + 1;
        else
            high = middle;
    }
    for (; begin < end && low < ranges->list.count && items[low].begin < end; low++)
        bytes += MIN(items[low].end, end) - MAX(items[low].begin, begin);
    return bytes;
}

void ranges__free(struct ranges *ranges)
{
    vec_free(&ranges->list);
    ranges->tidy = 0;
}
