/* What each CPU can count, and with which events. To support another, add a row to the table. */
#pragma once

#include "result/records/pcie.h"

enum resource {
    RESOURCE_PCIE,
    RESOURCE_MEMORY,
};

/* As the kernel numbers them in a CPU's modalias. */
enum cpu_vendor {
    VENDOR_OTHER = -1,
    VENDOR_INTEL = 0,
    VENDOR_AMD = 2,
};

struct cpu_id {
    int vendor;
    u32 family, model;
};

struct uncore_event {
    u8 metric;
    u8 group;          /* events of one group are counted together; groups may take turns */
    const char *terms; /* may be NULL if there is a name */
    const char *name;  /* the kernel's, which wins over the terms where it exists */
};

enum scope {
    SCOPE_SOCKET,    /* the PMUs of a socket add up */
    SCOPE_IIO,       /* a PMU is a stack, and ch_mask picks its root ports */
    SCOPE_IO_UNIT,   /* each group of events is one unit */
    SCOPE_ROOT_PORT, /* a PMU is named after its root port */
};

/* Where config space tells which stack a root bus is, for kernels without dieN files. */
enum stack_registers {
    STACKS_UNKNOWN,
    STACKS_ICE_LAKE,
    STACKS_SAPPHIRE_RAPIDS,
};

struct stack_pmu {
    int stack, pmu; /* a list ends with a stack of -1 */
};

struct iio_layout {
    int parts;
    int first_slot;   /* the PCI device number of the root port on part 0 */
    int port_count;   /* root ports take consecutive device numbers and parts */
    int chipset_part; /* or -1 */
    enum stack_registers registers;
    const struct stack_pmu *stacks;
    const struct stack_pmu *medium_die_stacks; /* where that die is wired differently */
};

struct model_range {
    u8 first, last; /* a list ends with a last of 0 */
};

struct platform {
    const char *name;
    enum resource resource;
    int vendor; /* VENDOR_OTHER matches every CPU */
    u32 family;
    struct model_range models[4];
    const char *pmu;
    enum scope scope;
    u32 bytes_per_count;
    const struct uncore_event *events;
    size_t event_count;
    const struct iio_layout *iio;
};

/* VENDOR_OTHER if the CPU is not x86, or sysfs does not tell. */
struct cpu_id cpu_id__read(const char *sysfs);
/* The row after `previous` (the first for NULL) that fits this CPU, or NULL. */
const struct platform *platform__next(const struct platform *previous, enum resource resource,
                                      struct cpu_id cpu);
