/* Uncore PMUs as sysfs describes them. */
#pragma once

#include "platform/cpus.h"

#define PMU_DIR "%s/bus/event_source/devices/%s"
#define PMU_NAME_BYTES 64
#define CONFIG_WORDS 3

struct pmu {
    char name[PMU_NAME_BYTES];
    int number; /* the N of FAMILY_N; 0 where there is no suffix */
    u32 type;
    struct cpu_list cpus; /* one for each die that has this PMU */
};

struct pmu_list {
    struct pmu *items;
    size_t count, capacity;
};

/* Adds the PMUs named FAMILY or FAMILY_N, by rising N, which is written in `base`. */
int pmus__list(const char *sysfs, const char *family, int base, struct pmu_list *pmus);
void pmus__free(struct pmu_list *pmus);

/* ORs terms such as "event=0x83,edge" into `config`, at the bits that format/ gives them. */
int pmu__encode(const char *sysfs, const struct pmu *pmu, const char *terms, u64 *config);
/* The same for an event in events/, matched without case. -ENOENT if it is not there. */
int pmu__encode_named(const char *sysfs, const struct pmu *pmu, const char *name, u64 *config);
