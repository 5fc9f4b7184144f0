/* The ranks of a session's jobs, and the I/O of each. */
#pragma once

#include "query/view.h"
#include "result/records/block.h"

#define RANK_FILTERS (FILTER_TASK | FILTER_FILE | FILTER_FUNCTION | FILTER_TIME)

struct rank {
    u32 host, number, pid;
    s64 begin_ns, end_ns;
    s32 status; /* -1 unless its command was seen to end */
};

struct ranks {
    VEC(struct rank) list; /* by number, then host */
    VEC(struct membership) members;
};

/* What calls asked for and what devices did. */
struct rank_io {
    u64 calls, read_bytes, write_bytes, call_ns;
    u64 requests, device_read_bytes, device_write_bytes, latency_ns;
};

/* Some I/O of the rank at index `rank`. It lies within [low, high); high is 0 if that is unknown.
 */
struct rank_event {
    size_t rank;
    const struct file_record *file; /* may be NULL */
    struct rank_io io;
    u64 low, high;
    bool unplaced;    /* some of its calls have no known offset */
    bool syncs;       /* they are sync calls */
    enum cause cause; /* of a request */
};

typedef int (*rank_visitor)(void *context, const struct rank_event *event);

/* Remarks if there are no ranks. Needs ranks__free even if it fails. */
int ranks__read(struct ranks *ranks, struct session *session, struct rows *rows);
/*
 * Visits the ranks' calls, then their shares of block requests. Unless the query names files, it
 * leaves out the loading of libraries, and remarks on that.
 */
int ranks__scan(const struct ranks *ranks, const struct query *query, struct rows *rows,
                rank_visitor visit, void *context);
void ranks__free(struct ranks *ranks);

bool host__has_calls(const struct session *session, u32 host);
bool host__has_requests(const struct session *session, u32 host);

void rank_io__add(struct rank_io *into, const struct rank_io *from);
/* Fills a cell for each of RANK_IO_COLUMNS. What was not recorded is unknown, not 0. */
void rank_io__cells(const struct rank_io *io, bool calls, bool requests, struct cell *cells);

/* clang-format off */
#define RANK_IO_COLUMNS \
    {"calls", COLUMN_COUNT, FOLD_SUM, "file calls"}, \
    {"read_bytes", COLUMN_BYTES, FOLD_SUM, "read by those calls"}, \
    {"write_bytes", COLUMN_BYTES, FOLD_SUM, "written by those calls"}, \
    {"call_ns", COLUMN_DURATION, FOLD_SUM, "the sum of their durations"}, \
    {"requests", COLUMN_COUNT, FOLD_SUM, "block requests, on the ranks' own hosts"}, \
    {"device_read_bytes", COLUMN_BYTES, FOLD_SUM, "read by those requests"}, \
    {"device_write_bytes", COLUMN_BYTES, FOLD_SUM, "written by those requests"}, \
    {"latency_ns", COLUMN_DURATION, FOLD_SUM, "the sum of their latencies"}
/* clang-format on */
