/* The disks that the hooks have met, and which of them are recorded. */
#pragma once

#include "diskio/record/scratch.bpf.h"

PROBE_KEYED_MAP(disks, HASH, u32, struct disk_state, MAX_DISKS, 0);
PROBE_KEYED_MAP(wanted_disks, HASH, char[DISK_NAME_SIZE], u8, MAX_DISKS, 0);

INLINE u64 name_word(struct gendisk *disk, const u32 index)
{
    return kernel_load(KADDR(disk, disk_name) + index * sizeof(u64), 8);
}

GLOBAL int add_disk(u64 address, u32 replaces)
{
    struct gendisk *disk = (void *)address;
    struct disk_state state = {0};
    u32 device = disk_device(disk);

    if (bpf_probe_read_kernel_str(state.name, sizeof(state.name), (void *)KADDR(disk, disk_name)) <
        2)
        return 0;
    state.raw_name[0] = name_word(disk, 0);
    state.raw_name[1] = name_word(disk, 1);
    state.watched = !config.filtered || bpf_map_lookup_elem(&wanted_disks, state.name);
    state.bio_based = !KREAD(KREAD(disk, queue), mq_ops);
    state.passes_on = state.bio_based || (state.name[0] == 'd' && state.name[1] == 'm');
    bpf_map_update_elem(&disks, &device, &state, replaces ? BPF_ANY : BPF_NOEXIST);
    struct disk_event event = {EVENT_DISK_REPLACED, device};

    return replaces && probe_send(&event, sizeof(event));
}

INLINE bool is_state_of(const struct disk_state *state, struct gendisk *disk)
{
    return state->raw_name[0] == name_word(disk, 0) && state->raw_name[1] == name_word(disk, 1);
}

GLOBAL int find_disk(u32 hook, u64 address)
{
    struct gendisk *disk = (void *)address;
    struct hook_scratch *scratch = scratch_of(hook);
    u32 device = disk_device(disk);
    const struct disk_state *state = bpf_map_lookup_elem(&disks, &device);

    if (!state || !is_state_of(state, disk)) {
        add_disk(address, state != NULL);
        state = bpf_map_lookup_elem(&disks, &device);
    }
    if (!scratch || !state)
        return false;
    scratch->last_device = device;
    scratch->last_disk = *state;
    return true;
}

/* NULL unless the disk is recorded, or may lie above one that is. */
INLINE const struct disk_state *followed_disk(u32 hook, struct gendisk *disk)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch ||
        ((scratch->last_device != disk_device(disk) || !is_state_of(&scratch->last_disk, disk)) &&
         !find_disk(hook, (u64)disk)))
        return NULL;
    return scratch->last_disk.watched || scratch->last_disk.passes_on ? &scratch->last_disk : NULL;
}
