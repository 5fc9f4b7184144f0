#include "diskio/record/disk_set.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/device.h"
#include "diskio/record/events.h"
#include "diskio/record/remote/remote.h"
#include "result/records/core.h"
#include "result/writer.h"

#include "diskio/record/diskio.skel.h"

int disk_set__init(struct disk_set *disks, const struct collector_env *env)
{
    *disks =
        (struct disk_set){env->writer, .ids = IDMAP(u64), .reported = IDMAP(struct unrecorded)};
    vec_each(device, &env->options->devices) {
        if (disks__resolve("/sys", *device, &disks->wanted))
            return -EINVAL;
    }
    return 0;
}

void disk_set__free(struct disk_set *disks)
{
    vec_free(&disks->wanted);
    idmap__free(&disks->ids);
    idmap__free(&disks->reported);
}

static u64 define_disk(struct disk_set *disks, const char *name, u32 device, bool bio_based)
{
    struct disk_info info = {.node = -1};

    /* A disk that is already gone keeps its name and its requests. */
    disks__describe("/sys", name, &info);
    struct disk_record disk = {
        .id = writer__new_id(disks->writer),
        .name = name,
        .device = device ? device : info.device,
        .flags =
            (bio_based || info.bio_based ? DISK_BIO_BASED : 0) | (info.stacked ? DISK_STACKED : 0),
        .aliases = info.aliases,
        .lower = info.lower,
        .node = info.node,
        .block_size = info.block_size,
    };
    u64 *id = disk.device ? idmap__put(&disks->ids, disk.device) : NULL;

    if (id) {
        *id = disk.id;
        writer__add(disks->writer, &disk_type, &disk);
    }
    disk_info__free(&info);
    return id ? *id : 0;
}

/* Wanted disks are defined at once, so that an idle one shows with no requests. */
int disk_set__bind(struct disk_set *disks, struct diskio_bpf *bpf)
{
    disks->bpf = bpf;
    vec_each(disk, &disks->wanted) {
        char key[DISK_NAME_SIZE] = "";

        if (disk_name__is_mount(disk))
            continue;
        snprintf(key, sizeof(key), "%s", disk->text);
        if (bpf_map_update_elem(bpf_map__fd(bpf->maps.wanted_disks), key, &(u8){1}, BPF_ANY))
            return fail_errno("cannot follow the disk %s", key);
        define_disk(disks, key, 0, false);
    }
    return 0;
}

void disk_set__forget_disk(void *context, const void *event, UNUSED size_t size)
{
    struct disk_set *disks = context;

    idmap__remove(&disks->ids, ((const struct disk_event *)event)->device);
}

u64 disk_set__disk_id(void *context, u32 device)
{
    struct disk_set *disks = context;
    const u64 *id = idmap__find(&disks->ids, device);
    struct disk_state state;

    if (id)
        return *id;
    if (device & REMOTE_DEVICE)
        return remote__disk_id(disks->remote, device);
    if (bpf_map_lookup_elem(bpf_map__fd(disks->bpf->maps.disks), &device, &state)) {
        state = (struct disk_state){.watched = !disks->wanted.count};
        snprintf(state.name, sizeof(state.name), "%u:%u", device__major(device),
                 device__minor(device));
    }
    if (state.watched)
        return define_disk(disks, state.name, device, state.bio_based);
    idmap__put(&disks->ids, device);
    return 0;
}

u64 disk_set__named_disk_id(struct disk_set *disks, u32 device, const char *name)
{
    const u64 *id = idmap__find(&disks->ids, device);

    return id ? *id : disks->wanted.count ? 0 : define_disk(disks, name, device, false);
}

static void write_gain(struct disk_set *disks, u64 key, const struct unrecorded *per_cpu, int cpus)
{
    struct unrecorded now = {0}, *before = idmap__put(&disks->reported, key);
    u64 disk = disk_set__disk_id(disks, key / OP_COUNT);

    for (int cpu = 0; cpu < cpus; cpu++) {
        now.lost += per_cpu[cpu].lost;
        now.lost_bytes += per_cpu[cpu].lost_bytes;
        now.empty_writes += per_cpu[cpu].empty_writes;
    }
    if (!disk || !before || !memcmp(&now, before, sizeof(now)))
        return;
    struct unrecorded_record gain = {
        .time_ns = clock__now(),
        .disk = disk,
        .op = key % OP_COUNT,
        .lost = now.lost - before->lost,
        .lost_bytes = now.lost_bytes - before->lost_bytes,
        .empty_writes = now.empty_writes - before->empty_writes,
    };

    writer__add(disks->writer, &unrecorded_type, &gain);
    record__tally(disks->writer, "lost_requests", gain.lost);
    *before = now;
}

void disk_set__write_unrecorded(struct disk_set *disks)
{
    int fd = bpf_map__fd(disks->bpf->maps.unrecorded), cpus = libbpf_num_possible_cpus();
    struct unrecorded *per_cpu = calloc(MAX(cpus, 1), sizeof(*per_cpu));
    u64 key;

    for (u64 *after = NULL; per_cpu && !bpf_map_get_next_key(fd, after, &key); after = &key) {
        if (!bpf_map_lookup_elem(fd, &key, per_cpu))
            write_gain(disks, key, per_cpu, cpus);
    }
    free(per_cpu);
}
