/* Reads what the block collector's kernel tables hold when a run is over. */
#pragma once

#include "base/vec.h"
#include "diskio/record/events.h"

struct diskio_bpf;

typedef VEC(struct io) io_list;

/* Has the kernel record the requests that are over, though their completions went unseen. */
void tables__reap(const struct diskio_bpf *bpf, u64 before_ns);
/* Lists the I/O that began before `before_ns` and has not completed. */
int tables__list_flights(const struct diskio_bpf *bpf, u64 before_ns, io_list *flights);
