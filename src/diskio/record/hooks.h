/* Fits the block collector's programs to this kernel, and attaches them. */
#pragma once

#include "base/types.h"

struct diskio_bpf;
struct probe;

/* Opens the BPF object, and fits it to this kernel and machine. It is not loaded yet. */
int hooks__open(bool filtered, u64 folio_table_bytes, struct diskio_bpf **bpf);
int hooks__attach(struct probe *probe, struct diskio_bpf *bpf);
/* Attaches the hooks for I/O that a cgroup holds back once a limit is set, and then returns 1. */
int hooks__follow_limits(struct probe *probe, struct diskio_bpf *bpf);
