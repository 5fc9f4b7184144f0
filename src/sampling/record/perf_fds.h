/* The open perf events: one for each event, thread and CPU that needs its own. */
#pragma once

#include "platform/perf.h"
#include "sampling/record/cores.h"
#include "sampling/record/event_selection.h"

struct perf_fd {
    int fd, cpu; /* the CPU is -1 for any */
    pid_t tid;   /* -1 for every thread */
    u32 event;   /* its place in the selection */
    struct perf_reading last;
};

/* In order of event, then of thread. A zeroed one is empty. */
struct perf_fds {
    struct perf_fd *items;
    size_t count, capacity;
};

struct perf_plan {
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

/* They are off until perf_fds__enable, or the exec. Lowers events' precision to what is on offer.
 */
int perf_fds__open(struct perf_fds *fds, struct event_selection *selection,
                   const struct perf_plan *plan);
void perf_fds__enable(const struct perf_fds *fds, const struct perf_plan *plan);
void perf_fds__close(struct perf_fds *fds);

/* What an event's descriptors gained since they were last read. Fills only the counts and their
 * times. */
struct event_count_record perf_fds__read(struct perf_fds *fds, u32 event);
/* How many records the kernel had no room for, of the events that have PERF_FORMAT_LOST. */
u64 perf_fds__lost(const struct perf_fds *fds);
