/* The time that each CPU spent active, idle, and idle with I/O outstanding. */
#pragma once

#include "query/filter.h"

struct cpu_total {
    u32 host, cpu;
    s32 node; /* or -1 */
    u64 online_ns, active_ns, iowait_ns;
};

struct host_total {
    u64 recorded_ns;
    u64 cpu_iowait_ns;          /* the sum over its CPUs */
    u64 blocked_ns, stalled_ns; /* as in cpu_span_record */
};

struct cpu_states {
    VEC(struct cpu_total) cpus; /* by host, then by number */
    struct host_total hosts[MAX_HOSTS];
};

/* Sums up the filter's time range. Free `states` even after a failure. */
int cpu_states__sum(struct cpu_states *states, struct session *session,
                    const struct filter *filter);
void cpu_states__free(struct cpu_states *states);
/* NULL if the CPU was never online. */
const struct cpu_total *cpu_states__find(const struct cpu_states *states, u32 host, u32 cpu);

static inline u64 cpu_total__idle_ns(const struct cpu_total *total)
{
    return total->online_ns - MIN(total->online_ns, total->active_ns + total->iowait_ns);
}
