/* What forks.bpf.c tells lineage.c. */
#pragma once

#include "base/types.h"

struct fork_event {
    s64 time_ns;
    u32 parent, child;
};
