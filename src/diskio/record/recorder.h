/*
 * Turns the kernel's events into request records. Most go straight to the result. One with a list
 * of origins, or an inferred one, waits until the other CPUs' events up to its time have arrived.
 */
#pragma once

#include "diskio/record/journal_attribution.h"
#include "diskio/record/origin_lists.h"

struct remote;
struct trigger;
struct writer;

struct recorder {
    struct writer *writer;
    /* The id of a device's disk_record, or 0 if the disk is not recorded. */
    u64 (*disk_id)(void *context, u32 device);
    void *context;
    struct remote *remote; /* names the commands of remote requests, if there can be any */

    struct origin_lists lists;
    struct journal_attribution attribution;
    struct idmap inferred; /* origins made here, by a hash of their fields */
    VEC(struct request_event) waiting;
    VEC(struct fs_event) fs_events;
    part_list expanded, merged;
    VEC(u64) columns;
    struct trigger *trigger; /* or NULL */
    u32 era;                 /* see writer__has_forgotten */
    u64 dropped;             /* events, for want of memory */
};

void recorder__init(struct recorder *recorder, struct writer *writer,
                    u64 (*disk_id)(void *context, u32 device), void *context);
void recorder__free(struct recorder *recorder);

/* An event_handler for requests, origin lists and file system events. */
void recorder__take(void *recorder, const void *event, size_t size);
/* Writes what waits. Every event from before `horizon_ns` must have been taken. */
void recorder__settle(struct recorder *recorder, u64 horizon_ns);
/* Names the ids of those whom a later request may be put down to. */
void recorder__hold(const struct recorder *recorder, struct held_ids *held);
/* Writes a sight of I/O in flight. `flags` and `waited_ns` are as stuck_io.h gives them. */
void recorder__stuck(struct recorder *recorder, const struct io *io, s64 now_ns, u8 flags,
                     s64 waited_ns);
/* Writes I/O that had not completed when collection ended. */
void recorder__leftovers(struct recorder *recorder, const struct io *ios, size_t count, u64 end_ns);
