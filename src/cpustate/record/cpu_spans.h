/* Turns readings of /proc/stat into cpu_span records whose states add up to the time elapsed. */
#pragma once

#include "cpustate/record/procstat.h"

struct cpu_spans;
struct writer;

/* NULL when out of memory. `unit_ns` is the resolution of the readings. */
struct cpu_spans *cpu_spans__new(struct writer *writer, const char *sysfs, s64 unit_ns);
void cpu_spans__free(struct cpu_spans *spans);

/* Starts afresh from this reading, as at the start and after a pause. */
void cpu_spans__begin(struct cpu_spans *spans, const struct procstat *stat, s64 now_ns);
/* Takes a sample of the waiting threads and idle CPUs. The reader counts as not running. */
void cpu_spans__sample(struct cpu_spans *spans, const struct procstat *stat, s64 now_ns);
/* Writes the span that ends with this reading, and begins the next. */
int cpu_spans__cut(struct cpu_spans *spans, const struct procstat *stat, s64 now_ns);
