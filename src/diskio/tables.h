/* Sizes the block collector's kernel tables, and reads what they hold when a run is over. */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"
#include "diskio/events.h"

struct diskio_bpf;

typedef VEC(struct io) io_list;

/* Opens the BPF object, and fits it to this kernel and machine. It is not loaded yet. */
int tables__open(bool filtered, u64 folio_table_bytes, struct diskio_bpf **bpf);
/* Fails, naming it, if a tracepoint that block tracing cannot do without is missing. */
int tables__check_tracepoints(void);

/* Lists the I/O that began before `before_ns` and has not completed. */
int tables__list_flights(const struct diskio_bpf *bpf, u64 before_ns, io_list *flights);
/* Adds up, by origin, the bytes that targets dirtied and that are not yet written. */
int tables__sum_dirty(const struct diskio_bpf *bpf, struct idmap *bytes);
