/*
 * The life of a request. Most are one whole bio, and take over that bio's entry where it lies. Any
 * other gets an entry under its own address, and its bios hand it their origins. The first hook to
 * meet the request does that: the one on its issue, or on the short path that on its completion.
 * One event goes to user space when it completes.
 */
#pragma once

#include "diskio/record/disks.bpf.h"
#include "diskio/record/finish.bpf.h"
#include "diskio/record/io_owner.bpf.h"
#include "diskio/record/origin_lists.bpf.h"
#include "diskio/record/origin_stacked.bpf.h"

/* The entry of a request whose first bio is `bio`, or NULL. Its key is in its slot. */
INLINE struct inflight_io *request_entry(u64 request, u64 bio)
{
    struct inflight_io *inflight = inflight_find(bio);

    if (inflight && inflight->io.state & IO_IS_REQUEST && inflight->request == request)
        return inflight;
    return inflight_find(request);
}

/* The end of a bio: the whole of its I/O on a bio-based disk, and nothing on any other. */
GLOBAL int finish_bio(u64 address, u32 status)
{
    struct inflight_io *inflight = inflight_find(address);

    if (!inflight)
        return 0;
    if (inflight->io.state & IO_IS_REQUEST)
        return frozen ? 0 : finish_unseen(address);
    if (!(inflight->io.state & IO_BIO_BASED)) {
        inflight_retire(inflight, address);
        return 0;
    }
    inflight->io.status = (s16)status;
    if (inflight->io.flags & REQUEST_ZONE_APPEND && !status)
        inflight->io.sector = KREAD((struct bio *)address, bi_iter.bi_sector);
    remove_parent((struct bio *)address);
    return finish_io(address, bpf_ktime_get_ns());
}

/*
 * NVMe multipath passes its bios on as they are, and shows their end just before that of their
 * request. If no hook has met that yet, it will need the bio's entry, as one of its own disk.
 */
INLINE int bio_ended(struct bio *bio, const bool is_twin)
{
    struct inflight_io *inflight = inflight_find((u64)bio);
    struct gendisk *disk = bio_disk(bio);
    u32 status = KREAD(bio, bi_status);

    if (!inflight || (is_twin && !inflight->io.state && !status))
        return 0;
    u32 state = inflight->io.state, device = disk_device(disk);
    bool unmet = !status && inflight->io.part.bytes && device != inflight->io.device &&
                 KREAD(KREAD(disk, queue), mq_ops) &&
                 (state == IO_IS_FRONT || (state == IO_BIO_BASED && !inflight->is_carried));

    if (!unmet || !followed_disk(is_twin ? HOOK_BIO_END_AGAIN : HOOK_BIO_END, disk))
        return finish_bio((u64)bio, status);
    struct io passed_on = inflight->io;

    finish_bio((u64)bio, status);
    passed_on.state = 0;
    passed_on.device = device;
    passed_on.sector = KREAD(bio, bi_iter.bi_sector);
    if ((inflight = inflight_put((u64)bio)))
        inflight->io = passed_on;
    return 0;
}

INLINE_IF_RECENT int gather_bio(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || !scratch->bio)
        return true;
    struct bio *bio = scratch->bio;
    struct inflight_io *inflight = inflight_find((u64)bio);
    u32 bytes = KREAD(bio, bi_iter.bi_size);
    struct origin_part part = {.bytes = bytes};

    scratch->bio = KREAD(bio, bi_next);
    scratch->io.bios++;
    if (inflight && !(inflight->io.state & IO_IS_REQUEST) && inflight->io.part.bytes >= bytes) {
        /* Splits take the front of a bio. */
        part = inflight->io.part;
        part_cut(&part, part.bytes - bytes, bytes);
        if (!scratch->io.queued_ns || inflight->io.queued_ns < scratch->io.queued_ns) {
            scratch->io.queued_ns = inflight->io.queued_ns;
            scratch->io.held_ns = inflight->io.held_ns;
            scratch->io.submitter = inflight->io.submitter;
            scratch->io.cpu = inflight->io.cpu;
        }
        scratch->io.flags |= inflight->io.flags & (REQUEST_PREFLUSH | REQUEST_FUA);
        scratch->io.flush_origin = scratch->io.flush_origin ?: inflight->io.flush_origin;
        if (inflight->io.state & IO_BIO_BASED) {
            scratch->io.state |= IO_CARRIES_UPPER_BIOS;
            inflight->is_carried = true;
        } else {
            inflight_retire(inflight, (u64)bio);
        }
    }
    origin_list_add(hook, scratch, &part, false);
    return !scratch->bio;
}

