/* The ring buffer in which the perf events of one CPU leave their records. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

#include "base/types.h"

/* A zeroed one has no event yet. */
struct perf_ring {
    int fd; /* of its first event */
    struct perf_event_mmap_page *page;
    size_t bytes;
    u64 full_at; /* where the head last was when there seemed to be no room left; or 0 */
};

/* Takes the record at a position of the ring. */
typedef void (*perf_record_handler)(void *context, const struct perf_ring *ring, u64 position,
                                    struct perf_event_header header);

/* Has an event write here. The first one maps `bytes`, a power of 2. -errno without a message. */
int perf_ring__add_event(struct perf_ring *ring, int fd, size_t bytes);
/* Leaves the events open. */
void perf_ring__close(struct perf_ring *ring);

/* Hands over each waiting record, and returns how many the kernel has reported as lost. */
u64 perf_ring__drain(struct perf_ring *ring, perf_record_handler handler, void *context);
/* The kernel reports a loss with its next record. Whether none has come since the ring was full. */
bool perf_ring__may_hide_losses(const struct perf_ring *ring);
/* These two are for the handler: a record may wrap around the end of the ring. */
void perf_ring__copy(const struct perf_ring *ring, u64 position, void *to, size_t size);
u64 perf_ring__word(const struct perf_ring *ring, u64 position);
