/* Reads the kernel's table of bios and requests in flight, when a run is over. */
#pragma once

#include "base/vec.h"
#include "diskio/record/events.h"

struct diskio_bpf;

typedef VEC(struct io) io_list;

/* Has the kernel record the requests that are over, though their completions went unseen. */
void inflight__reap(const struct diskio_bpf *bpf, u64 before_ns);
/* Lists the I/O that began before `before_ns` and has not completed. */
int inflight__list(const struct diskio_bpf *bpf, u64 before_ns, io_list *ios);
