/* Opens the events of a plan, and turns their readings into traffic records. */
#pragma once

#include "pcie/plan.h"

struct counters;

/* The plan must outlive the counters. Without a writer they can only be closed again. */
int counters__open(const struct uncore_plan *plan, struct writer *writer,
                   struct counters **counters);
void counters__close(struct counters *counters);
void counters__set_recording(struct counters *counters, bool on);
void counters__tick(struct counters *counters, s64 now_ns);

/* The id in the result of each of the plan's meters. */
const u64 *counters__meter_ids(const struct counters *counters);
/* The bytes recorded so far; NAN after a gap. */
double counters__total(const struct counters *counters, size_t meter, enum metric metric);

/* One event's three running totals, as the kernel gives them. */
struct reading {
    u64 count, enabled_ns, running_ns;
};

/*
 * The count between two readings, scaled up by that interval's own share of running time, which
 * is returned. Where the share is 0 nothing is known.
 */
double reading__scale(struct reading before, struct reading after, double *count);
