#include "diskio/record/short_path.h"

#define STRETCH_NS (40 * NS_PER_MS)
/* A switch interrupts every CPU. So each brief use doubles the wait for the next, up to this. */
#define MOST_PATIENCE_NS (256 * STRETCH_NS)
#define BRIEF_NS NS_PER_S
/* Only the hook can measure how early the kernel's time is, so it is back for a stretch this often.
 */
#define LONGEST_USE_NS (10 * NS_PER_S)
/* Below this rate, the two hooks take less than a thousandth of a CPU. */
#define LEAST_PER_SECOND 4000
/* The most that the kernel's time of issue may be early, on average. */
#define MOST_MEAN_LAG_US 4
/* A kernel that hides more than one completion in this many would soon hide one that is not plain.
 */
#define LEAST_PER_HIDDEN 16

void short_path__init(struct short_path *path, s64 now_ns)
{
    *path = (struct short_path){.patience_ns = STRETCH_NS, .since_ns = now_ns};
}

/* If the completion of any other goes unseen, the entry of a bio cannot stand for it. */
static bool is_one_plain_bio(const struct io *io)
{
    return io->bios == 1 && io->queued_ns && !io->requeues &&
           !(io->flags & (REQUEST_PREFLUSH | REQUEST_FUA)) && !(io->state & IO_CARRIES_UPPER_BIOS);
}

void short_path__note(struct short_path *path, const struct request_event *event)
{
    const struct io *io = &event->io;

    if (io->flags & REQUEST_REMOTE || io->state & IO_BIO_BASED)
        return;
    path->requests++;
    path->unhooked += event->clock.taken;
    path->hidden += !!(io->flags & REQUEST_BAD_TIME);
    path->lag_us += event->clock.lag_us;
    path->unfit |= !is_one_plain_bio(io) || event->clock.stale;
    /* However seldom such a disk is used, its requests must have their times. */
    path->barred |= event->clock.absent && io->op <= OP_WRITE && io->queued_ns;
}

static bool stretch_fits(const struct short_path *path, s64 span_ns)
{
    u64 least = (u64)span_ns * LEAST_PER_SECOND / NS_PER_S / (path->taken ? 2 : 1);

    return !path->unfit && !path->barred && path->requests >= least &&
           path->hidden * LEAST_PER_HIDDEN <= path->requests &&
           path->lag_us <= path->requests * MOST_MEAN_LAG_US;
}

bool short_path__judge(struct short_path *path, s64 now_ns)
{
    s64 span_ns = now_ns - path->since_ns;

    if (!path->unfit && !path->barred && span_ns < (path->taken ? STRETCH_NS : path->patience_ns))
        return path->taken;
    bool fits =
        stretch_fits(path, span_ns) && (!path->taken || now_ns - path->taken_ns < LONGEST_USE_NS);

    if (fits && !path->taken)
        path->taken_ns = now_ns;
    if (!fits && path->taken)
        path->patience_ns = now_ns - path->taken_ns < BRIEF_NS
                                ? MIN(2 * path->patience_ns, MOST_PATIENCE_NS)
                                : STRETCH_NS;
    path->taken = fits;
    path->since_ns = now_ns;
    path->requests = path->hidden = path->lag_us = 0;
    path->unfit = false;
    return fits;
}
