/* Gathers the origins of one bio or request. Several of them go to user space as a list. */
#pragma once

#include "diskio/record/scratch.bpf.h"

INLINE void origin_list_begin(struct hook_scratch *scratch, bool reused)
{
    scratch->gathered.kind = EVENT_ORIGIN_LIST;
    scratch->gathered.count = 0;
    scratch->gathered.reused = reused;
    scratch->gathered.list = 0;
    scratch->gathered.position = scratch->gathered_bytes = 0;
}

GLOBAL int origin_list_send(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return 0;
    struct origin_list_event *event = &scratch->gathered;
    u64 size =
        offsetof(struct origin_list_event, parts) + event->count * sizeof(struct origin_part);

    if (!event->list)
        event->list =
            (++scratch->lists * probe_config.cpus + bpf_get_smp_processor_id()) * HOOKS + hook;
    barrier_var(size);
    if (size > sizeof(*event) || !probe_send(event, size))
        probe_count(COUNTER_LOST_ORIGIN_LISTS, 1);
    event->count = 0;
    event->position = scratch->gathered_bytes;
    return 0;
}

/* With `exact_offsets`, parts join only if they follow each other in the file. */
INLINE void origin_list_add(u32 hook, struct hook_scratch *scratch, const struct origin_part *part,
                            bool exact_offsets)
{
    struct origin_list_event *event = &scratch->gathered;
    u64 index = event->count - 1;

    barrier_var(index);
    if (index < PARTS_PER_EVENT) {
        struct origin_part *last = &event->parts[index];

        if (last->origin == part->origin && !(last->list | part->list) &&
            (!exact_offsets || !part->offset || last->offset + last->bytes == part->offset)) {
            last->bytes += part->bytes;
            scratch->gathered_bytes += part->bytes;
            return;
        }
    }
    if (event->count == PARTS_PER_EVENT)
        origin_list_send(hook);
    index = event->count++;
    barrier_var(index);
    if (index < PARTS_PER_EVENT)
        event->parts[index] = *part;
    scratch->gathered_bytes += part->bytes;
}

/* Leaves the whole in scratch->io.part. Bytes beyond those gathered have no origin. */
INLINE void origin_list_end(u32 hook, struct hook_scratch *scratch, u32 bytes)
{
    if (scratch->gathered.count == 1 && !scratch->gathered.list &&
        scratch->gathered_bytes >= bytes) {
        scratch->io.part = scratch->gathered.parts[0];
        scratch->io.part.bytes = bytes;
        return;
    }
    if (scratch->gathered.count)
        origin_list_send(hook);
    scratch->io.part = (struct origin_part){.list = scratch->gathered.list, .bytes = bytes};
}
