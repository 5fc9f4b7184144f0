#include "pcie/record/platforms.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/* clang-format off */
#define OPCODE(code) "event=0x35,umask=0x01,filter_opc=" #code
/* Cores use these opcodes too. Thread 0x3e is I/O, and the filter is ignored without tid_en. */
#define IO_OPCODE(code) OPCODE(code) ",tid_en=1,filter_tid=0x3e"

/* A cache box has one opcode filter, so each opcode is a group of its own. */
static const struct uncore_event sandy_bridge_pcie[] = {
    {METRIC_INBOUND_READ, 0, OPCODE(0x19e)},
    {METRIC_INBOUND_READ, 1, OPCODE(0x1e4)},
    {METRIC_INBOUND_WRITE, 2, OPCODE(0x19c)},
    {METRIC_INBOUND_WRITE, 3, OPCODE(0x194)},
    {METRIC_INBOUND_WRITE, 4, OPCODE(0x1e5)},
    {METRIC_INBOUND_WRITE, 5, OPCODE(0x1e6)},
};
static const struct uncore_event haswell_pcie[] = {
    {METRIC_INBOUND_READ, 0, OPCODE(0x19e)},
    {METRIC_INBOUND_WRITE, 1, IO_OPCODE(0x1c8)},
    {METRIC_INBOUND_WRITE, 2, IO_OPCODE(0x180)},
};
static const struct uncore_event iio_pcie[] = {
    {METRIC_INBOUND_READ, 0, "event=0x83,umask=0x04,fc_mask=7"},
    {METRIC_INBOUND_WRITE, 0, "event=0x83,umask=0x01,fc_mask=7"},
    {METRIC_OUTBOUND_READ, 0, "event=0xc0,umask=0x04,fc_mask=7"},
    {METRIC_OUTBOUND_WRITE, 0, "event=0xc0,umask=0x01,fc_mask=7"},
};

