/* What the user asked `collect` for. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "platform/container.h"

struct interval_output;

enum analysis {
    ANALYSIS_DISK_IO,
    ANALYSIS_HOTSPOTS,
    ANALYSIS_IO,
    ANALYSIS_MONITOR,
    ANALYSIS_COUNT,
};

enum calls_mode {
    CALLS_NONE,
    CALLS_SUMMARY,
    CALLS_TRACE,
};

/* A knob that was not given is KNOB_DEFAULT: on where the machine can, and no error elsewhere. */
enum knob {
    KNOB_DEFAULT,
    KNOB_OFF,
    KNOB_ON,
};

struct collect_options {
    enum analysis analysis;
    const char *result_dir; /* NULL for the next free default name */

    char **command; /* NULL without one */
    const char *user;
    const char *working_dir; /* of the command: an absolute path, or NULL */
    int command_output;      /* if not 0, it writes to this descriptor and gets no input */
    VEC(pid_t) pids;
    const char *process_name, *cgroup;
    struct container_choice containers;
    bool system_wide;
    s64 duration_ns; /* 0 for no limit */

    bool essentials_only;      /* no collector that the analysis could do without */
    bool block_tracing;        /* off for hotspots, and with the knob kernel-stack=false */
    VEC(const char *) devices; /* as typed */
    enum knob remote_mounts;   /* off: only those that `devices` names */
    bool flush;
    u64 buffer_bytes;      /* of each CPU's ring; 0 for the default */
    u64 folio_table_bytes; /* 0 for the default */
    enum calls_mode calls;
    double max_cost_pct; /* of the machine's CPU, past which `monitor` samples stacks */

    VEC(const char *) events;
    u32 frequency; /* 0 for the default */
    bool software_sampling;

    bool dpdk, dram_limits;
    enum knob pcie_bandwidth, memory_bandwidth;
    VEC(const char *) pcie_map; /* each --pcie-map, as typed */
    const char *sysfs_root;     /* "/sys" unless --sysfs-root names a saved tree */

    const struct interval_output *outputs; /* what `monitor` writes at intervals */
    size_t output_count;

    bool no_source, quiet, start_paused;
    s64 resume_after_ns;
    const char *custom_collector;
    u64 max_size;                       /* 0 for no limit */
    s64 keep_last_ns;                   /* 0 to keep everything */
    s64 stop_on_slow_ns, stop_delay_ns; /* the first is 0 for never */

    u64 keep_bytes;                     /* 0 for no limit */
    s64 save_on_slow_ns, save_every_ns; /* the first is 0 for never */
    const char *save_dir, *on_save;
    u64 save_budget;
};

extern const char *const analysis_names[ANALYSIS_COUNT];

/* Those of disk-io, with no target. */
struct collect_options collect_options__defaults(void);
/* Whether they name running processes, by pid, name, cgroup or container. */
bool collect_options__attaches(const struct collect_options *options);
/* Whether a process can become a target by entering a cgroup. */
bool collect_options__follows_cgroups(const struct collect_options *options);
/* Whether processes that do no I/O must pay nothing: no hook on system calls, switches or timers.
 */
bool collect_options__is_lean(const struct collect_options *options);
/* Whether the result is a flight recorder, whose oldest parts go. */
bool collect_options__rotates(const struct collect_options *options);
void collect_options__free(struct collect_options *options);
