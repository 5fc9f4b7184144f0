/* Which CPUs there are. Their numbers can have holes. `sysfs` is "/sys" or a saved tree. */
#pragma once

#include "base/vec.h"

#define MAX_CPUS 8192 /* the kernel's largest NR_CPUS */

/* CPU numbers, rising. Free with vec_free. */
struct cpu_list {
    int *items;
    size_t count, capacity;
};

/* "0,2-3", as in sysfs; "" is an empty list. These three overwrite `cpus` without freeing it. */
int cpus__parse(const char *text, struct cpu_list *cpus);
/* A file that holds such a list, such as a PMU's cpumask. */
int cpus__read(struct cpu_list *cpus, const char *path_format, ...) PRINTF_LIKE(2, 3);
int cpus__online(const char *sysfs, struct cpu_list *cpus);

bool cpus__has(const struct cpu_list *cpus, int cpu);
/* The CPU's NUMA node, or -1 if the machine does not tell. */
int cpus__node(const char *sysfs, int cpu);
/* Its socket, or -1. */
int cpus__package(const char *sysfs, int cpu);
