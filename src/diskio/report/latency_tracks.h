/* The tracks of one disk's latencies. */
#pragma once

#include "query/tracks.h"

/* Each interval's latencies so far. A zeroed one is empty. */
struct interval_latencies {
    struct idmap by_interval; /* struct latencies */
};

/* For a request that completed at `end_ns`. These three return 0 or -ENOMEM. */
int interval_latencies__add(struct interval_latencies *all, const struct tracks *tracks, s64 end_ns,
                            u64 latency_ns);
int interval_latencies__merge(struct interval_latencies *into,
                              const struct interval_latencies *from);
/* Makes the tracks, unless it is empty. */
int interval_latencies__draw(struct interval_latencies *all, struct tracks *tracks, u32 host,
                             const char *disk);
void interval_latencies__free(struct interval_latencies *all);
