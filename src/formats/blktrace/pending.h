/*
 * The bios and requests that are under way. An event names one only by its sector, so those of each
 * stage are kept in a list for each disk, operation and sector, oldest first.
 */
#pragma once

#include "formats/blktrace/blktrace.h"
#include "result/records/block.h"

#define NO_IO 0 /* the first number is never used */

enum stage {
    STAGE_QUEUED,    /* a bio */
    STAGE_ALLOCATED, /* a bio that is in a request */
    STAGE_PARKED,    /* what no later event can be about */
    STAGE_ISSUED,
    STAGE_REQUEUED,
};

struct pending_io {
    struct blk_event event; /* its first; the sector and bytes are what remains */
    u32 next;               /* in its list, among its request's bios, or among the free */
    u8 stage;
    bool start_seen;
    bool is_rest; /* of a bio that was split */
    bool flushed; /* an empty write whose flush was seen */
    /* A request's own. */
    bool is_request, issue_seen;
    u32 bios, requeues, bytes;
    u64 sector, issued_ns;
};

/* A zeroed table is empty. */
struct pending_table {
    VEC(struct pending_io) items;
    u32 first_free;
    struct idmap lists;
    size_t bio_count; /* in the lists */
    int err;          /* once set, nothing more happens */
};

typedef VEC(u32) io_numbers;

static inline struct pending_io *pending__at(const struct pending_table *pending, u32 number)
{
    return &pending->items.items[number];
}

enum op blk_event__op(const struct blk_event *event);
/* Equal for events of one disk, operation and sector. */
u64 blk_event__key(const struct blk_event *event);

int pending__init(struct pending_table *pending);
void pending__free(struct pending_table *pending);

/* NO_IO after a failure, and that item can be written to harmlessly. Items may move. */
u32 pending__new(struct pending_table *pending, struct pending_io io);
/* For an item that is in no list. */
void pending__drop(struct pending_table *pending, u32 number);

void pending__put(struct pending_table *pending, enum stage stage, u32 number);
/* The oldest at the event's sector. */
u32 pending__peek(const struct pending_table *pending, enum stage stage,
                  const struct blk_event *event);
/* The oldest of the event's size, looking from `number` on but not far. */
u32 pending__find_size(const struct pending_table *pending, u32 number,
                       const struct blk_event *event);
/* The oldest of the event's size, or else of any. */
u32 pending__best(const struct pending_table *pending, enum stage stage,
                  const struct blk_event *event);
/* Takes an item out of its list, and returns it. */
u32 pending__remove(struct pending_table *pending, u32 number);
u32 pending__take(struct pending_table *pending, enum stage stage, const struct blk_event *event);
/* Takes no more than the event's bytes: the rest of a larger bio stays. */
u32 pending__take_bio(struct pending_table *pending, enum stage stage,
                      const struct blk_event *event);
/* Empties the lists, in order of time. */
void pending__take_all(struct pending_table *pending, io_numbers *all);
