/* How far a result can be trusted. docs/reports.md defines each figure. */
#pragma once

#include "base/pool.h"
#include "diskio/report/totals.h"

#define EVERY_HOST UINT32_MAX

struct quality {
    /* Of the whole result, whatever the filter. */
    u64 lost_events, damaged_chunks;
    u32 hosts_without_end;
    u64 own_ns;                       /* platio's CPU time */
    double machine_ns;                /* that of all CPUs of the hosts that measured it */
    VEC(struct tally_record) tallies; /* one for each name, in order of name */
    VEC(struct note_record) notes;    /* each distinct one, in order of time */
    struct pool tally_names, note_keys, texts;

    /* Of the requests that pass the filter, at the counted layer. */
    struct op_counts counts;
    u64 data_bytes, attributed_bytes, exact_bytes, file_bytes; /* read or written */
    /* Of targets, where a user stack can exist. */
    u64 stack_requests, complete_stacks, own_code_stacks;
    u64 unsampled_requests; /* these are not among them */
    struct stripped_module {
        const char *path;
        u32 host;
        u64 requests; /* that are blamed on it without a line; no other module has more */
    } stripped;

    /* Of the origins that pass the filter. */
    u64 dirty_bytes, stalls, stall_ns;
    bool dirty_at_least; /* dirty_bytes may be too few */
    bool flushed;        /* it was collected with --flush */
};

/* `host` may be EVERY_HOST. Free the result after a failure too. */
int quality__measure(struct session *session, const struct filter *filter, u32 host,
                     struct quality *quality);
void quality__free(struct quality *quality);
