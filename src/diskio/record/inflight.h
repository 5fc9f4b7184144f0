/* Reads the kernel's table of bios and requests in flight. */
#pragma once

#include "base/vec.h"
#include "diskio/record/events.h"
#include "probe/slot_table.h"

struct diskio_bpf;
struct held_ids;

struct inflight {
    const struct diskio_bpf *bpf;
    struct slot_table table;
};

typedef VEC(struct io) io_list;

static inline u64 io__begin_ns(const struct io *io)
{
    return io->queued_ns ? io->queued_ns : io->issued_ns;
}

void inflight__init(struct inflight *inflight, const struct diskio_bpf *bpf);
/* Accepts one that is all zeroes. */
void inflight__free(struct inflight *inflight);

/* At the end: has the kernel record the requests whose completions went unseen. */
void inflight__reap(struct inflight *inflight, u64 before_ns);
/* Lists the I/O that began before `before_ns` and has not completed. */
int inflight__list(struct inflight *inflight, u64 before_ns, io_list *ios);
/*
 * Lists all I/O while the hooks are at work. What began before `old_ns` is checked: by the kernel,
 * which records it if it is over, and by reading its entry twice.
 */
int inflight__look(struct inflight *inflight, u64 old_ns, io_list *ios);
/* Names the ids that I/O will use once it is over, also if a worker has yet to submit it. */
void inflight__hold(const struct inflight *inflight, struct held_ids *held);
