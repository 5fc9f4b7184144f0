#include "cli/collect_options.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/suggest.h"
#include "base/units.h"
#include "stacks/debugfile.h"

#define MAX_FREQUENCY 1000000

static struct collect_options *options_of(void *settings)
{
    return &((struct collect_settings *)settings)->options;
}

static int set_result_dir(void *settings, const char *value)
{
    options_of(settings)->result_dir = value;
    return 0;
}

static int add_event(void *settings, const char *value)
{
    return vec_push(&options_of(settings)->events, value);
}

static int set_frequency(void *settings, const char *value)
{
    s64 hertz = 0;
    int err = units__parse_integer(value, 1, MAX_FREQUENCY, &hertz);

    options_of(settings)->frequency = hertz;
    return err;
}

static int set_calls(void *settings, const char *value)
{
    static const char *const modes[] = {
        [CALLS_NONE] = "none", [CALLS_SUMMARY] = "summary", [CALLS_TRACE] = "trace"};
    int mode = suggest__choice(value, modes, ARRAY_SIZE(modes));

    if (mode < 0)
        return mode;
    options_of(settings)->calls = mode;
    ((struct collect_settings *)settings)->calls_given = true;
    return 0;
}

static int set_flush(void *settings, UNUSED const char *value)
{
    options_of(settings)->flush = true;
    return 0;
}

static int set_no_source(void *settings, UNUSED const char *value)
{
    options_of(settings)->no_source = true;
    return 0;
}

static int parse_positive_size(const char *value, u64 *bytes)
{
    int err = units__parse_size(value, bytes);

    return err || *bytes ? err : fail(-EINVAL, "it must be more than 0");
}

static int set_max_size(void *settings, const char *value)
{
    return parse_positive_size(value, &options_of(settings)->max_size);
}

static int set_max_cost(void *settings, const char *value)
{
    char *end;
    double percent = strtod(value, &end);

    ((struct collect_settings *)settings)->max_cost_given = true;
    options_of(settings)->max_cost_pct = percent;
    if (end == value || end[*end == '%'] || !(percent > 0 && percent <= 100))
        return fail(-EINVAL, "'%s' is not a percentage above 0 and up to 100", value);
    return 0;
}

static int set_keep_last(void *settings, const char *value)
{
    s64 *ns = &options_of(settings)->keep_last_ns;
    int err = units__parse_duration(value, NS_PER_S, ns);

    return err || *ns >= NS_PER_S ? err : fail(-EINVAL, "it must be at least a second");
}

static int set_stop_on_slow(void *settings, const char *value)
{
    s64 *ns = &options_of(settings)->stop_on_slow_ns;
    int err = units__parse_duration(value, 0, ns);

    return err || *ns ? err : fail(-EINVAL, "it must be more than 0");
}

static int set_stop_delay(void *settings, const char *value)
{
    ((struct collect_settings *)settings)->stop_delay_given = true;
    return units__parse_duration(value, NS_PER_S, &options_of(settings)->stop_delay_ns);
}

static int set_buffer_size(void *settings, const char *value)
{
    return parse_positive_size(value, &options_of(settings)->buffer_bytes);
}

static int set_dirty_table_size(void *settings, const char *value)
{
    return parse_positive_size(value, &options_of(settings)->folio_table_bytes);
}

static int add_pcie_map(void *settings, const char *value)
{
    return vec_push(&options_of(settings)->pcie_map, value);
}

static int check_folder(const char *path)
{
    struct stat status;

    if (stat(path, &status))
        return fail_errno("%s", path);
    return S_ISDIR(status.st_mode) ? 0 : fail(-ENOTDIR, "%s is not a directory", path);
}

static int set_working_dir(void *settings, const char *value)
{
    char *absolute = ((struct collect_settings *)settings)->working_dir;

    options_of(settings)->working_dir = absolute;
    return realpath(value, absolute) ? check_folder(absolute) : fail_errno("%s", value);
}

static int set_sysfs_root(void *settings, const char *value)
{
    options_of(settings)->sysfs_root = value;
    return check_folder(value);
}

