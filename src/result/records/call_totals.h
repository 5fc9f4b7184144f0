/* Adds calls up into call_total records. */
#pragma once

#include "base/pool.h"
#include "result/records/call_counts.h"

struct writer;

/* A record together with the lists that it points to. */
struct call_total_buffer {
    struct call_total_record record;
    u64 sizes[CALL_BUCKETS], durations[CALL_BUCKETS];
    u64 region_calls[CALL_REGIONS], region_bytes[CALL_REGIONS];
};

/* How many of its calls moved data, and how many of those have a known offset. */
u64 call_total__transfers(const struct call_total_record *total);
u64 call_total__placed(const struct call_total_record *total);
void call_sums__merge(struct call_sums *sums, const struct call_sums *more);
const struct call_total_record *call_counts__record(const struct call_counts *counts,
                                                    struct call_total_buffer *buffer);
/* The total of just one call. */
const struct call_total_record *call__as_total(const struct call_record *call,
                                               struct call_total_buffer *buffer);

/* A zeroed table is empty. */
struct call_totals {
    struct pool keys;
    VEC(struct call_counts) counts;
};

int call_totals__add(struct call_totals *totals, const struct call_record *call, u32 region_shift);
int call_totals__merge(struct call_totals *totals, const struct call_counts *more);
/* Writes the totals and empties the table. */
int call_totals__write(struct call_totals *totals, struct writer *writer);
void call_totals__free(struct call_totals *totals);
