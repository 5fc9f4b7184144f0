/* Which uncore events to open on this machine, and which meter each of them feeds. */
#pragma once

#include "pcie/record/platforms.h"
#include "pcie/record/pmu.h"
#include "pcie/record/topology.h"

#define MAX_GROUP_EVENTS 4

struct meter {
    enum meter_kind kind;
    enum mapping mapping;
    struct pci_address address;
    char pmu[PMU_NAME_BYTES];
    int socket, node, part;
    struct link_rate link;
};

struct event_group {
    size_t meter;
    const struct pmu *pmu;
    int cpu;
    size_t count;
    struct {
        enum metric metric;
        u64 config[CONFIG_WORDS];
    } events[MAX_GROUP_EVENTS];
};

/* --pcie-map ADDRESS=SOCKET:PMU:PART */
struct port_override {
    struct pci_address address;
    int socket, pmu, part;
};

/* The caller sets the first part; `bus` and `topology` are needed for PCIe alone. */
struct uncore_plan {
    const char *sysfs;
    const struct bus *bus;
    struct topology *topology; /* planning sets each device's `meter` */
    VEC(struct port_override) overrides;

    const struct platform *platform;
    struct pmu_list pmus;
    VEC(struct meter) meters;
    VEC(struct event_group) groups;
};

/* -EINVAL if the text is malformed. */
int uncore_plan__add_override(struct uncore_plan *plan, const char *text);
/* -EINVAL for an override that fits nothing; after other failures the message is the reason. */
int uncore_plan__make(struct uncore_plan *plan, enum resource resource);
void uncore_plan__free(struct uncore_plan *plan);

/* For the files that plan one scope. Adds the platform's events, with `terms` if not NULL. */
int uncore_plan__add_meter(struct uncore_plan *plan, struct meter meter, const struct pmu *pmu,
                           int cpu, const char *terms);
int uncore_plan__add_iio(struct uncore_plan *plan);
