/*
 * The life of a request. Its bios hand it their origins when it is issued, and one event goes to
 * user space when it completes.
 */
#pragma once

#include "diskio/record/io_owner.bpf.h"
#include "diskio/record/origin_stacked.bpf.h"
#include "diskio/record/origin_lists.bpf.h"

HOT int send_flight(u64 key, u64 completed_ns)
{
    const struct flight *flight = flight_find(key);

    if (!flight)
        return 0;
    if (probe_recording()) {
        struct request_event *event = probe_reserve(sizeof(*event));

        if (event) {
            event->kind = EVENT_REQUEST;
            event->completed_ns = completed_ns;
            event->io = flight->io;
            probe_submit(event);
        } else {
            count_unrecorded(flight->io.device, flight->io.op, flight->io.part.bytes, false);
        }
    }
    flight_remove(key);
    return 0;
}

/* Sends the I/O under `key`, and forgets it. */
COLD int finish_flight(u64 key, u64 completed_ns)
{
    return send_flight(key, completed_ns);
}

/* The end of a bio: the whole of its I/O on a bio-based disk, and nothing on any other. */
GLOBAL int finish_bio(u64 address, u32 status)
{
    struct flight *flight = flight_find(address);

    if (!flight)
        return 0;
    if (!(flight->io.state & IO_BIO_BASED)) {
        flight_remove(address);
        return 0;
    }
    flight->io.status = (s16)status;
    if (flight->io.flags & REQUEST_ZONE_APPEND && !status)
        flight->io.sector = KREAD((struct bio *)address, bi_iter.bi_sector);
    remove_root((struct bio *)address);
    return finish_flight(address, bpf_ktime_get_ns());
}

HOT int gather_bio(u32 hook)
{
    struct work *work = work_of(hook);

    if (!work || !work->bio)
        return true;
    struct bio *bio = work->bio;
    const struct flight *flight = flight_find((u64)bio);
    u32 bytes = KREAD(bio, bi_iter.bi_size);
    struct part part = {.bytes = bytes};

    work->bio = KREAD(bio, bi_next);
    work->io.bios++;
    if (flight && flight->io.part.bytes >= bytes) {
        /* Splits take the front of a bio. */
        part = flight->io.part;
        part_cut(&part, part.bytes - bytes, bytes);
        if (!work->io.queued_ns || flight->io.queued_ns < work->io.queued_ns) {
            work->io.queued_ns = flight->io.queued_ns;
            work->io.held_ns = flight->io.held_ns;
            work->io.submitter = flight->io.submitter;
            work->io.cpu = flight->io.cpu;
        }
        work->io.flags |= flight->io.flags & (REQUEST_PREFLUSH | REQUEST_FUA);
        work->io.flush_origin = work->io.flush_origin ?: flight->io.flush_origin;
        if (flight->io.state & IO_BIO_BASED)
            work->io.state |= IO_CARRIES_UPPER_BIOS;
        else
            flight_remove((u64)bio);
    }
    parts_add(hook, work, &part, false);
    return !work->bio;
}

COLD int gather_later_bio(u32 hook)
{
    return gather_bio(hook);
}

DEFINE_LOOP(gather_bios, gather_later_bio, 32, 64)

/* A flush may follow a request's data, when its flight is gone. This keeps who asked for it. */
#define LATE_FLUSH_SLOTS (1 << 12)
PROBE_MAP(late_flushes, ARRAY, struct seen, LATE_FLUSH_SLOTS, 0);

INLINE u64 late_flush_key(struct request *request)
{
    return hash_add(hash_add(0, (u64)request), (u64)KTRY(request, biotail));
}

/* A flush serves every request on its queue's running list, and is charged to the first. */
GLOBAL u64 flush_origin(u64 address)
{
    struct blk_flush_queue *queue = KREAD(KREAD((struct request *)address, mq_hctx), fq);
    u64 running = BPF_CORE_READ_BITFIELD_PROBED(queue, flush_running_idx);
    u64 link = kernel_load(KADDR(queue, flush_queue) + running * 2 * sizeof(void *), 8);
    struct request *first = KHAS(struct request___flush_list, flush.list)
                                ? (void *)KCONTAINER(link, struct request___flush_list, flush.list)
                                : KCONTAINER(link, struct request, queuelist);
    const struct flight *waiting = flight_find((u64)KTRY(first, bio));

    if (waiting)
        return waiting->io.flush_origin;
    return seen_recall(&late_flushes, LATE_FLUSH_SLOTS, late_flush_key(first));
}