static int set_start_paused(void *settings, UNUSED const char *value)
{
    options_of(settings)->start_paused = true;
    return 0;
}

static int set_resume_after(void *settings, const char *value)
{
    struct collect_options *options = options_of(settings);
    int err = units__parse_duration(value, NS_PER_S, &options->resume_after_ns);

    options->start_paused = true;
    options->resume_after_ns = MAX(options->resume_after_ns, 1); /* 0 would mean never */
    return err;
}

static int set_custom_collector(void *settings, const char *value)
{
    options_of(settings)->custom_collector = value;
    return *value ? 0 : fail(-EINVAL, "the command is empty");
}

static int set_quiet(void *settings, UNUSED const char *value)
{
    options_of(settings)->quiet = true;
    return 0;
}

static int set_no_summary(void *settings, UNUSED const char *value)
{
    ((struct collect_settings *)settings)->no_summary = true;
    return 0;
}

/* VTune's older form is "all:rp=DIR". A folder that is not there does not stop its scripts. */
static int add_search_dir(UNUSED void *settings, const char *value)
{
    size_t prefix = strspn(value, "abcdefghijklmnopqrstuvwxyz:");

    if (value[prefix] == '=' && access(value, F_OK))
        value += prefix + 1;
    int err = debugfile__add_folder(value);

    if (err && err != -ENOMEM)
        log__warn("--search-dir is ignored: %s", error__text());
    return err == -ENOMEM ? err : 0;
}

const struct option_row collect_option_rows[] = {
    {"result-dir", 'r', "DIR", "where the result goes; %h is the host name", set_result_dir},
    {"app-working-dir", 0, "DIR", "run the command in this directory", set_working_dir},
    {"event", 'e', "NAME", "a PMU event to sample, by its libpfm4 name; repeatable", add_event},
    {"frequency", 'F', "HZ", "samples a second", set_frequency},
    {"calls", 0, "none|summary|trace", "the target's file calls (default: summary)", set_calls},
    {"flush", 0, NULL, "write out what the target left dirty, and record that too", set_flush},
    {"no-source", 0, NULL, "keep source text out of the result", set_no_source},
    {"search-dir", 0, "DIR", "look for debug files here too; repeatable", add_search_dir},
    {"max-size", 0, "SIZE", "stop recording when the result reaches this size", set_max_size},
    {"max-cost", 0, "PERCENT", "monitor samples stacks past this share of all CPUs (default: 2)",
     set_max_cost},
    {"keep-last", 0, "SECONDS", "keep only the newest part of the recording", set_keep_last},
    {"stop-on-slow", 0, "TIME", "stop once a request, call or wait lasts this long, such as 200ms",
     set_stop_on_slow},
    {"stop-delay", 0, "SECONDS", "how long to go on after that (default: 1)", set_stop_delay},
    {"buffer-size", 0, "SIZE", "the size of each CPU's buffer of events", set_buffer_size},
    {"dirty-table-size", 0, "SIZE", "memory for who dirtied each folio, at 8 bytes a folio",
     set_dirty_table_size},
    {"knob", 'k', "NAME=VALUE",
     "dpdk, kernel-stack, collect-pcie-bandwidth, collect-memory-bandwidth, "
     "dram-bandwidth-limits, sampling-mode or sampling-interval",
     collect_settings__set_knob},
    {"start-paused", 0, NULL, "record nothing until `platio control resume`", set_start_paused},
    {"resume-after", 0, "SECONDS", "start paused, and resume after this long", set_resume_after},
    {"custom-collector", 0, "COMMAND", "run this at start, pause, resume and stop; import its CSV",
     set_custom_collector},
    {"pcie-map", 0, "MAP", "say which port a PCIe counter measures; repeatable", add_pcie_map},
    {"sysfs-root", 0, "DIR", "read PMUs and PCI topology from a saved tree", set_sysfs_root},
    {"no-summary", 0, NULL, "do not print the summary", set_no_summary},
    {"quiet", 'q', NULL, "print only warnings and errors", set_quiet},
    /* uProf's */
    {"output-dir", 'o', "DIR", NULL, set_result_dir},
    {"working-dir", 'w', "DIR", NULL, set_working_dir},
    {0},
};

