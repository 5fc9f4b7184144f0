/* Notes changes to the machine that would otherwise be a puzzle in the result. */
#pragma once

#include "platform/cpus.h"
#include "platform/disks.h"
#include "probe/collect_options.h"

struct writer;

/* A zeroed one watches nothing. */
struct watch {
    struct cpu_list cpus;
    struct disk_list disks;
    size_t next_disk;
};

/* Fails if --device names nothing. Records the names of the disks as the fact "devices". */
int watch__open(struct watch *watch, const struct collect_options *options, struct writer *writer);
/* For about once a second: looks at the CPUs and some of the disks, or with `all` every one. */
void watch__check(struct watch *watch, struct writer *writer, bool all);
void watch__free(struct watch *watch);