#define DMA(unit, event, read, write) \
    {METRIC_INBOUND_READ, unit, "event=" #event ",umask=" #read}, \
    {METRIC_INBOUND_WRITE, unit, "event=" #event ",umask=" #write}
/* Zen 4 counts DMA to the local and to the remote socket apart. */
#define ZEN4_DMA(unit, event) DMA(unit, event, 0x7fe, 0x7ff), DMA(unit, event, 0xbfe, 0xbff)
#define ZEN5_DMA(unit, event) DMA(unit, event, 0xffe, 0xfff)

static const struct uncore_event zen4_pcie[] = {
    ZEN4_DMA(0, 0x81f), ZEN4_DMA(1, 0x85f), ZEN4_DMA(2, 0x89f), ZEN4_DMA(3, 0x8df),
};
static const struct uncore_event zen5_pcie[] = {
    ZEN5_DMA(0, 0x81f), ZEN5_DMA(1, 0x85f), ZEN5_DMA(2, 0x89f), ZEN5_DMA(3, 0x8df),
    ZEN5_DMA(4, 0x91f), ZEN5_DMA(5, 0x95f), ZEN5_DMA(6, 0x99f), ZEN5_DMA(7, 0x9df),
};
/* One counter serves both directions. */
static const struct uncore_event designware_pcie[] = {
    {METRIC_INBOUND_READ, 0, NULL, "tx_pcie_tlp_data_payload"},
    {METRIC_INBOUND_WRITE, 1, NULL, "rx_pcie_tlp_data_payload"},
};

#define DRAM(read_terms, read_name, write_terms, write_name) \
    {METRIC_MEMORY_READ, 0, read_terms, read_name}, \
    {METRIC_MEMORY_WRITE, 0, write_terms, write_name}
#define CAS(read_terms, write_terms, suffix) \
    DRAM(read_terms, "cas_count_read" suffix, write_terms, "cas_count_write" suffix)
#define ZEN_CHANNEL(channel, event) {METRIC_MEMORY_TOTAL, channel, "event=" #event ",umask=0x38"}

static const struct uncore_event sandy_bridge_dram[] = {
    CAS("event=0x04,umask=0x03", "event=0x04,umask=0x0c", ""),
};
static const struct uncore_event ice_lake_dram[] = {
    CAS("event=0x04,umask=0x0f", "event=0x04,umask=0x30", ""),
};
static const struct uncore_event sapphire_rapids_dram[] = {
    CAS("event=0x05,umask=0xcf", "event=0x05,umask=0xf0", ""),
};
static const struct uncore_event granite_rapids_dram[] = {
    CAS("event=0x05,umask=0xcf", "event=0x05,umask=0xf0", "_sch0"),
    CAS("event=0x06,umask=0xcf", "event=0x06,umask=0xf0", "_sch1"),
};
static const struct uncore_event client_dram[] = {DRAM(NULL, "data_reads", NULL, "data_writes")};
static const struct uncore_event free_running_dram[] = {
    DRAM(NULL, "data_read", NULL, "data_write"),
};
static const struct uncore_event zen_dram[] = {
    ZEN_CHANNEL(0, 0x007), ZEN_CHANNEL(1, 0x047), ZEN_CHANNEL(2, 0x087), ZEN_CHANNEL(3, 0x0c7),
    ZEN_CHANNEL(4, 0x107), ZEN_CHANNEL(5, 0x147), ZEN_CHANNEL(6, 0x187), ZEN_CHANNEL(7, 0x1c7),
};
static const struct uncore_event zen4_dram[] = {
    DRAM("event=0x0a,rdwrmask=1", NULL, "event=0x0a,rdwrmask=2", NULL),
};

#define STACKS(...) (const struct stack_pmu[]){__VA_ARGS__, {-1, -1}}

static const struct iio_layout skylake = {4, 0, 4, 0};
static const struct iio_layout ice_lake = {
    8, 2, 4, 0, STACKS_ICE_LAKE, STACKS({0, 5}, {1, 0}, {2, 1}, {3, 2}, {4, 3}, {5, 4}),
};
static const struct iio_layout ice_lake_d = {
    8, 2, 4, 0, STACKS_ICE_LAKE, STACKS({0, 2}, {1, 5}, {2, 1}, {3, 0}, {4, 3}, {5, 4}),
};
/* The parts of its root ports are not established, so its stacks are counted whole. */
static const struct iio_layout snow_ridge = {8, 0, 0, -1};
static const struct iio_layout sapphire_rapids = {
    8, 1, 8, 7, STACKS_SAPPHIRE_RAPIDS,
    STACKS({0, 1}, {1, 2}, {2, 4}, {3, 6}, {4, 7}, {5, 9}, {8, 0}, {9, 3}, {10, 5}, {11, 8}),
    STACKS({3, 10}, {0, 0}, {1, 1}, {2, 2}, {4, 4}, {5, 5}, {8, 3}),
};
static const struct iio_layout emerald_rapids = {
    8, 1, 8, 7, STACKS_SAPPHIRE_RAPIDS,
    STACKS({0, 7}, {1, 1}, {2, 2}, {3, 3}, {4, 8}, {5, 6}, {8, 0}, {9, 4}, {10, 5}, {11, 9}),
};
/* Stacks 26 and 29 are left out: their PMU depends on whether a UPI link serves as PCIe. */
static const struct iio_layout granite_rapids = {
    8, 2, 8, -1, STACKS_SAPPHIRE_RAPIDS,
    STACKS({0, 0}, {1, 2}, {2, 3}, {3, 4}, {4, 5}, {5, 7}, {28, 8},
           {8, 1}, {12, 6}, {16, 14}, {20, 9}),
};
static const struct iio_layout granite_rapids_d = {8, 2, 8, -1};

#define ONE(model) {model, model}
#define ALL {0x00, 0xff}
#define INTEL(...) VENDOR_INTEL, 6, {__VA_ARGS__}
#define AMD(family, ...) VENDOR_AMD, family, {__VA_ARGS__}
#define EVENTS(list) list, ARRAY_SIZE(list)
#define CACHE_BOXES(list) "uncore_cbox", SCOPE_SOCKET, 64, EVENTS(list)
#define IIO(layout) "uncore_iio", SCOPE_IIO, 4, EVENTS(iio_pcie), &(layout)
#define FABRIC(list) "amd_df", SCOPE_IO_UNIT, 64, EVENTS(list)
#define CHANNELS(pmu, list) pmu, SCOPE_SOCKET, 64, EVENTS(list)
#define PCIE RESOURCE_PCIE
#define MEMORY RESOURCE_MEMORY

/* The first row that fits the CPU, and whose PMU and named events exist, is used. */
static const struct platform platforms[] = {
    {"Sandy and Ivy Bridge-EP", PCIE, INTEL(ONE(0x2d), ONE(0x3e)), CACHE_BOXES(sandy_bridge_pcie)},
    {"Haswell and Broadwell-EP", PCIE, INTEL(ONE(0x3f), ONE(0x4f), ONE(0x56)),
     CACHE_BOXES(haswell_pcie)},
    {"Skylake-SP", PCIE, INTEL(ONE(0x55)), IIO(skylake)},
    {"Ice Lake-SP", PCIE, INTEL(ONE(0x6a)), IIO(ice_lake)},
    {"Ice Lake-D", PCIE, INTEL(ONE(0x6c)), IIO(ice_lake_d)},
    {"Snow Ridge", PCIE, INTEL(ONE(0x86)), IIO(snow_ridge)},
    {"Sapphire Rapids", PCIE, INTEL(ONE(0x8f)), IIO(sapphire_rapids)},
    {"Emerald Rapids", PCIE, INTEL(ONE(0xcf)), IIO(emerald_rapids)},
    {"Granite Rapids", PCIE, INTEL(ONE(0xad)), IIO(granite_rapids)},
    {"Granite Rapids-D", PCIE, INTEL(ONE(0xae)), IIO(granite_rapids_d)},
    {"Sierra Forest", PCIE, INTEL(ONE(0xaf)), IIO(granite_rapids)},
    /* The fabric's events are published for server models only. */
    {"Zen 4", PCIE, AMD(0x19, {0x10, 0x1f}, {0xa0, 0xaf}), FABRIC(zen4_pcie)},
    {"Zen 5", PCIE, AMD(0x1a, {0x00, 0x1f}), FABRIC(zen5_pcie)},
    {"DesignWare", PCIE, VENDOR_OTHER, 0, {ALL}, "dwc_rootport", SCOPE_ROOT_PORT, 1,
     EVENTS(designware_pcie)},

    {"Sandy and Ivy Bridge-EP", MEMORY, INTEL(ONE(0x2d), ONE(0x3e)),
     CHANNELS("uncore_imc", sandy_bridge_dram)},
    {"Haswell-EP to Skylake-SP", MEMORY, INTEL(ONE(0x3f), ONE(0x4f), ONE(0x56), ONE(0x55)),
     CHANNELS("uncore_imc", sandy_bridge_dram)},
    {"Ice Lake and Snow Ridge", MEMORY, INTEL(ONE(0x6a), ONE(0x6c), ONE(0x86)),
     CHANNELS("uncore_imc", ice_lake_dram)},
    {"Sapphire and Emerald Rapids", MEMORY, INTEL(ONE(0x8f), ONE(0xcf)),
     CHANNELS("uncore_imc", sapphire_rapids_dram)},
    {"Granite Rapids and Sierra Forest", MEMORY, INTEL({0xad, 0xaf}),
     CHANNELS("uncore_imc", granite_rapids_dram)},
    {"Intel client", MEMORY, INTEL(ALL), CHANNELS("uncore_imc", client_dram)},
    {"Intel client", MEMORY, INTEL(ALL), CHANNELS("uncore_imc_free_running", free_running_dram)},
    {"Zen 1 and 2", MEMORY, AMD(0x17, ALL), CHANNELS("amd_df", zen_dram)},
    {"Zen 3", MEMORY, AMD(0x19, {0x00, 0x0f}, {0x20, 0x2f}, {0x40, 0x5f}),
     CHANNELS("amd_df", zen_dram)},
    {"Zen 4", MEMORY, AMD(0x19, ALL), CHANNELS("amd_umc", zen4_dram)},
    {"Zen 5", MEMORY, AMD(0x1a, ALL), CHANNELS("amd_umc", zen4_dram)},
};
/* clang-format on */

struct cpu_id cpu_id__read(const char *sysfs)
{
    char text[sizeof("cpu:type:x86,ven0000fam0006mod0055")];
    struct cpu_id cpu = {VENDOR_OTHER};

    if (file__read_text(text, sizeof(text), "%s/devices/system/cpu/modalias", sysfs))
        return cpu;
    char *vendor = strstr(text, "x86,ven"), *family = strstr(text, "fam");
    const char *model = strstr(text, "mod");

    if (!vendor || !family || !model)
        return cpu;
    *family = '\0'; /* its first two letters are hex digits */
    cpu.vendor = (int)strtol(vendor + strlen("x86,ven"), NULL, 16);
    cpu.family = strtoul(family + strlen("fam"), NULL, 16);
    cpu.model = strtoul(model + strlen("mod"), NULL, 16);
    return cpu;
}

static bool fits(const struct platform *platform, struct cpu_id cpu)
{
    if (platform->vendor == VENDOR_OTHER)
        return true;
    if (platform->vendor != cpu.vendor || platform->family != cpu.family)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(platform->models) && platform->models[i].last; i++)
        if (cpu.model >= platform->models[i].first && cpu.model <= platform->models[i].last)
            return true;
    return false;
}

const struct platform *platform__next(const struct platform *previous, enum resource resource,
                                      struct cpu_id cpu)
{
    for (const struct platform *row = previous ? previous + 1 : platforms;
         row < platforms + ARRAY_SIZE(platforms); row++)
        if (row->resource == resource && fits(row, cpu))
            return row;
    return NULL;
}
