/* The latencies of one of many groups, most of which have only a few. A zeroed one is empty. */
#pragma once

#include "base/vec.h"
#include "query/histogram.h"

struct latencies {
    VEC(u64) few;
    struct histogram *many; /* which takes kilobytes */
};

/* These three return 0 or -ENOMEM. */
int latencies__add(struct latencies *latencies, u64 value);
int latencies__merge(struct latencies *into, const struct latencies *from);
/* Puts them all into `many`. */
int latencies__pack(struct latencies *latencies);
/* Leaves it empty. */
void latencies__free(struct latencies *latencies);
