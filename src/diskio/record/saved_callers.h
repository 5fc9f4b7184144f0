/* The entries of the table in saved_callers.bpf.h, which platio reads too. */
#pragma once

#include "base/types.h"

#define SAVED_CALLER_SLOTS (1 << 15)

/* A later one overwrites an earlier one. `check` exposes one that two writers tore. */
struct saved_caller {
    u64 key;
    u32 check;
    bool target;
    u64 token; /* must still hold for this to apply */
    u64 task, stack;
    u64 time_ns; /* 0 unless its cgroup may hold its I/O back */
    union {
        u64 thread; /* saved for a sleeper or an io_uring request */
        u64 cause;  /* saved for a folio */
    };
    u64 root_fs; /* the task's fs_struct, from whose root its paths start */
};
