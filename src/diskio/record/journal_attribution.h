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
};

struct shares {
    struct share items[MAX_SHARES];
    size_t count;
};

struct ledger {
    struct idmap volumes;
    struct idmap volume_of_disk; /* btrfs numbers its volumes apart from its disks */
};

void ledger__init(struct ledger *ledger);
void ledger__free(struct ledger *ledger);
/* Acts must come in order of time. */
int ledger__take(struct ledger *ledger, const struct act_event *act);
/* The owners of a request's bytes that have a PENDING_ORIGIN; none if nobody is known. */
struct shares ledger__owners(struct ledger *ledger, u64 pending,
                             const struct request_event *request);
