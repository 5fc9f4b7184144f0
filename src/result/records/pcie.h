/* PCI devices, and the traffic that uncore counters saw on PCIe and in DRAM. */
#pragma once

#include "result/record.h"

/* Facts: the platform whose encodings were used, or else why there are no counters. */
#define FACT_PCIE_PLATFORM "pcie_platform"
#define FACT_PCIE_MISSING "pcie_missing"
#define FACT_MEMORY_PLATFORM "memory_platform"
#define FACT_MEMORY_MISSING "memory_missing"

enum link_state {
    LINK_UNKNOWN = 0,
    LINK_FULL = 1,
    LINK_SLOT_LIMITED = 2, /* the device could do more than the path above it */
    LINK_TRAINED_LOW = 3,  /* both ends of a link could do more than they agreed on */
    LINK_STATE_COUNT,
};

/* A PCI function. Its link is the slowest one between it and the root; all 0 if unknown. */
struct pci_device_record {
    const char *address, *name;
    const char *root_port;          /* "" for a device that sits on a root bus */
    const char *disks, *interfaces; /* the kernel's names, one on each line */
    u32 class_code;                 /* base class << 8 | subclass */
    s32 node;
    u32 speed, width, best_speed, best_width; /* MT/s and lanes; best is what link_state misses */
    u8 link_state;
    u64 meter; /* the one that counts its traffic, or 0 */
};

enum meter_kind {
    METER_ROOT_PORT = 0,
    METER_STACK = 1,   /* the parts of an Intel I/O stack that have no meter of their own */
    METER_SOCKET = 2,  /* all PCIe traffic of a socket */
    METER_IO_UNIT = 3, /* of an AMD socket; its devices are unknown */
    METER_WIRE = 4,    /* a root port that tells directions apart, but not who asked */
    METER_MEMORY = 5,  /* the DRAM of a socket */
    METER_CHIPSET = 6, /* the link that all chipset devices share */
    METER_KIND_COUNT,
};

/* How a meter was matched with its devices. */
enum mapping {
    MAPPING_NONE = 0,
    MAPPING_SYSFS = 1,
    MAPPING_TABLE = 2, /* config space and a table for the CPU model, which may be wrong */
    MAPPING_OVERRIDE = 3,
    MAPPING_COUNT,
};

/* A place where traffic is counted. Numbers that do not apply are -1. */
struct meter_record {
    u64 id;
    u8 kind, mapping;
    const char *address; /* of the root port or root bus; may be "" */
    const char *pmu;
    s32 socket, node, part;
    u32 speed, width; /* of the root port's link */
};

enum metric {
    METRIC_INBOUND_READ = 0,
    METRIC_INBOUND_WRITE = 1,
    METRIC_OUTBOUND_READ = 2,
    METRIC_OUTBOUND_WRITE = 3,
    METRIC_MEMORY_READ = 4,
    METRIC_MEMORY_WRITE = 5,
    METRIC_MEMORY_TOTAL = 6, /* only where reads and writes cannot be told apart */
    METRIC_COUNT,
};

/* One metric of one meter over one interval. The metrics of an interval are written together. */
struct traffic_record {
    s64 time_ns;
    u64 duration_ns;
    u64 meter;
    u8 metric;
    u16 coverage; /* thousandths of the interval that were counted; 0 is a gap, not a zero */
    u64 bytes;    /* scaled up to the whole interval */
};

#define FULL_COVERAGE 1000

/* What a socket's CPUs could read from its DRAM before the run. */
struct memory_peak_record {
    s32 socket, node;
    u64 bytes_per_s;
};

extern const struct record_type pci_device_type, meter_type, traffic_type, memory_peak_type;
extern const char *const link_state_names[LINK_STATE_COUNT];
extern const char *const mapping_names[MAPPING_COUNT];
extern const char *const metric_names[METRIC_COUNT];

/* What a link carries in each direction after line coding, in bytes a second. */
double link__capacity(u32 speed, u32 width);

struct link_text {
    char text[32];
};

/* "8 GT/s x4", or "" for an unknown link. */
struct link_text link__text(u32 speed, u32 width);
