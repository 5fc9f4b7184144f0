/* Finds which of many ranges of addresses, which may nest or overlap, holds an address. */
#pragma once

#include "base/vec.h"

struct span {
    u64 start, end;
    u64 reach; /* the furthest end up to this span; spans__sort sets it */
    u64 value;
};

/* A zeroed list is empty. */
struct spans {
    struct span *items;
    size_t count, capacity;
};

/* Ignores an empty range. Returns 0 or -ENOMEM. */
int spans__add(struct spans *spans, u64 start, u64 end, u64 value);
/* Call this after adding and before finding. */
void spans__sort(struct spans *spans);
/* Of those that hold the address, the one that starts last, and then has the highest value. */
const struct span *spans__find(const struct spans *spans, u64 address);
/* The one that comes after `span` in that order, or NULL. */
const struct span *spans__find_next(const struct spans *spans, const struct span *span,
                                    u64 address);
