/* What process_hooks.bpf.c tells platio. */
#pragma once

#include "probe/shared.h"

#define PROCESS_RING_BYTES (1 << 20)

enum process_event_kind {
    PROCESS_FORK,
    PROCESS_EXEC,
    PROCESS_EXIT,
    PROCESS_MAP, /* then the file's names, innermost first, each ending in NUL */
    PROCESS_MAP_VDSO,
    PROCESS_MAP_UNSEEN, /* code was mapped while another thread held the lock of the mappings */
};

struct process_event {
    u32 kind, pid;
    s64 time_ns;
    u32 parent, device;
    u64 start, end, offset;
    u64 inode, generation;
};
