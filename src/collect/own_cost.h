/* What platio itself costs, and the ceiling that `monitor` keeps by sampling stacks. */
#pragma once

#include "probe/collector.h"

/* CPU time since platio began. */
struct cost_reading {
    s64 time_ns, thread_ns, hook_ns;
};

struct ceiling {
    double share;     /* of one CPU; 0 for no ceiling */
    double credit_ns; /* what it may still spend beyond that */
    u32 shift;        /* quick I/O gets one stack in 2 to this power */
};

struct own_cost {
    const struct collector_env *env;
    struct cost_reading written, judged;
    struct ceiling ceiling;
    bool told_of_sampling, told_of_excess;
};

/* A ceiling of `percent` of `cpus`. */
struct ceiling ceiling__make(double percent, long cpus);
/* Takes what the last stretch cost, and sets the shift. Returns false if no shift can keep it. */
bool ceiling__judge(struct ceiling *ceiling, s64 cost_ns, s64 elapsed_ns);

/* At time 0: loading does not count. */
void own_cost__start(struct own_cost *cost, const struct collector_env *env);
/* A few times a second. */
void own_cost__keep_ceiling(struct own_cost *cost);
/* Writes what it has gained, as tallies. */
void own_cost__write(struct own_cost *cost);
