#include "correlate/pcie/derived.h"

#include <math.h>

#include "diskio/report/totals.h"

/* By enum direction: a disk that is read sends its data to the host. */
static const struct {
    enum op op;
    const char *block_track, *track;
} directions[] = {
    {OP_READ, "read_bytes:", "pcie_derived_inbound_write"},
    {OP_WRITE, "write_bytes:", "pcie_derived_inbound_read"},
};

static bool derives_from(const struct traffic *traffic, const struct device_total *device, u32 host,
                         const char *disk)
{
    size_t length = strlen(disk);

    if (device->host != host || !length || traffic__counts_alone(traffic, &device->record))
        return false;
    for (const char *line = device->record.disks; *line; line += *line == '\n') {
        if (strcspn(line, "\n") == length && strncmp(line, disk, length) == 0)
            return true;
        line += strcspn(line, "\n");
    }
    return false;
}

static bool any_derived(const struct traffic *traffic)
{
    for (size_t i = 0; i < session__disk_count(traffic->session); i++) {
        const struct disk_record *disk = session__disk_at(traffic->session, i);

        vec_each(device, &traffic->devices)
            if (derives_from(traffic, device, id__host(disk->id), disk->name))
                return true;
    }
    return false;
}

/* platio's own writes cross the link like any others. */
static void add_disk(struct derived *derived, const struct disk_totals *disk)
{
    derived->known = true;
    for (size_t i = 0; i < ARRAY_SIZE(directions); i++) {
        const struct op_counts *counts = &disk->ops[directions[i].op].counts;
        double bytes = (double)counts->bytes + (double)counts->own_bytes;

        derived->bytes[i] += bytes;
        derived->rate[i] +=
            (bytes - (double)counts->late_bytes) * NS_PER_S / (double)disk->recorded_ns;
    }
}

int derived__sum(const struct traffic *traffic, struct derived **derived)
{
    disk_totals_list disks = {0};

    *derived = calloc(traffic->devices.count + 1, sizeof(**derived));
    if (!*derived)
        return fail_memory();
    int err = any_derived(traffic) ? totals__by_disk(traffic->session, traffic->filter, &disks) : 0;

    vec_each(disk, &disks)
        for (size_t i = 0; disk->disk && i < traffic->devices.count; i++)
            if (derives_from(traffic, &traffic->devices.items[i], disk->host, disk->disk->name))
                add_disk(&(*derived)[i], disk);
    disk_totals_list__free(&disks);
    return err;
}

static int draw_from(const struct traffic *traffic, struct tracks *tracks,
                     const struct track *block, enum direction direction)
{
    const char *prefix = directions[direction].block_track;

    if (strncmp(block->name, prefix, strlen(prefix)) != 0)
        return 0;
    vec_each(device, &traffic->devices) {
        if (!derives_from(traffic, device, block->host, block->name + strlen(prefix)))
            continue;
        struct track *sum = tracks__get(tracks, block->host, block->unit, "%s:%s",
                                        directions[direction].track, device->record.address);

        if (!sum)
            return -ENOMEM;
        for (size_t i = 0; i < tracks->intervals; i++)
            sum->values[i] = block->values[i] + (isnan(sum->values[i]) ? 0 : sum->values[i]);
    }
    return 0;
}

int derived__draw(const struct traffic *traffic, struct tracks *tracks)
{
    int err = 0;

    for (size_t i = 0, count = tracks->list.count; !err && i < count; i++)
        err = draw_from(traffic, tracks, tracks->list.items[i], TO_HOST)
                  ?: draw_from(traffic, tracks, tracks->list.items[i], TO_DEVICE);
    return err;
}
