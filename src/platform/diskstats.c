#include "platform/diskstats.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/device.h"

/* The numbers that follow a disk's name. */
enum {
    READS = 0,
    WRITES = 4,
    IN_FLIGHT = 8,
    DISCARDS = 11,
    FLUSHES = 15,
    NUMBERS,
};

static bool parse(char *line, struct disk_count *count)
{
    u32 major = strtoul(line, &line, 10), minor = strtoul(line, &line, 10);
    u64 numbers[NUMBERS];

    line += strspn(line, " ");
    size_t length = strcspn(line, " ");

    *count = (struct disk_count){.device = device__of(makedev(major, minor))};
    memcpy(count->name.text, line, MIN(length, sizeof(count->name.text) - 1));
    line += length;
    for (size_t i = 0; i < NUMBERS; i++)
        numbers[i] = strtoull(line, &line, 10);
    count->in_flight = numbers[IN_FLIGHT];
    count->completed = numbers[READS] + numbers[WRITES] + numbers[DISCARDS] + numbers[FLUSHES];
    /* A count that has gone below 0 is shown as a huge one. */
    return count->device && count->in_flight && count->in_flight <= __INT_MAX__;
}

static bool is_partition(u32 device)
{
    char path[64];

    snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/partition", device__major(device),
             device__minor(device));
    return !access(path, F_OK);
}

int diskstats__read_busy(disk_counts *counts)
{
    FILE *file = fopen("/proc/diskstats", "re");
    struct disk_count count, leader = {0};
    char line[512];
    int err = 0;

    counts->count = 0;
    if (!file)
        return fail_errno("cannot read /proc/diskstats");
    while (!err && fgets(line, sizeof(line), file)) {
        bool busy = parse(line, &count);
        /* Partitions follow their disk, and their names begin with its name. */
        bool follows =
            leader.device && !strncmp(count.name.text, leader.name.text, strlen(leader.name.text));

        leader = follows ? leader : count;
        if (busy && !(follows && is_partition(count.device)))
            err = vec_push(counts, count);
    }
    fclose(file);
    return err;
}

const struct disk_count *disk_counts__find(const disk_counts *counts, u32 device)
{
    vec_each(count, counts) {
        if (count->device == device)
            return count;
    }
    return NULL;
}