GLOBAL_IF_RECENT int gather_later_bio(u32 hook)
{
    return gather_bio(hook);
}

DEFINE_LOOP(gather_bios, gather_later_bio, 32, 64)

/* A flush may follow a request's data, when its entry is gone. This keeps who asked for it. */
#define LATE_FLUSH_SLOTS (1 << 12)
PROBE_MAP(late_flushes, ARRAY, struct cached_id, LATE_FLUSH_SLOTS, 0);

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
    const struct inflight_io *waiting = inflight_find((u64)KTRY(first, bio));

    if (waiting)
        return waiting->io.flush_origin;
    return id_cache_find(&late_flushes, LATE_FLUSH_SLOTS, late_flush_key(first));
}

/* Makes a request's entry from those of its bios. */
INLINE_IF_RECENT int begin_request(u32 hook, u64 address, u64 issued_ns)
{
    struct request *request = (void *)address;
    struct gendisk *disk = request_disk(request);
    u32 device = disk_device(disk), flags = KREAD(request, cmd_flags);
    u32 bytes = KREAD(request, __data_len);
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || !disk || (config.filtered && !followed_disk(hook, disk)))
        return false;
    scratch->bio = KREAD(request, bio);
    scratch->io = (struct io){
        .sector = KREAD(request, __sector),
        .allocated_ns = KREAD(request, start_time_ns),
        .issued_ns = issued_ns,
        .device = device,
        .flags = flags_of(flags),
        .cpu = bpf_get_smp_processor_id(),
        .op = op_of(flags, bytes),
        .state = IO_IS_REQUEST,
    };
    origin_list_begin(scratch, KREAD(disk, disk_name[0]) == 'd');
    if (!gather_bio(hook))
        gather_bios(hook);
    origin_list_end(hook, scratch, bytes);
    /* The disk may be new, as no bio of this request was seen to arrive on it. */
    if (!scratch->io.queued_ns || scratch->io.state & IO_CARRIES_UPPER_BIOS)
        followed_disk(hook, disk);
    if (!scratch->io.queued_ns && issued_ns)
        scratch->io.submitter = probe_task_id();
    if (scratch->io.op == OP_FLUSH && !scratch->io.part.origin)
        scratch->io.part.origin = flush_origin(address);
    if (scratch->io.flags & REQUEST_FUA)
        id_cache_put(&late_flushes, LATE_FLUSH_SLOTS, late_flush_key(request),
                     scratch->io.flush_origin);
    return inflight_put_request(address, &scratch->io) != NULL;
}

/* Makes a bio's entry that of the request, if that holds just this bio, as it was queued. */
INLINE bool take_over_bio(struct inflight_io *inflight, struct request *request, u64 now_ns)
{
    struct io *io = &inflight->io;

    if (io->state || !io->part.bytes || io->flags & (REQUEST_PREFLUSH | REQUEST_FUA) ||
        (u64)KREAD(request, biotail) != inflight->slot.key ||
        KREAD(request, __data_len) != io->part.bytes || KREAD(request, __sector) != io->sector ||
        disk_device(request_disk(request)) != io->device)
        return false;
    inflight->request = (u64)request;
    io->allocated_ns = KREAD(request, start_time_ns);
    io->issued_ns = now_ns;
    io->flags = flags_of(KREAD(request, cmd_flags));
    barrier();
    io->state = IO_IS_REQUEST;
    return true;
}

INLINE int request_issued(struct request *request)
{
    u64 now = bpf_ktime_get_ns(); /* first, as reading the clock waits for all earlier loads */
    struct inflight_io *inflight = inflight_find((u64)request);

    if (inflight && inflight->io.state & (IO_AWAITS_ISSUE | IO_PARTLY_DONE)) {
        if (!(inflight->io.state & IO_PARTLY_DONE))
            inflight->io.issued_ns = now;
        inflight->io.state &= ~IO_AWAITS_ISSUE;
        return 0;
    }
    if (frozen)
        return 0;
    if (inflight && inflight->io.state & IO_IS_REQUEST)
        finish_unseen((u64)request);
    u64 bio = (u64)KREAD(request, bio);

    inflight = inflight_find(bio);
    if (inflight && take_over_bio(inflight, request, now))
        return 0;
    if (inflight && inflight->io.state & IO_IS_REQUEST)
        finish_unseen(bio);
    return begin_request(HOOK_ISSUE, (u64)request, now);
}

