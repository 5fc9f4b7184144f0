/* Turns readings of threads' clocks into thread_span and activity records. */
#pragma once

#include "base/idmap.h"
#include "cpustate/record/wait_events.h"

struct thread_book {
    struct writer *writer;
    struct idmap threads, slices;
};

void thread_book__init(struct thread_book *book, struct writer *writer);
void thread_book__free(struct thread_book *book);

/* Readings may come in any order; one that is late loses only detail. */
int thread_book__add(struct thread_book *book, const struct thread_clock *clock);
/* After a reading of every live thread: writes what has gathered, and forgets the dead. */
void thread_book__end_round(struct thread_book *book);
/* Writes everything and forgets every thread. */
void thread_book__end(struct thread_book *book);