/* Makes a request's flight from its bios' flights. */
HOT int begin_request(u32 hook, u64 address, u64 issued_ns)
{
    struct request *request = (void *)address;
    struct gendisk *disk = request_disk(request);
    u32 device = disk_device(disk), flags = KREAD(request, cmd_flags);
    u32 bytes = KREAD(request, __data_len);
    struct work *work = work_of(hook);

    if (!work || !disk || (config.filtered && !followed_disk(hook, disk)))
        return false;
    work->bio = KREAD(request, bio);
    work->io = (struct io){
        .sector = KREAD(request, __sector),
        .allocated_ns = KREAD(request, start_time_ns),
        .issued_ns = issued_ns,
        .device = device,
        .flags = flags_of(flags),
        .cpu = bpf_get_smp_processor_id(),
        .op = op_of(flags, bytes),
        .state = IO_IS_REQUEST,
    };
    parts_begin(work, KREAD(disk, disk_name[0]) == 'd');
    if (!gather_bio(hook))
        gather_bios(hook);
    parts_end(hook, work, bytes);
    /* The disk may be new, as no bio of this request was seen to arrive on it. */
    if (!work->io.queued_ns || work->io.state & IO_CARRIES_UPPER_BIOS)
        followed_disk(hook, disk);
    if (!work->io.queued_ns && issued_ns)
        work->io.submitter = probe_task_id(hook);
    if (work->io.op == OP_FLUSH && !work->io.part.origin)
        work->io.part.origin = flush_origin(address);
    if (work->io.flags & REQUEST_FUA)
        seen_remember(&late_flushes, LATE_FLUSH_SLOTS, late_flush_key(request),
                      work->io.flush_origin);
    struct flight *flight = flight_put(address);

    if (flight)
        flight->io = work->io;
    return flight != NULL;
}

/* Some kernels do not run the hooks for every completion. All but its time is still known. */
INLINE int finish_unseen(struct flight *flight, u64 key, u64 now_ns)
{
    flight->io.flags |= REQUEST_BAD_TIME;
    if (probe_recording())
        probe_count(COUNTER_LOST_COMPLETIONS, 1);
    return finish_flight(key, now_ns);
}

/* Finishes a request that has a flight, if the kernel is done with it. */
INLINE void reap_request(struct request *request)
{
    struct flight *flight = flight_find((u64)request);

    if (flight && KTRY(request, state) == MQ_RQ_IDLE && !KTRY(request, bio))
        finish_unseen(flight, (u64)request, bpf_ktime_get_ns());
}

INLINE int request_issued(u64 request)
{
    u64 now = bpf_ktime_get_ns(); /* first, as reading the clock waits for all earlier loads */
    struct flight *flight = flight_find(request);

    if (flight && flight->io.state & (IO_AWAITS_ISSUE | IO_PARTLY_DONE)) {
        if (!(flight->io.state & IO_PARTLY_DONE))
            flight->io.issued_ns = now;
        flight->io.state &= ~IO_AWAITS_ISSUE;
        return 0;
    }
    if (frozen)
        return 0;
    if (flight && flight->io.state & IO_IS_REQUEST)
        finish_unseen(flight, request, now);
    return begin_request(HOOK_ISSUE, request, now);
}

/*
 * A completion without data and without an issue. It ends either a request that only asked for
 * a flush, or the flush sequence of a write that is already recorded.
 */
INLINE void empty_request_completed(struct request *request, u32 status)
{
    u64 bio = (u64)KREAD(request, bio);
    const struct flight *flight = flight_find(bio);

    if (!flight || flight->io.part.bytes)
        return;
    count_unrecorded(disk_device(request_disk(request)), OP_WRITE, 0, true);
    finish_bio(bio, status);
}

