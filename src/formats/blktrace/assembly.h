/* The state in which requests are put together from a trace's events. */
#pragma once

#include "formats/blktrace/records.h"

#define RECENT_WRITES 4096

struct disk_state {
    u64 empty_writes;
    u64 unclaimed_discard_bytes;
};

struct assembly {
    const struct blk_trace *trace;
    struct pending_table pending;
    struct request_writer out;
    struct disk_state *disks;
    struct {
        u64 key, time_ns;
    } recent_writes[RECENT_WRITES];
};

static inline struct pending_io *io_at(const struct assembly *assembly, u32 number)
{
    return pending__at(&assembly->pending, number);
}

static inline bool shows(const struct assembly *assembly, const struct blk_event *event,
                         u32 actions)
{
    return assembly->trace->disks.items[event->disk].actions & actions;
}

static inline bool is_empty_write(const struct blk_event *event)
{
    return !event->bytes && event->categories & BLK_IS_WRITE;
}

/* Writes what is still under way after the last event. */
void assembly__write_unfinished(struct assembly *assembly, u64 end_ns);
