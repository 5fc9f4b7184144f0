#include "diskio/report/depth.h"

#include <string.h>

#define DIGIT_BITS 10
#define DIGITS (1 << DIGIT_BITS)

int depth__cut(struct depth *depth, u64 before_ns, struct depth_slice *slice)
{
    size_t kept = 0;

    *slice =
        (struct depth_slice){{0}, depth->cut_ns, MAX(before_ns, depth->cut_ns), depth->in_flight};
    if (vec_reserve(&slice->events, depth->pending.count))
        return -ENOMEM;
    vec_each(event, &depth->pending) {
        if (*event / 2 >= slice->to_ns) {
            depth->pending.items[kept++] = *event;
            continue;
        }
        /* An event lies before the slice only if its chunk's header was wrong about its times. */
        u64 time_ns = MAX(*event / 2, slice->from_ns) - slice->from_ns;

        slice->events.items[slice->events.count++] = 2 * time_ns + (*event & 1);
        depth->in_flight += (s64)(*event & 1) * 2 - 1;
    }
    depth->pending.count = depth->left_over = kept;
    depth->cut_ns = slice->to_ns;
    return 0;
}

/* Returns whichever of the two arrays holds the sorted events. */
static u64 *radix_sort(u64 *from, u64 *to, size_t count)
{
    u64 bits = 0;

    for (size_t i = 0; i < count; i++)
        bits |= from[i];
    for (int shift = 0; shift < 64 && bits >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = {0};
        u64 *emptied = from;

        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i] >> shift) % DIGITS]++] = from[i];
        from = to;
        to = emptied;
    }
    return from;
}

int depth_slice__measure(struct depth_slice *slice, u64 *deepest, u64 *busy_ns)
{
    size_t count = slice->events.count;
    u64 *spare = reallocarray(NULL, count + 1, sizeof(*spare));

    if (!spare) {
        vec_free(&slice->events);
        return fail_memory();
    }
    const u64 *events = radix_sort(slice->events.items, spare, count);
    s64 in_flight = slice->in_flight, most = 0;
    u64 at = 0, busy = 0;

    for (size_t i = 0; i < count; i++) {
        busy += in_flight > 0 ? events[i] / 2 - at : 0;
        at = events[i] / 2;
        in_flight += (s64)(events[i] & 1) * 2 - 1;
        most = MAX(most, in_flight);
    }
    *busy_ns += busy + (in_flight > 0 ? slice->to_ns - slice->from_ns - at : 0);
    *deepest = MAX(*deepest, (u64)most);
    free(spare);
    vec_free(&slice->events);
    return 0;
}
