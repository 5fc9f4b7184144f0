/*
 * A process that platio attaches to shows its title only once it runs. Its threads that were
 * defined before then are defined again, with that title. Reading /proc/PID/cmdline instead could
 * block, and would swap the process's memory in.
 */
#pragma once

#include "base/idmap.h"
#include "probe/shared.h"
#include "result/records/definitions.h"

struct containers;

/* Starts zeroed. */
struct first_titles {
    s64 since_ns; /* processes that are born later have a title from their start; or 0 */
    struct idmap processes;
};

/* Writes the task that an event defines, with the title that belongs to it. */
void first_titles__write(struct first_titles *titles, struct containers *containers,
                         const struct task_event *event, struct task_record task);
void first_titles__free(struct first_titles *titles);
