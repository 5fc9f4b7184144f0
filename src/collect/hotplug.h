/* Notes changes to the machine that would otherwise be a puzzle in the result. */
#pragma once

#include "platform/cpus.h"
#include "platform/disks.h"
#include "probe/collect_options.h"

struct writer;

/* A zeroed one watches nothing. */
struct hotplug {
    struct cpu_list cpus;
    struct disk_list disks;
    size_t next_disk;
};

/* Fails if --device names nothing. Records the names of the disks as the fact "devices". */
int hotplug__open(struct hotplug *hotplug, const struct collect_options *options,
                  struct writer *writer);
/* For about once a second: looks at the CPUs and some of the disks, or with `all` every one. */
void hotplug__check(struct hotplug *hotplug, struct writer *writer, bool all);
void hotplug__free(struct hotplug *hotplug);
