/*
 * Follows the number of requests in flight on one disk, from starts and ends that arrive out of
 * order. Private to src/diskio.
 *
 * Once no event can still arrive before some time, the events up to it are cut off as a slice. A
 * slice knows the depth at its start, so any thread can sort and measure it on its own.
 */
#pragma once

#include "base/vec.h"

/* An event is twice its time, from 0, plus 1 for a start: at one moment ends come first. */
typedef VEC(u64) depth_events;

struct depth {
    depth_events pending;
    size_t left_over; /* by the last cut */
    u64 cut_ns;
    s64 in_flight; /* at cut_ns */
};

struct depth_slice {
    depth_events events;
    u64 from_ns, to_ns;
    s64 in_flight;
};

static inline int depth_events__add(depth_events *events, u64 start_ns, u64 end_ns)
{
    if (vec_reserve(events, events->count + 2))
        return -ENOMEM;
    events->items[events->count++] = 2 * start_ns + 1;
    events->items[events->count++] = 2 * end_ns;
    return 0;
}

/* Whether enough has arrived that a cut, which looks at every pending event, pays. */
static inline bool depth__is_due(const struct depth *depth)
{
    return depth->pending.count > 2 * depth->left_over;
}

int depth__cut(struct depth *depth, u64 before_ns, struct depth_slice *slice);
/* Raises `deepest` and adds to `busy_ns`. Frees the slice's events, even if it fails. */
int depth_slice__measure(struct depth_slice *slice, u64 *deepest, u64 *busy_ns);
