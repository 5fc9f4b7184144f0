/*
 * Decides which I/O is stuck, from the table of I/O in flight and the kernel's own counts.
 *
 * The kernel can be asked whether a request is over, but not a bio, and a bio whose end went unseen
 * stays in the table. So a bio is believed only as far as its disk bears it out, with an old
 * request or by completing nothing. The counts also show what was in flight before the hooks were.
 */
#pragma once

#include "base/idmap.h"
#include "diskio/record/inflight.h"
#include "platform/diskstats.h"

struct stuck_io {
    struct idmap disks; /* by device: those that were busy at the last look */
    bool has_early;     /* some may have requests from before the hooks */
};

/* One look. Its requests are known to be in flight, and `busy` was read after its list. */
struct io_look {
    s64 now_ns, stuck_ns;
    const io_list *ios;
    const disk_counts *busy_before, *busy; /* the first from before the list, if has_early */
    bool all;                              /* also what is not yet stuck */

    /* `flags` are enum stuck_flags. `waited_ns` is how long it surely has. */
    void (*found)(void *context, const struct io *io, u8 flags, s64 waited_ns);
    void (*found_early)(void *context, const struct disk_count *disk, u64 count, s64 since_ns);
    void *context;
};

/* `busy` was read just before the hooks were attached, at `now_ns`. */
void stuck_io__init(struct stuck_io *stuck, const disk_counts *busy, s64 now_ns);
void stuck_io__free(struct stuck_io *stuck);
/* Whether a look at this list has any use for the counts. If not, they may be left empty. */
bool stuck_io__needs_counts(const struct stuck_io *stuck, const io_list *ios);
void stuck_io__look(struct stuck_io *stuck, const struct io_look *look);