/* From here on a request may lose its first bio, so its entry moves under its own address. */
GLOBAL int request_continues(u64 request, u32 state)
{
    u64 bio = (u64)KREAD((struct request *)request, bio);
    struct inflight_io *inflight = request_entry(request, bio);

    if (inflight && inflight->slot.key == bio) {
        struct inflight_io *moved = inflight_put_request(request, &inflight->io);

        inflight_retire(inflight, bio);
        inflight = moved;
    }
    if (!inflight)
        return 0;
    inflight->io.state |= state;
    inflight->io.requeues += state & IO_AWAITS_ISSUE && inflight->io.requeues < 0xffff;
    return 0;
}

/* A driver may fail a request by setting its state, but only an issue sets its deadline. */
INLINE bool was_issued(struct request *request)
{
    return KREAD(request, state) != MQ_RQ_IDLE && KREAD(request, deadline);
}

/* Returns the entry, if the request is one whole bio and no hook has met it yet. */
INLINE struct inflight_io *take_over_unmet(struct request *request, u64 bio)
{
    struct inflight_io *inflight = inflight_find(bio);

    return inflight && take_over_bio(inflight, request, 0) ? inflight : NULL;
}

INLINE int request_requeued(struct request *request)
{
    if (was_issued(request))
        take_over_unmet(request, (u64)KREAD(request, bio));
    return request_continues((u64)request, IO_AWAITS_ISSUE);
}

/*
 * A completion without data and without an issue. It ends either a request that only asked for
 * a flush, or the flush sequence of a write that is already recorded.
 */
INLINE void empty_request_completed(struct request *request, u32 status)
{
    u64 bio = (u64)KREAD(request, bio);
    const struct inflight_io *inflight = inflight_find(bio);

    if (!inflight || inflight->io.part.bytes)
        return;
    if (!io__is_late_flush(&inflight->io))
        count_unrecorded(disk_device(request_disk(request)), OP_WRITE, 0, true);
    finish_bio(bio, status);
}

/* Whether an entry under a request's address is that of its last use, whose end went unseen. */
INLINE bool is_of_last_use(const struct io *io, struct request *request, u32 bytes)
{
    struct bio *bio = KREAD(request, bio);
    const struct inflight_io *first = inflight_find((u64)bio);

    if (first && !first->io.state && bytes && first->io.part.bytes >= KREAD(bio, bi_iter.bi_size))
        return true;
    if (!bytes && io->part.bytes && !KREAD(request, __data_len))
        return true;
    return io->op == OP_FLUSH && !io->queued_ns &&
           io->allocated_ns != KREAD(request, start_time_ns);
}

/* A completion with no data is mostly the second of a request. That of a command is its only one.
 */
INLINE bool is_issued_command(struct request *request)
{
    u32 flags = KREAD(request, cmd_flags);

    return was_issued(request) &&
           ((flags & REQ_OP_MASK) == REQ_OP_FLUSH || op_of(flags, 0) == OP_OTHER);
}

/* Leaves a request that is not just one bio with an entry under its address, if it is to have one.
 */
INLINE int meet_completed(u64 address, u32 bytes, u32 status, const bool adopts)
{
    struct request *request = (void *)address;
    const struct inflight_io *inflight = inflight_find(address);

    if (inflight && !is_of_last_use(&inflight->io, request, bytes))
        return 0;
    if (inflight)
        finish_unseen(address);
    if (!bytes && !is_issued_command(request))
        empty_request_completed(request, status);
    else if (adopts)
        begin_request(HOOK_COMPLETE, address, 0);
    return 0;
}

GLOBAL int meet_or_adopt_completed(u64 address, u32 bytes, u32 status)
{
    return meet_completed(address, bytes, status, true);
}

/*
 * Gives a request the kernel's own time of its issue, unless a hook saw that. From Linux 6.9 that
 * is when its plug first read the clock, so it can be early; even before the bio was queued.
 */
