/* The open perf events: one for each event, thread and CPU that needs its own. */
#pragma once

#include "platform/perf.h"
#include "sampling/record/event_selection.h"
#include "sampling/record/cores.h"

struct tap {
    int fd, cpu; /* the CPU is -1 for any */
    pid_t tid;   /* -1 for every thread */
    u32 event;   /* its place in the choice */
    struct perf_reading last;
};

/* In order of event, then of thread. A zeroed one is empty. */
struct taps {
    struct tap *items;
    size_t count, capacity;
};

struct tap_plan {
    const struct cores *cores;
    bool whole_cpus;   /* all threads; else the next two, with their later threads and children */
    pid_t launched;    /* from its exec on; or 0 */
    const pid_t *pids; /* from now on */
    size_t pid_count;
    bool for_each_cpu; /* even for a thread */
    /* Adds what a sample is to hold. */
    void (*shape)(void *context, const struct event *event, struct perf_event_attr *attr);
    void *context;
};

/* They are off until taps__enable, or the exec. Lowers events' precision to what is on offer. */
int taps__open(struct taps *taps, struct choice *choice, const struct tap_plan *plan);
void taps__enable(const struct taps *taps, const struct tap_plan *plan);
void taps__close(struct taps *taps);

/* What an event's taps gained since they were last read. Fills only the counts and their times. */
struct event_count_record taps__read(struct taps *taps, u32 event);
