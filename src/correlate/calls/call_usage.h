/* What the targets asked for, set against what the devices did for them, by file or by line. */
#pragma once

#include "calls/report/call_scan.h"

struct call_usage {
    struct call_sums reads, writes, syncs;
    /* Reads through the page cache, of files on a block device. */
    struct call_sums cached_reads;
    u64 hits, misses;  /* of the synchronous ones among them that moved data */
    u64 writeback_ns;  /* in calls that start writeback and do not wait for it */
    u64 synced_writes; /* with O_SYNC or O_DSYNC */
    bool on_device;    /* on one that was traced */
    bool untraced;     /* some of the calls were on a device whose requests are not in the result */
    bool mapped;       /* so it may have been used without a call */

    u64 read_bytes[CAUSE_COUNT], write_bytes[CAUSE_COUNT]; /* at the device */
    u64 flushes;
    u64 read_latency_ns, write_latency_ns; /* flushes count as writes */
    u64 unread_bytes; /* in pages that were fetched, and that no call read; see below */
};

#define CALL_USAGE(grouping) GROUPS(grouping, struct call_usage)

enum usage_need {
    USAGE_WRITES, /* calls on files that have no block device are left out */
    USAGE_READS,
    USAGE_UNREAD, /* fills unread_bytes too; needs trace mode, and reads every single call */
};

int call_usage__gather(struct groups *usage, struct session *session, const struct filter *filter,
                       enum usage_need need);

/* Bytes that the device read into the page cache for the group's calls. */
static inline u64 call_usage__fetched(const struct call_usage *usage)
{
    return usage->read_bytes[CAUSE_CACHE_MISS] + usage->read_bytes[CAUSE_READAHEAD];
}

/* The least that unread_bytes can be, from totals alone. The group must be a whole file. */
u64 call_usage__least_unread(const struct call_usage *usage);
