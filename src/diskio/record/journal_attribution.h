/*
 * Infers who is to blame for what a file system writes on its own behalf: the threads that were
 * syncing it at the time, or else those that changed its metadata. docs/attribution.md gives the
 * rule.
 */
#pragma once

#include "base/idmap.h"
#include "diskio/record/events.h"

#define MAX_SHARES 8

struct share {
    u64 task, stack, file;
    u64 weight;
    bool atime;
    bool many_files; /* so it has none */
};

struct shares {
    struct share items[MAX_SHARES];
    size_t count;
};

struct journal_attribution {
    struct idmap volumes;
    struct idmap volume_of_disk; /* btrfs numbers its volumes apart from its disks */
};

void journal_attribution__init(struct journal_attribution *attribution);
void journal_attribution__free(struct journal_attribution *attribution);
/* Events must come in order of time. */
int journal_attribution__take(struct journal_attribution *attribution,
                              const struct fs_event *event);
/* Visits everyone who may yet be blamed, however long ago they changed or began to sync. */
void journal_attribution__each_held(const struct journal_attribution *attribution,
                                    void (*visit)(void *context, const struct share *share),
                                    void *context);
/* The owners of a request's bytes that have a PENDING_ORIGIN; none if nobody is known. */
struct shares journal_attribution__owners(struct journal_attribution *attribution, u64 pending,
                                          const struct request_event *request);
