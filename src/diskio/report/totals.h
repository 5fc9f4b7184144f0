/*
 * Sums over the block requests that pass a filter: by disk, and by origin. The index answers where
 * it can, and otherwise all cores scan. Requests that were counted but lost are included, with an
 * unknown origin, unless the filter asks about something that was lost with them.
 */
#pragma once

#include "query/buckets.h"
#include "query/filter.h"
#include "query/groups.h"

/* Only u64 fields, which add up. */
struct op_counts {
    u64 requests, bytes; /* lost ones included */
    u64 lost, lost_bytes, empty_writes;
    u64 errors, unfinished, untimed, requeues;
    u64 denials; /* errors that are a server's proper answer, such as that a file does not exist */
    u64 throttle_ns, queue_ns, device_ns;
    /* Timed requests for which a phase is unknown, and what they added to its sum. */
    u64 queue_unknown, queue_unknown_ns, device_unknown, device_unknown_ns;
    u64 late_requests, late_bytes; /* begun after the time that rates are taken over */
    u64 own_requests, own_bytes;   /* left out of the rest */
    u64 sizes[SIZE_RANGES];
};

struct op_totals {
    struct op_counts counts;
    struct histogram latency;
};

/* Returns 0 or -ENOMEM. Free `into` with histogram__free(&into->latency). */
int op_totals__merge(struct op_totals *into, const struct op_totals *from);

static inline u64 axis__count(enum axis axis, const struct op_totals *totals, size_t bucket)
{
    return axis == AXIS_LATENCY ? histogram__range_count(&totals->latency, bucket)
                                : totals->counts.sizes[bucket];
}

struct disk_totals {
    u32 host;
    const struct disk_record *disk; /* NULL for the requests whose disk is not defined */
    bool counted;                   /* in totals across devices: see filter__choose_disks */
    struct op_totals ops[OP_COUNT];
    s64 recorded_ns; /* the time that rates are taken over */
    u64 in_flight_ns, busy_ns, depth_max;
};

typedef VEC(struct disk_totals) disk_totals_list;

/* One for each disk that did anything, be it only platio's own I/O. Free it after a failure too. */
int totals__by_disk(struct session *session, const struct filter *filter, disk_totals_list *list);
void disk_totals_list__free(disk_totals_list *list);

/* Only the disk, operation and rough time of a lost request are known. */
bool filter__admits_lost(const struct filter *filter);
/* Adds a disk's operations together. */
int disk_totals__sum(const struct disk_totals *disk, struct op_totals *sum);

/* Depth and busy time come from timed requests, and say nothing where those are the minority. */
static inline bool depth_is_known(u64 requests, u64 untimed)
{
    return 2 * untimed <= requests;
}

bool disk_totals__has_depth(const struct disk_totals *disk);

/* With BY_DISK: also the disks that totals leave out. */
#define EVERY_LAYER BY_OWN
/* In place of keys, and quicker: each origin, operation and disk has one cost, or a few. */
#define UNGROUPED (BY_OWN << 1)
/* Makes up for stacks that were not sampled: see estimates.h. */
#define ESTIMATED (BY_OWN << 2)
/* With that, where files are not shown: the stacks that were sampled on one stand for others too.
 */
#define ACROSS_FILES (BY_OWN << 3)

struct cost_sums {
    u64 requests;        /* those of which it is the largest origin, so that they add up */
    u64 shared_requests; /* those of which it is a smaller one */
    u64 errors;          /* among `requests` */
    u64 bytes, latency_ns;
    u64 latency_max_ns; /* of a whole request */
    bool at_least;      /* `bytes` may be too few */
};

void cost_sums__add(struct cost_sums *into, const struct cost_sums *from);

/* What is not among the keys is that of the part that took longest. */
struct cost {
    u32 host;
    const struct origin *origin;
    const struct disk_record *disk;
    enum op op;
    struct cost_sums sums;
    u64 read_bytes, write_bytes;
    u64 longest_ns; /* of that part */
    bool counted;   /* in totals across devices */
    bool estimated;
};

typedef VEC(struct cost) cost_list;

/* By latency_ns, descending. `keys` holds enum group_key values. Free it after a failure too. */
int totals__by_origin(struct session *session, const struct filter *filter, u32 keys,
                      cost_list *list);

/*
 * The same for writers that the kernel paused, with the pauses as `requests` and their time as
 * latency; and for the `bytes` that were still dirty at the end.
 */
int totals__stalls(struct session *session, const struct filter *filter, u32 keys, cost_list *list);
int totals__dirty(struct session *session, const struct filter *filter, u32 keys, cost_list *list);

/*
 * Equal filters have equal keys, in which devices count only with `without_servers`. From malloc;
 * NULL when out of memory.
 */
char *request_totals__filter_key(const struct filter *filter);
