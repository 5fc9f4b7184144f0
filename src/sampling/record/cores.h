/* The online CPUs, and which PMU each has where cores are of several kinds. */
#pragma once

#include <linux/perf_event.h>

#include "platform/cpus.h"

struct core_pmu {
    u32 type;
    struct cpu_list cpus;
};

struct cores {
    struct cpu_list online;
    VEC(struct core_pmu) pmus;
};

/* Free it after a failure too. */
int cores__read(struct cores *cores, const char *sysfs);
void cores__free(struct cores *cores);

static inline bool cores__are_hybrid(const struct cores *cores)
{
    return cores->pmus.count > 1;
}

/* Points an event at the PMU of a CPU. False if that CPU does not have the event. */
bool cores__fit(const struct cores *cores, int cpu, struct perf_event_attr *attr);
