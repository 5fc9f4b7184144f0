/* The kernel's own counts of requests, from /proc/diskstats. */
#pragma once

#include "platform/disks.h"

struct disk_count {
    struct disk_name name;
    u32 device;
    u64 in_flight, completed;
};

typedef VEC(struct disk_count) disk_counts;

/* Replaces the list with the whole disks that have a device number and a request in flight. */
int diskstats__read_busy(disk_counts *counts);
/* NULL for a disk that is not in the list. */
const struct disk_count *disk_counts__find(const disk_counts *counts, u32 device);
