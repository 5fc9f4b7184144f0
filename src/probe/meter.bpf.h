/*
 * Each program times a sample of its own runs, since the kernel's statistics cannot be switched on
 * without slowing every other BPF program of the machine. A hook is timed from `METERED;`. An
 * iterator needs none: it runs in platio's own thread.
 */
#pragma once

#include "probe/core.bpf.h"

#define MOST_METERS 128
#define METER_SHIFT 5 /* one run in 32 is timed */
/* The first runs are all timed: they are slow, and in a rare hook they are the only ones. */
#define METER_FIRST_RUNS 64
/* A run that took longer was preempted. */
#define METER_LONGEST_NS (250 * NS_PER_US)
#define GOLDEN_RATIO 0x9e3779b9U /* its multiples fall in step with no short pattern */

struct meters {
    struct {
        u32 runs;
        u32 began_ns; /* 0 unless this run is timed */
    } of[MOST_METERS];
};

PROBE_MAP(meters, PERCPU_ARRAY, struct meters, 1, 0);
PROBE_MAP(shared_hook_time, PERCPU_ARRAY, u64, 1, 0);

INLINE u32 meter_start(const u32 number)
{
    struct meters *all = map_at(&meters, 0);

    if (all) {
        u32 run = all->of[number].runs++;

        if (run < METER_FIRST_RUNS || !(run * GOLDEN_RATIO >> (32 - METER_SHIFT)))
            all->of[number].began_ns = bpf_ktime_get_ns();
    }
    return number;
}

INLINE void meter_stop(const u32 *number)
{
    struct meters *all = map_at(&meters, 0);

    if (!all || !all->of[*number].began_ns)
        return;
    u64 ns = (u32)(bpf_ktime_get_ns() - all->of[*number].began_ns);
    u32 shift = all->of[*number].runs > METER_FIRST_RUNS ? METER_SHIFT : 0;

    all->of[*number].began_ns = 0;
    ns = MIN(ns, METER_LONGEST_NS) << shift;
    u64 *sum = map_at(&shared_hook_time, 0);

    if (sum)
        __sync_fetch_and_add(sum, ns);
}

#define METERED                                                                                    \
    const u32 meter UNUSED __attribute__((cleanup(meter_stop))) =                                  \
        meter_start(__COUNTER__ % MOST_METERS)
