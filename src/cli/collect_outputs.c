/* The options for what `monitor` writes at intervals. */
#include "base/units.h"
#include "cli/collect_options.h"

#define LONGEST_PERIOD_NS (24 * 3600 * NS_PER_S)

extern const struct interval_sink metrics_sink, pprof_sink, parquet_sink;

static const struct interval_output defaults[] = {
    {&metrics_sink, NULL, 5 * NS_PER_S},
    {&pprof_sink, NULL, 60 * NS_PER_S, 64 << 20},
    {&parquet_sink, NULL, 300 * NS_PER_S, 1 << 30},
};

static struct interval_output *output_of(void *context, const struct interval_sink *sink)
{
    struct collect_settings *settings = context;
    size_t *count = &settings->options.output_count, known = 0;

    _Static_assert(ARRAY_SIZE(defaults) <= ARRAY_SIZE(settings->outputs), "room for each");
    for (size_t i = 0; i < *count; i++) {
        if (settings->outputs[i].sink == sink)
            return &settings->outputs[i];
    }
    while (defaults[known].sink != sink)
        known++;
    settings->options.outputs = settings->outputs;
    settings->outputs[*count] = defaults[known];
    return &settings->outputs[(*count)++];
}

static int set_path(struct interval_output *output, const char *value)
{
    output->path = value;
    return *value ? 0 : fail(-EINVAL, "the path is empty");
}

static int set_period(struct interval_output *output, const char *value)
{
    int err = units__parse_duration(value, NS_PER_S, &output->period_ns);

    if (!err && (output->period_ns < NS_PER_S || output->period_ns > LONGEST_PERIOD_NS))
        return fail(-EINVAL, "it must be from a second to a day");
    return err;
}

static int set_budget(struct interval_output *output, const char *value)
{
    int err = units__parse_size(value, &output->budget_bytes);

    return err || output->budget_bytes ? err : fail(-EINVAL, "it must be more than 0");
}

/* SETTER(pprof, path) defines set_pprof_path. */
#define SETTER(name, what)                                                                         \
    static int set_##name##_##what(void *settings, const char *value)                              \
    {                                                                                              \
        return set_##what(output_of(settings, &name##_sink), value);                               \
    }

SETTER(metrics, path)
SETTER(metrics, period)
SETTER(pprof, path)
SETTER(pprof, period)
SETTER(pprof, budget)
SETTER(parquet, path)
SETTER(parquet, period)
SETTER(parquet, budget)

const struct option_row collect_output_rows[] = {
    {"metrics", 0, "FILE", "monitor keeps Prometheus metrics in this file", set_metrics_path},
    {"metrics-every", 0, "SECONDS", "how often it is replaced (default: 5)", set_metrics_period},
    {"pprof", 0, "DIR", "monitor writes a pprof profile of each interval here", set_pprof_path},
    {"pprof-every", 0, "SECONDS", "the length of those (default: 60)", set_pprof_period},
    {"pprof-budget", 0, "SIZE", "the oldest profiles go past this size (default: 64M)",
     set_pprof_budget},
    {"parquet", 0, "DIR", "monitor writes Parquet tables of each interval here", set_parquet_path},
    {"parquet-every", 0, "SECONDS", "the length of those (default: 300)", set_parquet_period},
    {"parquet-budget", 0, "SIZE", "the oldest of its files go past this size (default: 1G)",
     set_parquet_budget},
    {0},
};

int collect_settings__finish_outputs(const struct collect_settings *settings)
{
    for (size_t i = 0; i < settings->options.output_count; i++) {
        const char *option = settings->outputs[i].sink->option;

        if (!settings->outputs[i].path)
            return fail(-EINVAL, "the options that begin with %s- need %s", option, option);
        if (!collect_options__is_lean(&settings->options))
            return fail(-EINVAL, "%s applies only to monitor", option);
    }
    return 0;
}