/* A request that failed before its issue, or that was issued before collection began. */
GLOBAL int adopt_request(u64 address)
{
    struct flight *flight = begin_request(HOOK_COMPLETE, address, 0) ? flight_find(address) : NULL;

    if (flight && !flight->io.queued_ns)
        flight->io.issued_ns = KREAD((struct request *)address, io_start_time_ns);
    return 0;
}

GLOBAL u64 finish_upper_bio(u64 bio, u32 status)
{
    finish_bio(bio, status);
    return (u64)KREAD((struct bio *)bio, bi_next);
}

GLOBAL u64 finish_upper_bios(u64 bio, u32 status)
{
    for (int i = 0; i < 32 && bio; i++)
        bio = finish_upper_bio(bio, status);
    return bio;
}

INLINE int request_completed(u64 *ctx, const bool adopts)
{
    struct request *request = ARGUMENT(ctx, 0, void *);
    s32 status = (s32)ctx[1];
    u32 bytes = ctx[2];
    struct flight *flight = flight_find((u64)request);

    if (flight && !bytes && flight->io.part.bytes && !KREAD(request, __data_len)) {
        finish_unseen(flight, (u64)request, bpf_ktime_get_ns()); /* of the request's last use */
        flight = NULL;
    }
    if (!flight && !bytes)
        empty_request_completed(request, status);
    if (!flight && bytes && adopts) {
        adopt_request((u64)request);
        flight = flight_find((u64)request);
    }
    if (!flight)
        return 0;
    if (status)
        flight->io.status = (s16)status;
    if (bytes < KREAD(request, __data_len)) {
        flight->io.state |= bytes ? IO_PARTLY_DONE : 0;
        return 0;
    }
    /* An append names only its zone, and the device answers with the place. */
    if (flight->io.flags & REQUEST_ZONE_APPEND && !status)
        flight->io.sector = KREAD(request, __sector);
    u64 bio = flight->io.state & IO_CARRIES_UPPER_BIOS ? (u64)KREAD(request, bio) : 0;

    send_flight((u64)request, bpf_ktime_get_ns());
    for (int i = 0; i < 32 && bio; i++)
        bio = finish_upper_bios(bio, status);
    return 0;
}

/* The front of a bio becomes a bio of its own, chained to the rest. */
INLINE int bio_split(struct bio *front)
{
    struct bio *rest = KREAD(front, bi_private);
    const struct flight *whole = flight_find((u64)rest);
    u32 bytes = KREAD(front, bi_iter.bi_size), after = KTRY(rest, bi_iter.bi_size);

    if (!whole || whole->io.state & IO_IS_REQUEST || whole->io.part.bytes < bytes + after)
        return 0;
    struct flight *flight = flight_put_bio((u64)front);

    if (!flight)
        return 0;
    flight->io = whole->io;
    flight->io.state = IO_IS_FRONT;
    flight->io.sector = KREAD(front, bi_iter.bi_sector);
    part_cut(&flight->io.part, whole->io.part.bytes - bytes - after, bytes);
    return 0;
}

/* dm-multipath clones a whole request. Its private data's third word is the original. */
INLINE int request_cloned(struct request *clone)
{
    u64 address = kernel_try_load((u64)KREAD(clone, end_io_data) + 2 * sizeof(u64), 8);
    const struct flight *original = flight_find(address);
    struct gendisk *disk = request_disk(clone);

    if (!original || !(original->io.state & IO_IS_REQUEST) || !disk ||
        !followed_disk(HOOK_CLONE, disk))
        return 0;
    struct flight *flight = flight_put((u64)clone);

    if (!flight)
        return 0;
    flight->io = original->io;
    flight->io.device = disk_device(disk);
    flight->io.state = IO_IS_REQUEST | IO_AWAITS_ISSUE;
    flight->io.queued_ns = flight->io.allocated_ns = bpf_ktime_get_ns();
    flight->io.issued_ns = flight->io.held_ns = flight->io.requeues = 0;
    return 0;
}
