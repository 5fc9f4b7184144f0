/* Fits the block collector's programs to this kernel, and attaches them. */
#pragma once

#include "base/types.h"

struct diskio_bpf;
struct probe;

#define HOOKS_NAME "block" /* in the tallies of their skipped runs */

/* Opens the BPF object, and fits it to this kernel and machine. It is not loaded yet. */
int hooks__open(bool filtered, u64 folio_table_bytes, struct diskio_bpf **bpf);
/* All but those of fuller_hooks.h. */
int hooks__attach(struct probe *probe, struct diskio_bpf *bpf);