static int fit_monitor(struct collect_settings *settings)
{
    struct collect_options *options = &settings->options;

    if (!collect_options__is_lean(options))
        return settings->max_cost_given ? fail(-EINVAL, "--max-cost applies only to monitor") : 0;
    if (settings->calls_given && options->calls != CALLS_NONE)
        return fail(-EINVAL, "monitor records no file calls: use disk-io with --calls");
    if (options->events.count || options->frequency)
        return fail(-EINVAL, "monitor takes no CPU samples: use disk-io or hotspots for those");
    if (!options->block_tracing)
        return fail(-EINVAL, "without block requests, monitor would record nothing: leave out "
                             "the knob kernel-stack");
    options->calls = CALLS_NONE;
    options->system_wide |= !options->command && !collect_options__attaches(options);
    return 0;
}

static int set_analysis(struct collect_settings *settings)
{
    struct collect_options *options = &settings->options;

    if (!settings->arguments.words.count)
        return fail(-EINVAL, "name an analysis: disk-io, hotspots, io or monitor");
    int analysis =
        suggest__choice(settings->arguments.words.items[0], analysis_names, ANALYSIS_COUNT);

    if (analysis < 0)
        return fail_within(analysis, "unknown analysis");
    options->analysis = analysis;
    options->block_tracing = analysis != ANALYSIS_HOTSPOTS && settings->kernel_stack != KNOB_OFF;
    if (analysis == ANALYSIS_HOTSPOTS && !settings->calls_given)
        options->calls = CALLS_NONE;
    if (analysis == ANALYSIS_HOTSPOTS && settings->kernel_stack == KNOB_ON)
        log__warn("the knob kernel-stack is ignored: hotspots records no block requests");
    return 0;
}

/* A relative path means the program that is here, if there is one, and else the one there. */
static int place_program(struct collect_settings *settings)
{
    char **command = settings->options.command, here[PATH_MAX];

    if (!command) {
        log__warn("--app-working-dir is ignored: there is no command to run");
        return 0;
    }
    if (**command == '/' || !strchr(*command, '/') || access(*command, X_OK))
        return 0;
    if (!getcwd(here, sizeof(here)))
        return fail_errno("cannot find the current directory");
    snprintf(settings->program, sizeof(settings->program), "%s/%s", here, *command);
    *command = settings->program;
    return 0;
}

int collect_settings__finish(struct collect_settings *settings)
{
    struct collect_options *options = &settings->options;
    int err = set_analysis(settings);

    if (!err)
        err = target_options__finish(options, settings->arguments.rest);
    if (!err)
        err = fit_monitor(settings) ?: collect_settings__finish_saving(settings);
    if (!err && options->working_dir)
        err = place_program(settings);
    if (!err)
        err = collect_settings__finish_outputs(settings);
    if (err)
        return err;
    if (!options->command && !options->system_wide && !collect_options__attaches(options))
        return fail(-EINVAL,
                    "name a target: a command after --, -p PID, --target-process NAME, "
                    "--target-cgroup PATH, --target-container NAME, or -a for every process");
    if (!options->block_tracing && (options->flush || options->devices.count))
        log__warn("%s does nothing, since block requests are not recorded",
                  options->flush ? "--flush" : "--device");
    if (options->stop_on_slow_ns && !options->block_tracing)
        return fail(-EINVAL, "--stop-on-slow needs block requests, which are not recorded");
    if (settings->stop_delay_given && !options->stop_on_slow_ns)
        return fail(-EINVAL, "--stop-delay needs --stop-on-slow");
    if (!settings->stop_delay_given)
        options->stop_delay_ns = NS_PER_S;
    if (options->duration_ns && options->resume_after_ns >= options->duration_ns)
        return fail(-EINVAL, "--resume-after is not shorter than --duration: nothing would be "
                             "recorded");
    return 0;
}
