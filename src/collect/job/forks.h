/* What forks.bpf.c tells rank_processes.c. */
#pragma once

#include "base/types.h"

struct fork_event {
    s64 time_ns;
    u32 parent, child;
};
