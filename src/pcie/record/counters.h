/* Opens the events of a plan, and turns their readings into traffic records. */
#pragma once

#include "pcie/record/plan.h"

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
