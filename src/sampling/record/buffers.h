/*
 * The kernel's ring buffers of samples, one for each CPU. They are small beside copies of stacks,
 * so a thread of their own keeps emptying them into memory.
 */
#pragma once

#include "sampling/record/perf_fds.h"

/* What a sample holds. An event that has a frequency adds PERF_SAMPLE_PERIOD. */
#define BUFFER_SAMPLE_TYPE                                                                         \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |      \
     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* A record as the kernel wrote it, but for the unused part of a stack copy. */
struct raw_record {
    s64 time_ns;
    u64 order;
    struct perf_event_header *header; /* from malloc */
};

typedef VEC(struct raw_record) raw_records;

struct buffers;

/* -EPERM or -ENOMEM if `bytes` for each CPU is more than may be locked into memory. */
int buffers__open(const struct perf_fds *fds, const struct event_selection *selection, size_t bytes,
                  size_t stack_bytes, struct buffers **buffers);
/* Accepts NULL. */
void buffers__close(struct buffers *buffers);

/*
 * Takes in the kernel's own total of lost records, which includes those that no ring has told of
 * yet. Returns whether there may be such.
 */
bool buffers__count_untold(struct buffers *buffers, u64 overruns);
/* Appends every record so far to `records`, and returns how many were lost since the last call. */
u64 buffers__take(struct buffers *buffers, raw_records *records);
