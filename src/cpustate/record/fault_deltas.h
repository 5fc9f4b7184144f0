/* Turns readings of threads' fault counters, in any order, into records of what was gained. */
#pragma once

#include "base/idmap.h"
#include "cpustate/record/fault_events.h"

struct fault_deltas {
    struct writer *writer;
    s64 opened_ns; /* a thread born since then counts from 0; an older one from its first reading */
    s64 resumed_ns;
    bool resuming; /* readings only set the counters: what they gained was not recorded */
    u64 round;
    struct idmap threads, processes, sites;
};

void fault_deltas__init(struct fault_deltas *deltas, struct writer *writer, s64 now_ns);
void fault_deltas__free(struct fault_deltas *deltas);

int fault_deltas__add(struct fault_deltas *deltas, const struct fault_event *event);
void fault_deltas__write_counts(struct fault_deltas *deltas);
void fault_deltas__write_sites(struct fault_deltas *deltas);
/* After a reading of every live thread: writes the places, and forgets threads that are gone. */
void fault_deltas__end_round(struct fault_deltas *deltas);
