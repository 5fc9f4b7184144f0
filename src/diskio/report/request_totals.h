/* Every sum over one host's requests, taken in one pass. Private to src/diskio. */
#pragma once

#include "base/idmap.h"
#include "diskio/report/chunk_index.h"
#include "diskio/report/totals.h"

struct disk_survey {
    struct op_totals ops[OP_COUNT];
    struct idmap costs[OP_COUNT]; /* struct cost_sums, by origin id */
    u64 in_flight_ns, busy_ns, depth_max;
};

struct survey {
    size_t slot_count;
    struct disk_survey *disks[]; /* by a request's disk_slot; NULL where there was none */
};

/* These two return NULL when out of memory. */
struct survey *survey__new(const struct session *session);
struct disk_survey *survey__disk(struct survey *survey, size_t slot);
void survey__free(struct survey *survey);

/*
 * Where the filter's time range ends for the rates, depth and busy time of disks: with the run, or
 * with the last of the targets' writes that --flush asked for.
 */
int survey__rates_end(struct session *session, u32 host, const struct filter *filter, s64 *to_ns);

/* Reads a host's chunks on every core. */
int survey__take(struct session *session, u32 host, const struct filter *filter,
                 struct survey **survey);

/*
 * The survey for a filter, whose devices are not applied: from memory, the index or a scan. It
 * lasts until the next call for that host.
 */
int survey__get(struct session *session, u32 host, const struct filter *filter,
                const struct survey **survey);
/* Takes in the host's index if it has a sound one, once. */
void survey__read_index(struct session *session, u32 host);
/* Gives every host its whole survey, and so its index, unless the filter has a time range. */
int survey__prepare(struct session *session, const struct filter *filter);
