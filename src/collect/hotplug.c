#include "collect/hotplug.h"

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
        if (disk_name__is_mount(disk))
            continue;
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

int hotplug__open(struct hotplug *hotplug, const struct collect_options *options,
                  struct writer *writer)
{
    cpus__online(SYSFS, &hotplug->cpus);
    vec_each(device, &options->devices) {
        int err = disks__resolve(SYSFS, *device, &hotplug->disks);

        if (err)
            return fail_within(err, "--device");
    }
    if (!options->devices.count && options->block_tracing)
        disks__list(SYSFS, &hotplug->disks);
    return record_names(&hotplug->disks, writer);
}

static void note_missing(const struct cpu_list *these, const struct cpu_list *from,
                         struct writer *writer, const char *change)
{
    vec_each(cpu, these) {
        if (!cpus__has(from, *cpu))
            record__note(writer, NOTE_WARNING, "CPUs", "CPU %d %s during collection", *cpu, change);
    }
}

static void check_cpus(struct hotplug *hotplug, struct writer *writer)
{
    struct cpu_list now;

    if (!hotplug->cpus.count || cpus__online(SYSFS, &now))
        return;
    note_missing(&hotplug->cpus, &now, writer, "went offline");
    note_missing(&now, &hotplug->cpus, writer, "came online");
    vec_free(&hotplug->cpus);
    hotplug->cpus = now;
}

void hotplug__check(struct hotplug *hotplug, struct writer *writer, bool all)
{
    size_t count = all ? hotplug->disks.count : MIN(hotplug->disks.count, DISKS_PER_CHECK);
    char path[sizeof(SYSFS "/block/") + DISK_NAME_BYTES];

    check_cpus(hotplug, writer);
    while (count--) {
        struct disk_name *disk = &hotplug->disks.items[hotplug->next_disk++ % hotplug->disks.count];

        snprintf(path, sizeof(path), SYSFS "/block/%s", disk->text);
        if (*disk->text && !disk_name__is_mount(disk) && access(path, F_OK)) {
            record__note(writer, NOTE_INFO, "devices", "%s was removed during collection",
                         disk->text);
            *disk->text = '\0';
        }
    }
}

void hotplug__free(struct hotplug *hotplug)
{
    vec_free(&hotplug->cpus);
    vec_free(&hotplug->disks);
}
