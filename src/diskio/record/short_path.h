/*
 * Decides when disks can do without the hook on issues, and the twin of that on completions. On
 * this short path a request meets two hooks, and its time of issue is the kernel's own.
 *
 * It is taken while requests come fast, and the last stretch of them would have lost nothing by it.
 * The first that would ends it. Hooks serve all disks, so one disk can keep all off the short path.
 */
#pragma once

#include "diskio/record/events.h"

struct short_path {
    bool taken;
    bool barred; /* for good */
    s64 taken_ns;
    s64 patience_ns; /* the length of the stretch that must fit before it is taken */
    u64 unhooked;    /* requests whose issue no hook saw */

    /* Of the current stretch. */
    s64 since_ns;
    u64 requests, hidden, lag_us;
    bool unfit;
};

void short_path__init(struct short_path *path, s64 now_ns);
void short_path__note(struct short_path *path, const struct request_event *event);
/* Returns whether it is to be taken from now on. */
bool short_path__judge(struct short_path *path, s64 now_ns);
