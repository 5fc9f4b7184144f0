/* Asks the kernel whether I/O that seems to be in flight is over, and finishes it if so. */
#pragma once

#include "diskio/record/requests.bpf.h"

/*
 * The kernel flags a bio only after the hook has seen it, and a thread can be preempted between.
 * Until the end of collection, a bio that is still just as it was queued is given longer.
 */
#define YOUNGEST_REAPED_BIO_NS (100 * NS_PER_MS)
#define YOUNGEST_UNTOUCHED_BIO_NS (2 * NS_PER_S)

/* On the short path, it may be in use again. A clone gets its start after platio has seen it. */
INLINE bool request_is_over(struct request *request, u64 key, u64 allocated_ns)
{
    if (key != (u64)request)
        return (u64)KTRY(request, bio) != key;
    return (KTRY(request, state) == MQ_RQ_IDLE && !KTRY(request, bio)) ||
           (!clones_exist && allocated_ns && KTRY(request, start_time_ns) > allocated_ns);
}

/*
 * That of a sync lies on a stack, where anything may have taken its place. So its disk is a guess,
 * which bio_disk and disk_device may not be given.
 */
INLINE bool is_bio_of(struct bio *bio, const struct io *io)
{
    struct gendisk *disk = KHAS(struct bio, bi_bdev) ? KTRY(KTRY(bio, bi_bdev), bd_disk)
                                                     : KTRY((struct bio___5_10 *)bio, bi_disk);

    return ((u32)KTRY(disk, major) << DEVICE_MINOR_BITS | KTRY(disk, first_minor)) == io->device &&
           op_of(KTRY(bio, bi_opf), io->part.bytes) == io->op;
}

INLINE bool bio_is_untouched(struct bio *bio, const struct io *io)
{
    return !io__is_late_flush(io) && is_bio_of(bio, io) &&
           KTRY(bio, bi_iter.bi_sector) == io->sector &&
           KTRY(bio, bi_iter.bi_size) == io->part.bytes;
}

/* Its memory may have another use by now. A request that completes in parts advances it. */
INLINE bool bio_is_over(struct bio *bio, const struct inflight_io *inflight)
{
    const struct io *io = &inflight->io;
    struct request *request = (void *)inflight->request;

    if (io__is_late_flush(io))
        return KTRY(request, biotail) != bio || KTRY(request, flush.seq) & REQ_FSEQ_POSTFLUSH;
    if (!(KTRY(bio, bi_flags) & config.bio_is_traced) || !is_bio_of(bio, io))
        return true;
    return !(io->flags & REQUEST_ZONE_APPEND) &&
           KTRY(bio, bi_iter.bi_sector) - io->sector > io->part.bytes / SECTOR_BYTES;
}

/* Returns whether the I/O under `key` seems to be over. */
INLINE bool reap_io(u64 key, bool at_end)
{
    const volatile struct inflight_io *inflight = inflight_find(key);

    if (!inflight)
        return true;
    /* First, as they tell this use of a bio from the next. */
    u64 queued_ns = inflight->io.queued_ns, issued_ns = inflight->io.issued_ns;
    u32 state = inflight->io.state;

    if (state & IO_IS_REQUEST) {
        if (!request_is_over((void *)inflight->request, key, inflight->io.allocated_ns))
            return false;
    } else {
        if (!config.bio_is_traced || !io__stands_for_request((const struct io *)&inflight->io) ||
            !bio_is_over((void *)key, (const struct inflight_io *)inflight))
            return false;
        bool may_be_new =
            !at_end && bio_is_untouched((void *)key, (const struct io *)&inflight->io);
        u64 least_age_ns = may_be_new ? YOUNGEST_UNTOUCHED_BIO_NS : YOUNGEST_REAPED_BIO_NS;

        if (!queued_ns || bpf_ktime_get_ns() - queued_ns < least_age_ns)
            return true;
    }
    barrier();
    /* It may have completed as usual meanwhile. */
    if (inflight->slot.key == key && inflight->io.state == state &&
        inflight->io.queued_ns == queued_ns && inflight->io.issued_ns == issued_ns)
        finish_unseen(key);
    return true;
}
