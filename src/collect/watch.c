#include "collect/watch.h"

#include <stdio.h>
#include <unistd.h>

#include "result/records/core.h"

/* --sysfs-root stands in for counters and topology, not for what is recorded. */
#define SYSFS "/sys"
#define DISKS_PER_CHECK 64

/* With these, a reader can tell a disk that stayed idle from a mistyped name. */
static int record_names(const struct disk_list *disks, struct writer *writer)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct disk_info info;

    if (!out)
        return fail_memory();
    vec_each(disk, disks) {
        fprintf(out, "%s\n", disk->text);
        if (!disks__describe(SYSFS, disk->text, &info) && *info.aliases)
            fprintf(out, "%s\n", info.aliases);
        disk_info__free(&info);
    }
    int err = fclose(out) ? fail_memory() : 0;

    if (!err && size) {
        text[size - 1] = '\0';
        record__text_fact(writer, "devices", text);
    }
    free(text);
    return err;
}

int watch__open(struct watch *watch, const struct collect_options *options, struct writer *writer)
{
    cpus__online(SYSFS, &watch->cpus);
    vec_each(device, &options->devices) {
        int err = disks__resolve(SYSFS, *device, &watch->disks);

        if (err)
            return fail_within(err, "--device");
    }
    if (!options->devices.count && options->block_tracing)
        disks__list(SYSFS, &watch->disks);
    return record_names(&watch->disks, writer);
}

static void note_missing(const struct cpu_list *these, const struct cpu_list *from,
                         struct writer *writer, const char *change)
{
    vec_each(cpu, these) {
        if (!cpus__has(from, *cpu))
            record__note(writer, NOTE_WARNING, "CPUs", "CPU %d %s during collection", *cpu, change);
    }
}

static void check_cpus(struct watch *watch, struct writer *writer)
{
    struct cpu_list now;

    if (!watch->cpus.count || cpus__online(SYSFS, &now))
        return;
    note_missing(&watch->cpus, &now, writer, "went offline");
    note_missing(&now, &watch->cpus, writer, "came online");
    vec_free(&watch->cpus);
    watch->cpus = now;
}

void watch__check(struct watch *watch, struct writer *writer, bool all)
{
    size_t count = all ? watch->disks.count : MIN(watch->disks.count, DISKS_PER_CHECK);
    char path[sizeof(SYSFS "/block/") + DISK_NAME_BYTES];

    check_cpus(watch, writer);
    while (count--) {
        struct disk_name *disk = &watch->disks.items[watch->next_disk++ % watch->disks.count];

        snprintf(path, sizeof(path), SYSFS "/block/%s", disk->text);
        if (*disk->text && access(path, F_OK)) {
            record__note(writer, NOTE_INFO, "devices", "%s was removed during collection",
                         disk->text);
            *disk->text = '\0';
        }
    }
}

void watch__free(struct watch *watch)
{
    vec_free(&watch->cpus);
    vec_free(&watch->disks);
}
