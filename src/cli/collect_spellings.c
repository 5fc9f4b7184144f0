/* VTune's and uProf's spellings for `platio collect`. */
#include <string.h>

#include "base/log.h"
#include "base/suggest.h"
#include "base/units.h"
#include "cli/collect_options.h"

#define MAX_MEGABYTES (1LL << 40)
#define UPROF_TIMER_HZ 1000

enum {
    WARNED_OF_FINALIZATION = 1 << 0,
    WARNED_OF_LOOPS = 1 << 1,
    WARNED_OF_SOURCES = 1 << 2,
};

static int warn_once(struct collect_settings *settings, u32 bit, const char *text)
{
    if (!(settings->warned_options & bit))
        log__warn("%s", text);
    settings->warned_options |= bit;
    return 0;
}

static int always_so(UNUSED void *settings, UNUSED const char *value)
{
    return 0;
}

/* In megabytes, and 0 for none. */
static int set_data_limit(void *settings, const char *value)
{
    s64 megabytes = 0;
    int err = units__parse_integer(value, 0, MAX_MEGABYTES, &megabytes);

    ((struct collect_settings *)settings)->options.max_size = (u64)megabytes << 20;
    return err;
}

/* A result is always whole when collection ends, which is what the first two ask for. */
static int set_finalization_mode(void *settings, const char *value)
{
    static const char *const modes[] = {"full", "fast", "deferred", "none"};
    int mode = suggest__choice(value, modes, ARRAY_SIZE(modes));

    if (mode < 2)
        return MIN(mode, 0);
    return warn_once(settings, WARNED_OF_FINALIZATION,
                     "-finalization-mode is ignored: names are looked up while recording");
}

static int set_loop_mode(void *settings, const char *value)
{
    static const char *const modes[] = {"function-only", "loop-only", "loop-and-function"};
    int mode = suggest__choice(value, modes, ARRAY_SIZE(modes));

    if (mode < 1)
        return mode;
    return warn_once(settings, WARNED_OF_LOOPS,
                     "-loop-mode is ignored: loops are always recorded, so give it to the report");
}

static int ignore_source_search(void *settings, UNUSED const char *value)
{
    return warn_once(settings, WARNED_OF_SOURCES,
                     "-source-search-dir is ignored: source files are read where they were built");
}

/* uProf names the analysis with options. Taking its place lets the next word begin the command. */
static int imply_analysis(struct collect_settings *settings, char *name)
{
    struct arguments *arguments = &settings->arguments;

    if (!arguments->words.count) {
        settings->analysis_implied = true;
        return vec_push(&arguments->words, name);
    }
    /* It takes samples too, so it serves for both. */
    if (settings->analysis_implied && !strcmp(name, "disk-io"))
        arguments->words.items[0] = name;
    return 0;
}

static int set_trace(void *settings, const char *value)
{
    if (strcmp(value, "osrt") != 0 && strcmp(value, "os") != 0)
        return fail(-EINVAL, "of uProf's traces, platio has only osrt, not '%s'", value);
    return imply_analysis(settings, "disk-io");
}

static int set_osrt_event(void *settings, const char *value)
{
    if (strcmp(value, "diskio") != 0)
        return fail(-EINVAL, "of uProf's events, platio has only diskio, not '%s'", value);
    return imply_analysis(settings, "disk-io");
}

/* A time-based profile samples by a timer, and not by the PMU. */
static int set_config(void *settings, const char *value)
{
    struct collect_options *options = &((struct collect_settings *)settings)->options;

    if (!strcmp(value, "tbp")) {
        options->software_sampling = true;
        options->frequency = options->frequency ?: UPROF_TIMER_HZ;
    } else if (strcmp(value, "hotspots") != 0) {
        return fail(-EINVAL,
                    "of uProf's configurations, platio has only tbp and hotspots, not '%s'; -e "
                    "samples a PMU event",
                    value);
    }
    return imply_analysis(settings, "hotspots");
}

const struct option_row collect_spelling_rows[] = {
    /* VTune's */
    {"data-limit", 0, "MB", NULL, set_data_limit},
    {"finalization-mode", 0, "MODE", NULL, set_finalization_mode},
    {"follow-child", 0, NULL, NULL, always_so},
    {"loop-mode", 0, "MODE", NULL, set_loop_mode},
    {"return-app-exitcode", 0, NULL, NULL, always_so},
    {"source-search-dir", 0, "DIR", NULL, ignore_source_search},
    {"trace-mpi", 0, NULL, NULL, always_so},
    /* uProf's */
    {"config", 0, "tbp", NULL, set_config},
    {"call-stacks", 'g', NULL, NULL, always_so},
    {"trace", 0, "osrt", NULL, set_trace},
    {"osrt-event", 0, "diskio", NULL, set_osrt_event},
    {0},
};
