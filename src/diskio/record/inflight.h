/* Reads the kernel's table of bios and requests in flight. */
#pragma once

#include "base/vec.h"
#include "diskio/record/events.h"

struct diskio_bpf;
struct held_ids;

typedef VEC(struct io) io_list;

static inline u64 io__begin_ns(const struct io *io)
{
    return io->queued_ns ? io->queued_ns : io->issued_ns;
}

/* Has the kernel record the requests that are over, though their completions went unseen. */
void inflight__reap(const struct diskio_bpf *bpf, u64 before_ns);
/* Lists the I/O that began before `before_ns` and has not completed. */
int inflight__list(const struct diskio_bpf *bpf, u64 before_ns, io_list *ios);
/*
 * Lists all I/O while the hooks are at work. What began before `old_ns` is checked: by the kernel,
 * which records it if it is over, and by reading its entry twice.
 */
int inflight__look(const struct diskio_bpf *bpf, u64 old_ns, io_list *ios);
/* Names the ids that I/O will use once it is over, also if a worker has yet to submit it. */
void inflight__hold(const struct diskio_bpf *bpf, struct held_ids *held);
