/* Every sum over one host's requests, taken in one pass. Private to src/diskio. */
#pragma once

#include "base/idmap.h"
#include "diskio/report/chunk_index.h"
#include "diskio/report/totals.h"

struct disk_sums {
    struct op_totals ops[OP_COUNT];
    struct idmap costs[OP_COUNT]; /* struct cost_sums, by origin id */
    u64 in_flight_ns, busy_ns, depth_max;
};

struct request_totals {
    size_t slot_count;
    struct disk_sums *disks[]; /* by a request's disk_slot; NULL where there was none */
};

/* These two return NULL when out of memory. */
struct request_totals *request_totals__new(const struct session *session);
struct disk_sums *request_totals__disk(struct request_totals *host_totals, size_t slot);
void request_totals__free(struct request_totals *host_totals);

/*
 * Where the filter's time range ends for the rates, depth and busy time of disks: with the run, or
 * with the last of the targets' writes that --flush asked for.
 */
int request_totals__rates_end(struct session *session, u32 host, const struct filter *filter,
                              s64 *to_ns);

/* Reads a host's chunks on every core. */
int request_totals__scan(struct session *session, u32 host, const struct filter *filter,
                         struct request_totals **host_totals);

/*
 * The totals for a filter, whose devices are not applied: from memory, the index or a scan. They
 * last until the next call for that host.
 */
int request_totals__get(struct session *session, u32 host, const struct filter *filter,
                        const struct request_totals **host_totals);
/* Takes in the host's index if it has a sound one, once. */
void request_totals__read_index(struct session *session, u32 host);
/* Gives every host its unfiltered totals, and so its index, unless the filter has a time range. */
int request_totals__prepare(struct session *session, const struct filter *filter);
