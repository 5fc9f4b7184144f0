#include "pcie/record/crosscheck.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "result/records/core.h"

/* Commands, completions and multiplexing blur the figures; a wrong port is off by far more. */
#define TOLERATED_RATIO 2
#define TOLERATED_BYTES (16 << 20)

#define STAT_SECTORS_READ 2
#define STAT_SECTORS_WRITTEN 6

struct block_bytes {
    double read, written;
};

struct checked_meter {
    const struct pci_device *disk; /* the first device with disks, or NULL */
    bool shared;                   /* with devices whose traffic the block layer does not see */
    struct block_bytes moved;      /* NAN if a disk went away */
};

struct crosscheck {
    const struct uncore_plan *plan;
    bool recording;
    struct checked_meter meters[];
};

struct crosscheck *crosscheck__new(const struct uncore_plan *plan)
{
    struct crosscheck *check =
        calloc(1, sizeof(*check) + plan->meters.count * sizeof(check->meters[0]));

    if (!check)
        return NULL;
    check->plan = plan;
    vec_each(device, plan->topology) {
        struct checked_meter *meter = device->meter ? &check->meters[device->meter - 1] : NULL;

        if (meter && !device->disks)
            meter->shared = true;
        else if (meter && !meter->disk)
            meter->disk = device;
    }
    return check;
}

void crosscheck__free(struct crosscheck *check)
{
    free(check);
}

static struct block_bytes read_statistics(const char *sysfs, const char *disk, size_t length)
{
    double fields[STAT_SECTORS_WRITTEN + 1];
    char text[512], *at = text;

    if (file__read_text(text, sizeof(text), "%s/class/block/%.*s/stat", sysfs, (int)length, disk))
        return (struct block_bytes){NAN, NAN};
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        fields[i] = (double)strtoull(at, &at, 10) * SECTOR_BYTES;
    return (struct block_bytes){fields[STAT_SECTORS_READ], fields[STAT_SECTORS_WRITTEN]};
}

void crosscheck__set_recording(struct crosscheck *check, bool on)
{
    if (!check || on == check->recording)
        return;
    check->recording = on;
    vec_each(device, check->plan->topology) {
        for (const char *disk = device->disks; device->meter && disk && *disk;) {
            size_t length = strcspn(disk, "\n");
            struct block_bytes now = read_statistics(check->plan->sysfs, disk, length);
            struct block_bytes *moved = &check->meters[device->meter - 1].moved;

            moved->read += on ? -now.read : now.read;
            moved->written += on ? -now.written : now.written;
            disk += length + (disk[length] != '\0');
        }
    }
}

/* False where either figure is NAN. */
static bool far_exceeds(double more, double less)
{
    return more > less * TOLERATED_RATIO + TOLERATED_BYTES;
}

static bool contradicts(const struct checked_meter *checked, double block, double counted)
{
    return far_exceeds(block, counted) || (!checked->shared && far_exceeds(counted, block));
}

void crosscheck__warn(const struct crosscheck *check, const struct counters *counters,
                      struct writer *writer)
{
    for (size_t i = 0; i < check->plan->meters.count; i++) {
        const struct checked_meter *checked = &check->meters[i];
        const struct meter *meter = &check->plan->meters.items[i];
        /* A disk that is read writes to the host's memory. */
        double to_host = counters__total(counters, i, METRIC_INBOUND_WRITE);
        double to_disk = counters__total(counters, i, METRIC_INBOUND_READ);
        bool reads = contradicts(checked, checked->moved.read, to_host);

        if (!checked->disk || !(reads || contradicts(checked, checked->moved.written, to_disk)))
            continue;
        record__note(writer, NOTE_WARNING, "PCIe counters",
                     "%.*s %s %s, but %s on socket %d counted %s for it: the mapping of %s may be "
                     "wrong%s",
                     (int)strcspn(checked->disk->disks, "\n"), checked->disk->disks,
                     reads ? "read" : "wrote",
                     units__size(reads ? checked->moved.read : checked->moved.written).text,
                     meter->pmu, meter->socket, units__size(reads ? to_host : to_disk).text,
                     checked->disk->address.text,
                     meter->kind == METER_WIRE ? "" : " (see --pcie-map)");
    }
}
