/* Which part of a session a query is about. Start from FILTER_ALL. */
#pragma once

#include <stdint.h>

#include "base/vec.h"
#include "platform/container.h"
#include "query/session.h"

struct filter {
    VEC(const char *) devices; /* names or paths; each takes in what lies beneath it */
    u32 ops, causes;           /* a bit for each enum op or enum cause; 0 for all */
    u32 pid;                   /* 0 for all */
    const char *process, *file_glob, *function, *cgroup;
    struct container_choice containers;
    s64 slower_than_ns, faster_than_ns; /* [slower, faster) */
    u64 min_bytes, max_bytes;           /* of a request, inclusive */
    s64 from_ns, to_ns;                 /* [from, to) */
    bool by_completion;                 /* that range takes in the requests that ended in it */
    s64 kept_from_ns; /* 0, or where --keep-last cut: sums that reach further back are cut too */
    bool with_own;    /* platio's own I/O too */
    bool without_servers; /* leaves out the requests that filter__repeats_mount names */
    bool without_depth;   /* totals leave queue depths and busy times at 0, which is quicker */
};

#define FILTER_ALL                                                                                 \
    ((struct filter){.faster_than_ns = INT64_MAX,                                                  \
                     .max_bytes = UINT64_MAX,                                                      \
                     .from_ns = INT64_MIN,                                                         \
                     .to_ns = INT64_MAX})

/* The groups of filters, for a view to say which it can honour. */
enum filter_kind {
    FILTER_DEVICE = 1 << 0,
    FILTER_REQUEST = 1 << 1, /* op, cause, size */
    FILTER_TASK = 1 << 2,    /* pid, process, cgroup, containers */
    FILTER_FILE = 1 << 3,
    FILTER_FUNCTION = 1 << 4,
    FILTER_DURATION = 1 << 5,
    FILTER_TIME = 1 << 6,
    FILTER_ANY = (1 << 7) - 1,
};

/* The kinds that this filter narrows. */
u32 filter__kinds(const struct filter *filter);
/* The filter with just these of its kinds, for a view that honours no others. */
struct filter filter__only(const struct filter *filter, u32 kinds);
/* Fails, listing the recorded devices, if a named device is not in the session. */
int filter__check(const struct filter *filter, const struct session *session);

/* What is unknown (NULL) passes only if the filter does not ask about it. */
bool filter__task(const struct filter *filter, const struct task_record *task);
bool filter__file(const struct filter *filter, const struct file_record *file);
bool filter__stack(const struct filter *filter, const struct stack *stack);
bool filter__origin(const struct filter *filter, const struct origin *origin);
bool filter__disk(const struct filter *filter, const struct session *session,
                  const struct disk_record *disk);

/* How a disk passes a filter. */
enum disk_choice {
    DISK_LEFT_OUT,
    DISK_SHOWN,   /* but its I/O is counted at another layer */
    DISK_COUNTED, /* totals across devices take in these, which never lie above one another */
};

/*
 * An enum disk_choice for each of the session's disks, from malloc; NULL when out of memory. The
 * counted layer is the lowest, or else the highest that the filter names.
 */
u8 *filter__choose_disks(const struct filter *filter, const struct session *session);
/*
 * Whether totals leave out a task's I/O on a counted device, since it is the FUSE server of another
 * counted mount. A filter on tasks, files or functions takes it in.
 */
bool filter__repeats_mount(const struct filter *filter, const struct session *session,
                           const u8 *choices, const struct disk_record *disk,
                           const struct task_record *task);

/* The filter for sums across devices: `without_servers`, if the session knows of any. */
struct filter filter__across_devices(const struct filter *filter, const struct session *session);

static inline bool filter__time(const struct filter *filter, s64 time_ns)
{
    return time_ns >= filter->from_ns && time_ns < filter->to_ns;
}
