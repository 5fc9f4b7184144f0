#include "probe/collect_options.h"

const char *const analysis_names[ANALYSIS_COUNT] = {"disk-io", "hotspots", "io", "monitor"};

struct collect_options collect_options__defaults(void)
{
    return (struct collect_options){
        .analysis = ANALYSIS_DISK_IO,
        .block_tracing = true,
        .calls = CALLS_SUMMARY,
        .max_cost_pct = 2,
        .sysfs_root = "/sys",
    };
}

bool collect_options__attaches(const struct collect_options *options)
{
    return options->pids.count || options->process_name ||
           collect_options__follows_cgroups(options);
}

bool collect_options__follows_cgroups(const struct collect_options *options)
{
    return options->cgroup || container_choice__is_set(&options->containers);
}

bool collect_options__is_lean(const struct collect_options *options)
{
    return options->analysis == ANALYSIS_MONITOR;
}

bool collect_options__rotates(const struct collect_options *options)
{
    return options->keep_last_ns || options->keep_bytes;
}

void collect_options__free(struct collect_options *options)
{
    vec_free(&options->pids);
    vec_free(&options->devices);
    vec_free(&options->events);
    vec_free(&options->pcie_map);
}
