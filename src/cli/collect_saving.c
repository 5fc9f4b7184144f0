/* The options of `collect` that bound a recording which is left on, and that save its incidents. */
#include "base/units.h"
#include "cli/collect_options.h"

#define LEAST_KEEP_BYTES (1 << 20)
#define USUAL_KEEP_BYTES (256 << 20)
#define USUAL_KEEP_NS (NS_PER_S * 24 * 3600)
#define USUAL_LEAD_UP_NS (600 * NS_PER_S)
#define USUAL_SAVE_DIR "platio-incidents"
#define USUAL_SAVE_EVERY_NS (60 * NS_PER_S)
#define USUAL_SAVE_BUDGET (1 << 30)

static int set_keep_size(void *context, const char *value)
{
    u64 *bytes = &((struct collect_settings *)context)->options.keep_bytes;
    int err = units__parse_size(value, bytes);

    return err || *bytes >= LEAST_KEEP_BYTES ? err : fail(-EINVAL, "it must be at least 1 MiB");
}

static int set_save_on_slow(void *context, const char *value)
{
    s64 *ns = &((struct collect_settings *)context)->options.save_on_slow_ns;
    int err = units__parse_duration(value, 0, ns);

    return err || *ns ? err : fail(-EINVAL, "it must be more than 0");
}

static int set_save_dir(void *context, const char *value)
{
    ((struct collect_settings *)context)->options.save_dir = value;
    return *value ? 0 : fail(-EINVAL, "the name is empty");
}

static int set_save_every(void *context, const char *value)
{
    struct collect_settings *settings = context;

    settings->save_every_given = true;
    return units__parse_duration(value, NS_PER_S, &settings->options.save_every_ns);
}

static int set_save_budget(void *context, const char *value)
{
    u64 *bytes = &((struct collect_settings *)context)->options.save_budget;
    int err = units__parse_size(value, bytes);

    return err || *bytes ? err : fail(-EINVAL, "it must be more than 0");
}

static int set_on_save(void *context, const char *value)
{
    ((struct collect_settings *)context)->options.on_save = value;
    return *value ? 0 : fail(-EINVAL, "the command is empty");
}

const struct option_row collect_saving_rows[] = {
    {"keep-size", 0, "SIZE", "keep only this much of the recording (monitor: 256M)", set_keep_size},
    {"save-on-slow", 0, "TIME", "save the kept part after each stall this long, and go on",
     set_save_on_slow},
    {"save-dir", 0, "DIR", "where saved results go (default: " USUAL_SAVE_DIR ")", set_save_dir},
    {"save-every", 0, "SECONDS", "the least time between two (default: 60)", set_save_every},
    {"save-budget", 0, "SIZE", "past this, the oldest go (default: 1G)", set_save_budget},
    {"on-save", 0, "COMMAND", "run this for each, with its path as $1", set_on_save},
    {0},
};

static int check_saving(const struct collect_settings *settings)
{
    const struct collect_options *options = &settings->options;
    const char *needless = options->save_dir            ? "--save-dir"
                           : settings->save_every_given ? "--save-every"
                           : options->save_budget       ? "--save-budget"
                           : options->on_save           ? "--on-save"
                                                        : NULL;

    if (!options->save_on_slow_ns)
        return needless ? fail(-EINVAL, "%s needs --save-on-slow", needless) : 0;
    if (options->stop_on_slow_ns)
        return fail(-EINVAL, "--save-on-slow goes on after a stall, and --stop-on-slow does not: "
                             "choose one");
    if (!options->block_tracing)
        return fail(-EINVAL, "--save-on-slow needs block requests, which are not recorded");
    return 0;
}

/* Whoever names a bound gets that one, and loses nothing within it to another. */
static void choose_bounds(struct collect_options *options)
{
    bool ends = options->duration_ns || options->max_size;

    if (collect_options__rotates(options) ||
        (!options->save_on_slow_ns && (ends || !collect_options__is_lean(options))))
        return;
    options->keep_last_ns = options->save_on_slow_ns ? USUAL_LEAD_UP_NS : USUAL_KEEP_NS;
    options->keep_bytes = USUAL_KEEP_BYTES;
}

int collect_settings__finish_saving(struct collect_settings *settings)
{
    struct collect_options *options = &settings->options;
    int err = check_saving(settings);

    choose_bounds(options);
    options->save_dir = options->save_dir ?: USUAL_SAVE_DIR;
    options->save_budget = options->save_budget ?: USUAL_SAVE_BUDGET;
    if (!settings->save_every_given)
        options->save_every_ns = USUAL_SAVE_EVERY_NS;
    return err;
}
