/* Tells a wake-up which request caused it, from whichever hook there is on block_rq_complete. */
#pragma once

#include "probe/core.bpf.h"

struct request___completion {
    unsigned int __data_len;
    u64 __sector, start_time_ns;
} CORE;

/* The request that this CPU last began to complete. */
struct completion {
    struct request___completion *request;
    u64 sector, began_ns;
};

PROBE_MAP(shared_completions, PERCPU_ARRAY, struct completion, 1, 0);

INLINE struct completion *last_completion(void)
{
    return map_at(&shared_completions, 0);
}

/* A run that is skipped leaves the completion that it interrupted in place, and loses no event. */
INLINE void probe_note_completion(struct request___completion *request)
{
    struct completion *last = last_completion();

    if (last)
        *last =
            (struct completion){request, KREAD(request, __sector), KREAD(request, start_time_ns)};
}

/* The block layer clears a request's length only after it has ended the request's bios. */
INLINE bool still_completing(const struct completion *last)
{
    struct request___completion *request = last->request;

    return request && KTRY(request, __data_len) && KTRY(request, __sector) == last->sector &&
           KTRY(request, start_time_ns) == last->began_ns;
}
