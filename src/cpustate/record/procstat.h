/* The figures of /proc/stat that tell what each CPU is doing. */
#pragma once

#include "base/vec.h"

struct procstat_cpu {
    u32 cpu;
    s64 idle_ns, iowait_ns; /* since boot, rounded down to the file's unit */
};

struct procstat {
    VEC(struct procstat_cpu) cpus; /* those online, rising */
    s64 running, blocked;          /* threads that can run; threads in I/O wait */
};

/* Replaces what `stat` held. `unit_ns` is the length of the file's clock tick. */
int procstat__parse(struct procstat *stat, const char *text, s64 unit_ns);
