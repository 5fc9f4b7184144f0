/* What each thread did with each file, and how much of that time no finding has claimed yet. */
#pragma once

#include "correlate/advice/rule_context.h"

enum activity_kind {
    /* Calls. Writes with O_SYNC are only SYNCED_WRITES. */
    CACHED_READS,
    DIRECT_READS,
    CACHED_WRITES,
    DIRECT_WRITES,
    SYNCED_WRITES,
    SYNCS,
    /* Calls on metadata that went to a server, and then all others. */
    FAILED_LOOKUPS,
    ATTRIBUTE_CALLS, /* such as stat, which a cache could answer */
    OTHER_REMOTE_CALLS,
    METADATA_CALLS,
    /* Other ways to wait. */
    FAULTS, /* the requests of major faults */
    PAUSES, /* for too much dirty data */
    /* These have no time of a thread to claim, except MISSES where calls were not recorded. */
    MISSES,
    READAHEAD,
    WRITEBACK,
    TOUCHES, /* faults in a mapping; the bytes are the most that they gave access to */
    /* Requests to remote mounts. */
    ROUND_TRIPS, /* for metadata */
    UNCACHED_READS,
    UNCACHED_WRITES,
    ACTIVITY_KINDS,
};

#define KIND(kind) (1U << (kind))
#define READ_KINDS (KIND(CACHED_READS) | KIND(DIRECT_READS))
#define WRITE_KINDS (KIND(CACHED_WRITES) | KIND(DIRECT_WRITES) | KIND(SYNCED_WRITES))
#define METADATA_KINDS                                                                             \
    (KIND(FAILED_LOOKUPS) | KIND(ATTRIBUTE_CALLS) | KIND(OTHER_REMOTE_CALLS) | KIND(METADATA_CALLS))

/* There are several for each file of a result, so it is kept small. */
struct activity {
    const struct file_record *file;
    const struct stack *stack;
    struct span span;
    u64 bytes, low, high; /* see call_sums */
    float count, sequential, strided, unaligned;
    float ns, left_ns;
    u32 thread;
    u16 disk; /* its number in the session plus 1, or 0 */
    u8 kind;
    bool async : 1, on_device : 1;
};

/* Some activities on one file, which lie side by side; and their sums by kind. */
struct file_use {
    struct activity *first, *end;
    const struct disk_record *disk;
    bool on_device;
    struct activity sums[ACTIVITY_KINDS];
};

/* What a habit took of an activity on a remote mount. */
struct remote_claim {
    struct activity *activity;
    u32 finding;
    float ns;
};

void activity__merge(struct activity *into, const struct activity *from);
/* Fills ctx->activities, less what has been claimed as delays. */
int activities__gather(struct rule_context *ctx);
/* Takes back the remote claims of habits that have too few cases to be told. */
void activities__release_rare(struct rule_context *ctx);

/* Gets a file's use by one process, and by all. */
typedef int (*use_visitor)(struct rule_context *ctx, const struct file_use *use,
                           const struct file_use *by_all, void *context);
/* Visits the uses of one file one after another. */
int activities__each_use(struct rule_context *ctx, use_visitor visit, void *context);

struct activity file_use__sum(const struct file_use *use, u32 kinds);
/* Whether these kinds of call on metadata go with little or no data. */
bool file_use__is_storm(const struct file_use *use, u32 kinds);
/*
 * Gives a rule up to `ns` of what is left of these kinds, each line's part to that line's finding.
 * `amount` is dealt out with them.
 */
int file_use__claim(struct rule_context *ctx, const struct file_use *use, u32 kinds,
                    const struct rule *rule, double ns, double amount);
/* Gives one activity's part to a finding. */
int activity__claim(struct rule_context *ctx, struct activity *activity, size_t finding, double ns);
struct culprit activity__culprit(const struct rule_context *ctx, const struct activity *activity);
