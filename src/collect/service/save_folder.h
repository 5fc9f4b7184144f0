/* --save-dir: one folder for each saved result, within a budget. */
#pragma once

#include <limits.h>

#include "base/user.h"
#include "probe/trigger.h"
#include "result/snapshot.h"

struct save_folder {
    char path[PATH_MAX]; /* absolute */
    struct user owner;
    u64 budget_bytes;
};

/* What a saved result says of itself, beyond its snapshot. */
struct incident {
    struct stall stall;
    s64 wall_ns; /* of the stall's start */
    s64 end_ns;  /* of the result; 0 if it is all that a run left, with that run's own end */
    u32 count;   /* of the stalls in it, of which this is the first */
    bool goes_on;
    u64 unnamed; /* definitions that were not ready */
};

struct saved_result {
    char path[PATH_MAX + NAME_MAX + 1];
    int pin_fd; /* while this or a copy of it is open, no platio removes the result */
};

struct pruned {
    u64 removed, kept_bytes;
};

/* Creates the folder if need be, and checks that it can be written to. */
int save_folder__init(struct save_folder *folder, const struct collect_options *options,
                      struct user owner);
/* The result appears whole and on disk, or not at all. */
int save_folder__add(const struct save_folder *folder, const struct snapshot *snapshot,
                     const struct incident *incident, struct saved_result *saved);
/* Removes what a killed save left, and the oldest results past the budget, but never the newest. */
struct pruned save_folder__prune(const struct save_folder *folder);
