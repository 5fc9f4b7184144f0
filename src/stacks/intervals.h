/* Finds which of many ranges of addresses, which may nest or overlap, holds an address. */
#pragma once

#include "base/vec.h"

struct interval {
    u64 start, end;
    u64 reach; /* the furthest end up to this interval; intervals__sort sets it */
    u64 value;
};

/* A zeroed list is empty. */
struct intervals {
    struct interval *items;
    size_t count, capacity;
};

/* Ignores an empty range. Returns 0 or -ENOMEM. */
int intervals__add(struct intervals *intervals, u64 start, u64 end, u64 value);
/* Call this after adding and before finding. */
void intervals__sort(struct intervals *intervals);
/* Of those that hold the address, the one that starts last, and then has the highest value. */
const struct interval *intervals__find(const struct intervals *intervals, u64 address);
/* The one that comes after `interval` in that order, or NULL. */
const struct interval *intervals__find_next(const struct intervals *intervals,
                                            const struct interval *interval, u64 address);
