/* Turns readings of threads' fault counters, in any order, into records of what was gained. */
#pragma once

#include "base/idmap.h"
#include "cpustate/record/fault_events.h"

struct fault_book {
    struct writer *writer;
    s64 opened_ns; /* a thread born since then counts from 0; an older one from its first reading */
    s64 resumed_ns;
    bool resuming; /* readings only set the counters: what they gained was not recorded */
    u64 round;
    struct idmap threads, processes, sites;
};

void fault_book__init(struct fault_book *book, struct writer *writer, s64 now_ns);
void fault_book__free(struct fault_book *book);

int fault_book__add(struct fault_book *book, const struct fault_event *event);
void fault_book__write_counts(struct fault_book *book);
/* After a reading of every live thread: writes the places, and forgets threads that are gone. */
void fault_book__end_round(struct fault_book *book);
