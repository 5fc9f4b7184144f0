/*
 * Visits the block requests that pass a filter, checked and joined with their disks and origins.
 * For sums, totals.h is quicker. A session answers one of these calls at a time, though a visitor
 * on the calling thread may make another.
 */
#pragma once

#include "query/filter.h"
#include "query/histogram.h"
#include "query/parallel.h"

struct request {
    const struct request_record *record; /* as stored: prefer the checked fields below */
    u64 id; /* tells it from every other request of the session, whatever its device */
    u32 host;
    const struct disk_record *disk; /* NULL if its definition is missing */
    size_t disk_slot;               /* the disk's number in the session plus 1, or else 0 */
    bool counted;                   /* in totals across devices: see filter__choose_disks */
    bool repeats_mount;             /* its leading part: see filter__repeats_mount */
    enum op op;
    bool timed; /* if not, the durations are 0, and it belongs in no latency figure */
    s64 time_ns;
    s64 sector; /* -1 where it has none */
    u64 throttle_ns, queue_ns, device_ns, latency_ns;
    /* The parts that pass the filter, at least one, with the largest first; and their bytes. */
    const struct request_part *parts;
    size_t part_count;
    u64 bytes;
};

/* Rounding the running sums, not the shares, makes the shares add up exactly. */
static inline u64 exact_share(u64 whole, u64 before, u64 weight, u64 total)
{
    return (u64)((unsigned __int128)whole * (before + weight) / total) -
           (u64)((unsigned __int128)whole * before / total);
}

static inline s64 request__end(const struct request *request)
{
    return request->time_ns + (s64)request->latency_ns;
}

/* Its throttle_ns, if all of that was a wait for a tag or a rate limiter; else 0. */
static inline u64 request__tag_wait_ns(const struct request_record *record)
{
    bool known = !(record->flags & (REQUEST_CGROUP_THROTTLED | REQUEST_BAD_TIME));

    return known && record->throttle_ns < HISTOGRAM_MAX ? record->throttle_ns : 0;
}

/* An imported trace may lack the events that bound one of the two phases. */
static inline bool request__has_device_time(const struct request *request)
{
    return request->timed && !(request->record->flags & REQUEST_ISSUE_UNSEEN);
}

static inline bool request__has_queue_time(const struct request *request)
{
    return request__has_device_time(request) && !(request->record->flags & REQUEST_START_UNSEEN);
}

/* "ok", "unfinished", or an errno name. */
const char *request__status(const struct request *request);

/* Returns 0 to go on, a positive number to stop, or -errno. The request lasts for the call. */
typedef int (*request_visitor)(void *context, const struct request *request);

/* Which requests a filter's time range takes in. */
enum request_span {
    REQUESTS_BEGUN,     /* those allocated in it */
    REQUESTS_IN_FLIGHT, /* those that overlap it */
};

/*
 * In no order, on up to `workers` threads. `contexts` is an array with an item of `context_size`
 * bytes for each worker. Use parallel__workers(), or 1 to stay on the calling thread.
 */
int requests__scan(struct session *session, const struct filter *filter, enum request_span span,
                   request_visitor visit, void *contexts, size_t context_size, u32 workers);

/* In order of time_ns, across all hosts, on the calling thread and in bounded memory. */
int requests__by_time(struct session *session, const struct filter *filter, request_visitor visit,
                      void *context);

/*
 * The requests in flight on the same disk when this one began to wait for a tag or a rate limiter,
 * or else was allocated. A batch shares one time stamp, so there the order of completion decides.
 */
struct queued_before {
    u64 count;
    /* The largest group of them with one process and one cause. `task` may be NULL. */
    u64 most;
    const struct task_record *task;
    enum cause cause;
};

/* `ahead` is NULL unless it was asked for. */
typedef int (*slow_visitor)(void *context, const struct request *request,
                            const struct queued_before *ahead);

/*
 * The `limit` slowest (0 for all) by throttle_ns plus latency_ns, likewise on the calling thread
 * and in bounded memory. A filter's slower_than_ns, if it stands alone, applies to that sum.
 */
int requests__slowest(struct session *session, const struct filter *filter, u64 limit,
                      bool with_ahead, slow_visitor visit, void *context);
