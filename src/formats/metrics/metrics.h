/* What the metrics have counted since the collection began. */
#pragma once

#include "base/buffer.h"
#include "formats/metrics/series.h"
#include "query/interval.h"

/* From 20 us to 20 s, in the ranges of query/histogram.h, and then all that is longer. */
#define FIRST_BUCKET_NS (20 * NS_PER_US)
#define BUCKETS 20

struct op_numbers {
    u64 requests, bytes, errors, throttle_ns, latency_ns;
    u64 buckets[BUCKETS];
};

struct device_numbers {
    struct op_numbers ops[OP_COUNT];
    /* Gauges. */
    u64 stuck_ns;
    u64 kind, stacked; /* an enum device_kind plus 1, or 0 */
};

/* Of a container or a function. */
struct cost_numbers {
    u64 latency_ns, read_bytes, write_bytes;
};

enum save_outcome {
    SAVE_DONE,
    SAVE_SKIPPED,
    SAVE_FAILED,
    SAVE_OUTCOMES,
};

struct metrics {
    struct series_set devices, containers, functions, losses;
    u64 thread_ns, hook_ns, incidents, saves[SAVE_OUTCOMES];
    u64 thread_stuck_ns; /* in the latest interval */
    s64 stuck_until_ns;  /* the last sight of anything stuck */
    bool saving;         /* with --save-on-slow */
    struct buffer labels;
};

struct metrics metrics__make(void);
int metrics__add(struct metrics *metrics, const struct interval *interval);
/* `interval` is the one that was added last. */
void metrics__print(const struct metrics *metrics, const struct interval *interval,
                    struct buffer *out);
void metrics__free(struct metrics *metrics);
