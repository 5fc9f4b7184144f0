/* A bio arrives on a disk, or is split. It gets its origin here, and waits for a request. */
#pragma once

#include "diskio/record/disks.bpf.h"
#include "diskio/record/finish.bpf.h"
#include "diskio/record/origin.bpf.h"

bool on_short_path = false; /* the hook on issues is detached, or is about to be */

INLINE int bio_queued(u64 *ctx, struct bio *bio)
{
    struct gendisk *disk = bio_disk(bio);
    u32 device = disk_device(disk);
    const struct disk_state *state = followed_disk(HOOK_QUEUE, disk);
    struct hook_scratch *scratch = scratch_of(HOOK_QUEUE);
    struct thread_note *note = thread_note();

    if (!state || !scratch || !note)
        return 0;
    u32 flags = KREAD(bio, bi_opf), bytes = KREAD(bio, bi_iter.bi_size);

    note->bios++;
    scratch->own_task = 0;
    scratch->bio = bio;
    scratch->io = (struct io){
        .part.bytes = bytes,
        .sector = KREAD(bio, bi_iter.bi_sector),
        .queued_ns = bpf_ktime_get_ns(),
        .device = device,
        .flags = flags_of(flags),
        .cpu = bpf_get_smp_processor_id(),
        .bios = 1,
        .op = op_of(flags, bytes),
        .state = state->bio_based ? IO_BIO_BASED : 0,
    };
    find_origin(ctx, HOOK_QUEUE, scratch);
    scratch->io.submitter = scratch->own_task ?: probe_task_id();
    if (scratch->io.state & IO_BIO_BASED)
        add_parent(HOOK_QUEUE);
    else if (on_short_path)
        scratch->io.flags |= REQUEST_ISSUE_UNSEEN;
    struct inflight_io *inflight = inflight_put_bio((u64)scratch->bio);

    if (inflight) {
        inflight->io = scratch->io;
        inflight->is_carried = false;
    }
    return 0;
}

/* The front of a bio becomes a bio of its own, chained to the rest. */
INLINE int bio_split(struct bio *front)
{
    struct bio *rest = KREAD(front, bi_private);
    struct inflight_io *whole = inflight_find((u64)rest);
    u32 bytes = KREAD(front, bi_iter.bi_size), after = KTRY(rest, bi_iter.bi_size);

    if (!whole || whole->io.state & IO_IS_REQUEST || whole->io.part.bytes < bytes + after)
        return 0;
    struct inflight_io *inflight = inflight_put_bio((u64)front);

    if (!inflight)
        return 0;
    u32 skip = whole->io.part.bytes - bytes - after;

    inflight->io = whole->io;
    inflight->io.sector = KREAD(front, bi_iter.bi_sector);
    part_cut(&inflight->io.part, skip, bytes);
    if (whole->io.state) {
        inflight->io.state = IO_IS_FRONT;
    } else {
        whole->io.sector = KREAD(rest, bi_iter.bi_sector);
        part_cut(&whole->io.part, skip + bytes, after);
    }
    return 0;
}
