#include "diskio/record/stuck_io.h"

#include "result/records/stuck.h"

/* A bio is believed if it is at most this much older than the stall that bears it out. */
#define BIO_LEAD_NS NS_PER_S
/* How long early requests are searched for on a disk that is too busy to show them. */
#define EARLY_PATIENCE_NS (3 * NS_PER_S)

struct disk_watch {
    u64 completed;
    s64 still_since_ns; /* it has been busy, and has completed nothing, since then; or 0 */
    u64 early;          /* at least this many requests from before the hooks are left */
    s64 early_since_ns; /* 0 once none can be */
    u64 untracked;

    /* Of this look alone. */
    u64 requests, bios;
    s64 stalled_since_ns; /* the earliest sign of a stall; or 0 */
    u64 room;             /* in the kernel's count, for bios */
};

void stuck_io__init(struct stuck_io *stuck, const disk_counts *busy, s64 now_ns)
{
    *stuck = (struct stuck_io){IDMAP(struct disk_watch), busy->count > 0};
    vec_each(count, busy) {
        struct disk_watch *disk = idmap__put(&stuck->disks, count->device);

        if (disk)
            *disk = (struct disk_watch){count->completed, now_ns, count->in_flight, now_ns,
                                        count->in_flight};
    }
}

void stuck_io__free(struct stuck_io *stuck)
{
    idmap__free(&stuck->disks);
}

bool stuck_io__needs_counts(const struct stuck_io *stuck, const io_list *ios)
{
    return stuck->has_early || ios->count;
}

static void note_stall(struct disk_watch *disk, s64 since_ns)
{
    disk->stalled_since_ns = MIN(disk->stalled_since_ns ?: since_ns, since_ns);
}

static void count_ios(struct idmap *disks, const io_list *ios)
{
    vec_each(io, ios) {
        struct disk_watch *disk = idmap__put(disks, io->device);

        if (!disk)
            continue;
        if (io->state & IO_IS_REQUEST)
            disk->requests++;
        else
            disk->bios++;
        if (io->state & IO_IS_REQUEST || io__is_on_short_path(io))
            note_stall(disk, (s64)io__begin_ns(io));
    }
}

/*
 * Each completion may have been of an early request. But if the disk stood still while the table
 * was read, and only requests were found there, the rest of the kernel's count is untracked. What
 * is untracked at two looks in a row is early.
 */
static void count_early(struct disk_watch *disk, const struct disk_watch *last,
                        const struct disk_count *before, const struct disk_count *count, s64 now_ns)
{
    bool steady =
        before && before->completed == count->completed && before->in_flight == count->in_flight;
    u64 untracked = count->in_flight - MIN(disk->requests, count->in_flight);

    disk->early = last->early - MIN(count->completed - last->completed, last->early);
    disk->early = MIN(disk->early, steady ? untracked : count->in_flight);
    disk->untracked = steady && !disk->bios ? untracked : 0;
    disk->early = MAX(disk->early, MIN(disk->untracked, last->untracked));
    bool may_show = (!steady || untracked) && now_ns - last->early_since_ns < EARLY_PATIENCE_NS;

    disk->early_since_ns = disk->early || may_show ? last->early_since_ns : 0;
}

static void follow_disk(struct disk_watch *disk, const struct disk_watch *last,
                        const struct disk_count *count, const struct io_look *look)
{
    bool still = last && last->still_since_ns && last->completed == count->completed;

    disk->completed = count->completed;
    disk->still_since_ns = still ? last->still_since_ns : look->now_ns;
    note_stall(disk, disk->still_since_ns);
    if (last && last->early_since_ns)
        count_early(disk, last, disk_counts__find(look->busy_before, count->device), count,
                    look->now_ns);
    disk->room = count->in_flight - MIN(disk->requests + disk->early, count->in_flight);
    if (disk->early && (look->all || look->now_ns - disk->early_since_ns >= look->stuck_ns))
        look->found_early(look->context, count, disk->early, disk->early_since_ns);
}

static void judge(struct disk_watch *disk, const struct io *io, const struct io_look *look)
{
    s64 begin_ns = (s64)io__begin_ns(io), waited_ns = look->now_ns - begin_ns + (s64)io->held_ns;
    u8 flags = 0;

    if (!(io->state & IO_IS_REQUEST)) {
        if (!disk->stalled_since_ns || begin_ns < disk->stalled_since_ns - BIO_LEAD_NS)
            return;
        waited_ns = MIN(waited_ns, look->now_ns - disk->stalled_since_ns);
        if (disk->room)
            disk->room--;
        else
            flags |= STUCK_NO_REQUEST;
    }
    if (waited_ns >= look->stuck_ns)
        look->found(look->context, io, flags, waited_ns);
    else if (look->all && !flags)
        look->found(look->context, io, STUCK_NOT_YET, waited_ns);
}

void stuck_io__look(struct stuck_io *stuck, const struct io_look *look)
{
    struct idmap disks = IDMAP(struct disk_watch);

    count_ios(&disks, look->ios);
    stuck->has_early = false;
    vec_each(count, look->busy) {
        struct disk_watch *disk = idmap__put(&disks, count->device);

        if (!disk)
            continue;
        follow_disk(disk, idmap__find(&stuck->disks, count->device), count, look);
        stuck->has_early |= disk->early_since_ns != 0;
    }
    vec_each(io, look->ios) {
        struct disk_watch *disk = idmap__find(&disks, io->device);

        if (disk && (s64)io__begin_ns(io) < look->now_ns)
            judge(disk, io, look);
    }
    idmap__free(&stuck->disks);
    stuck->disks = disks;
}
