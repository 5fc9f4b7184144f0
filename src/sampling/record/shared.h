/* What sampling's two sides agree on. */
#pragma once

#include "probe/shared.h"

#define EVENT_SAMPLE EVENT_SAMPLING
#define COUNTER_LOST_SAMPLES COUNTER_SAMPLING

struct sample_event {
    u32 kind, event;
    s64 time_ns;
    u64 task, stack, kernel_stack, weight;
    u32 cpu, pid;
    u64 precise_address; /* 0 unless it differs from where the stack starts */
};
