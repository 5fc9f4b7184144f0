/* Gathers the origins of one bio or request. Several of them go to user space as a spread. */
#pragma once

#include "diskio/record/scratch.bpf.h"

INLINE void parts_begin(struct work *work, bool reused)
{
    work->gathered.kind = EVENT_PARTS;
    work->gathered.count = 0;
    work->gathered.reused = reused;
    work->gathered.spread = 0;
    work->gathered.position = work->gathered_bytes = 0;
}

GLOBAL int parts_send(u32 hook)
{
    struct work *work = work_of(hook);

    if (!work)
        return 0;
    struct parts_event *event = &work->gathered;
    u64 size = offsetof(struct parts_event, parts) + event->count * sizeof(struct part);

    if (!event->spread)
        event->spread =
            (++work->spreads * probe_config.cpus + bpf_get_smp_processor_id()) * HOOKS + hook;
    barrier_var(size);
    if (size > sizeof(*event) || !probe_send(event, size))
        probe_count(COUNTER_LOST_PARTS, 1);
    event->count = 0;
    event->position = work->gathered_bytes;
    return 0;
}

/* With `exact_offsets`, parts join only if they follow each other in the file. */
INLINE void parts_add(u32 hook, struct work *work, const struct part *part, bool exact_offsets)
{
    struct parts_event *event = &work->gathered;
    u64 index = event->count - 1;

    barrier_var(index);
    if (index < PARTS_PER_EVENT) {
        struct part *last = &event->parts[index];

        if (last->origin == part->origin && !(last->spread | part->spread) &&
            (!exact_offsets || !part->offset || last->offset + last->bytes == part->offset)) {
            last->bytes += part->bytes;
            work->gathered_bytes += part->bytes;
            return;
        }
    }
    if (event->count == PARTS_PER_EVENT)
        parts_send(hook);
    index = event->count++;
    barrier_var(index);
    if (index < PARTS_PER_EVENT)
        event->parts[index] = *part;
    work->gathered_bytes += part->bytes;
}

/* Leaves the whole in work->io.part. Bytes beyond those gathered have no origin. */
INLINE void parts_end(u32 hook, struct work *work, u32 bytes)
{
    if (work->gathered.count == 1 && !work->gathered.spread && work->gathered_bytes >= bytes) {
        work->io.part = work->gathered.parts[0];
        work->io.part.bytes = bytes;
        return;
    }
    if (work->gathered.count)
        parts_send(hook);
    work->io.part = (struct part){.spread = work->gathered.spread, .bytes = bytes};
}