INLINE u32 settle_issue(struct io *io, struct request *request)
{
    u64 noted_ns = KREAD(request, io_start_time_ns), bounded_ns = MAX(noted_ns, io->queued_ns);
    bool seen = io->state & IO_PARTLY_DONE || (io->issued_ns && !(io->state & IO_AWAITS_ISSUE));

    if (!seen && !was_issued(request))
        return 0;
    if (!seen) {
        io->issued_ns = noted_ns ? bounded_ns : 0;
        io->flags |= !noted_ns && io->queued_ns ? REQUEST_ISSUE_UNSEEN : 0;
        io->state &= ~IO_AWAITS_ISSUE;
    }
    u64 lag_ns = noted_ns && io->issued_ns > bounded_ns ? io->issued_ns - bounded_ns : 0;
    struct issue_clock clock = {
        .lag_us = MIN(lag_ns / 1000U, MOST_LAG_US),
        .stale = noted_ns && bounded_ns - noted_ns > STALE_CLOCK_NS,
        .absent = !noted_ns,
        .taken = !seen,
    };

    return (union issue_clock_word){clock}.word;
}

/*
 * On a disk without FUA, a flush follows such a write at once. On the short path no hook would see
 * it begin, so the write's bio stands for it.
 */
GLOBAL int await_late_flush(u64 address, u64 origin, u64 submitter)
{
    struct request *request = (void *)address;
    struct inflight_io *inflight = inflight_put((u64)KREAD(request, biotail));

    if (!inflight)
        return 0;
    inflight->request = address;
    inflight->io = (struct io){
        .part.origin = origin,
        .flush_origin = origin,
        .submitter = submitter,
        .queued_ns = bpf_ktime_get_ns(),
        .device = disk_device(request_disk(request)),
        .flags = REQUEST_ISSUE_UNSEEN,
        .cpu = bpf_get_smp_processor_id(),
        .op = OP_FLUSH,
    };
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
    u64 first = (u64)KREAD(request, bio);
    struct inflight_io *inflight = inflight_find(first);

    if (!inflight || !bytes ||
        !(inflight->io.state & IO_IS_REQUEST ? inflight->request == (u64)request
                                             : take_over_bio(inflight, request, 0))) {
        if (adopts)
            meet_or_adopt_completed((u64)request, bytes, status);
        else
            meet_completed((u64)request, bytes, status, false);
        inflight = request_entry((u64)request, first);
    }
    if (!inflight)
        return 0;
    u32 clock = settle_issue(&inflight->io, request);

    if (status)
        inflight->io.status = (s16)status;
    if (bytes < KREAD(request, __data_len))
        return request_continues((u64)request, bytes ? IO_PARTLY_DONE : 0);
    /* An append names only its zone, and the device answers with the place. */
    if (inflight->io.flags & REQUEST_ZONE_APPEND && !status)
        inflight->io.sector = KREAD(request, __sector);
    u64 bio = inflight->io.state & IO_CARRIES_UPPER_BIOS ? first : 0;

    bool flush_follows = inflight->io.flags & REQUEST_FUA &&
                         !(KREAD(request, cmd_flags) & REQ_FUA) &&
                         (union issue_clock_word){.word = clock}.clock.taken && !status && !bio;
    u64 flush_origin = inflight->io.flush_origin, submitter = inflight->io.submitter;

    send_io(inflight->slot.key, bpf_ktime_get_ns(), clock);
    if (flush_follows)
        await_late_flush((u64)request, flush_origin, submitter);
    for (int i = 0; i < 32 && bio; i++)
        bio = finish_upper_bios(bio, status);
    return 0;
}

bool clones_exist = false;

/* dm-multipath clones a whole request. Its private data's third word is the original. */
INLINE int request_cloned(struct request *clone)
{
    u64 address = kernel_try_load((u64)KREAD(clone, end_io_data) + 2 * sizeof(u64), 8);
    u64 bio = (u64)KTRY((struct request *)address, bio);
    const struct inflight_io *original =
        take_over_unmet((void *)address, bio) ?: request_entry(address, bio);
    struct gendisk *disk = request_disk(clone);

    clones_exist = true;
    if (!original || !(original->io.state & IO_IS_REQUEST) || !disk ||
        !followed_disk(HOOK_CLONE, disk))
        return 0;
    struct inflight_io *inflight = inflight_put_request((u64)clone, &original->io);

    if (!inflight)
        return 0;
    inflight->io.device = disk_device(disk);
    inflight->io.state = IO_IS_REQUEST | IO_AWAITS_ISSUE;
    inflight->io.queued_ns = inflight->io.allocated_ns = bpf_ktime_get_ns();
    inflight->io.issued_ns = inflight->io.held_ns = inflight->io.requeues = 0;
    return 0;
}
