/* What faults.bpf.c tells faults.c. */
#pragma once

#include "probe/shared.h"

/* One minor fault in this many gets a stack. A prime, so that loops do not fall into step. */
#define MINOR_FAULT_PERIOD 31

#define EVENT_FAULT EVENT_CPUSTATE
#define COUNTER_LOST_FAULTS COUNTER_CPUSTATE

enum fault_cause {
    FAULT_NONE, /* the counters alone: the thread exits, or the iterator came by */
    FAULT_MINOR,
    FAULT_MAJOR,
};

/* A thread's counters since its birth, and the fault at which they were read. */
struct fault_event {
    u32 kind;
    u8 cause, anonymous;
    s64 time_ns, born_ns;
    u64 thread, process; /* keys that last for life */
    u64 task, stack, file;
    u64 minor, major;
};
