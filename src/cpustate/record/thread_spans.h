/* Turns readings of threads' clocks into thread_span and activity records. */
#pragma once

#include "base/idmap.h"
#include "cpustate/record/wait_events.h"

struct thread_spans {
    struct writer *writer;
    struct idmap threads, slices;
};

void thread_spans__init(struct thread_spans *spans, struct writer *writer);
void thread_spans__free(struct thread_spans *spans);

/* Readings may come in any order; one that is late loses only detail. */
int thread_spans__add(struct thread_spans *spans, const struct thread_clock *clock);
/* After a reading of every live thread: writes what has gathered, and forgets the dead. */
void thread_spans__end_round(struct thread_spans *spans);
/* Writes everything and forgets every thread. */
void thread_spans__end(struct thread_spans *spans);
