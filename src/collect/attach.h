/* Targets that are already running: finds them, and notices when they are gone. */
#pragma once

#include <limits.h>

#include "platform/processes.h"
#include "probe/collect_options.h"

struct probe;

/* A zeroed one has no targets. */
struct attachment {
    struct process_list processes;
    char cgroup[PATH_MAX];    /* its directory, or "" */
    bool awaiting_cgroup;     /* it was empty at the start */
    bool awaiting_containers; /* more may start at any time */
    s64 next_check_ns;
};

/* Finds the processes that the options name. Fails, saying so, if one is not there. */
int attachment__find(struct attachment *attachment, const struct collect_options *options);
/*
 * Adds their descendants, and makes them all targets of `probe`, which may be NULL. Returns
 * -ESRCH if they have ended since they were found.
 */
int attachment__make_targets(struct attachment *attachment, struct probe *probe);
/* Whether all have ended, later children included. Cheap enough for every tick. */
bool attachment__is_gone(struct attachment *attachment, const struct probe *probe, s64 now_ns);
void attachment__free(struct attachment *attachment);
