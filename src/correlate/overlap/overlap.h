/*
 * Whether each process computed and did I/O at the same time. At each instant (see activity_record)
 * a process computes if any of its threads runs. It does I/O if any is blocked on I/O, or if a
 * request of its own is in flight, other than those that the kernel defers.
 */
#pragma once

#include "base/idmap.h"
#include "query/spans.h"

/* Enough requests for an overview. */
#define OVERLAP_SAMPLE 250000

enum phase {
    PHASE_COMPUTE_ONLY,
    PHASE_IO_ONLY,
    PHASE_BOTH,
    PHASE_NEITHER,
    PHASES,
};

struct process_overlap {
    u32 host;
    const struct task_record *task; /* any of its threads */
    struct span life;
    u64 phase_ns[PHASES];
    u64 blocked_ns; /* with at least one thread blocked on I/O */
};

struct overlap {
    struct idmap processes; /* struct process_overlap */
    bool estimated;         /* only some of the requests were read */
};

/* Reads about `max_requests` requests at most; 0 for all. Free `overlap` even after a failure. */
int overlap__measure(struct overlap *overlap, struct session *session, const struct filter *filter,
                     u64 max_requests);
void overlap__free(struct overlap *overlap);

/* With perfect overlap, the shorter of the two would hide behind the longer. */
static inline u64 overlap__saving_ns(const struct process_overlap *process)
{
    return MIN(process->phase_ns[PHASE_COMPUTE_ONLY], process->phase_ns[PHASE_IO_ONLY]);
}

static inline u64 overlap__life_ns(const struct process_overlap *process)
{
    const u64 *ns = process->phase_ns;

    return ns[PHASE_COMPUTE_ONLY] + ns[PHASE_IO_ONLY] + ns[PHASE_BOTH] + ns[PHASE_NEITHER];
}
