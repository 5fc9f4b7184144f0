#include "cli/diff_tables.h"

#include <math.h>

#include "base/log.h"
#include "base/output.h"
#include "base/suggest.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/output_options.h"
#include "ui/render/data.h"

#define TOP_CHANGES 3
#define USUAL_KINDS ((1 << DIFF_KINDS) - 1 - (1 << DIFF_PROCESS) - (1 << DIFF_TITLE))
#define USUAL_METRICS (1 << DIFF_TIME | 1 << DIFF_P50 | 1 << DIFF_P99)

struct diff_settings {
    struct input filters; /* each side gets a copy */
    struct output_settings out;
    struct diff diff;
    const char *paths[SIDES];
    s64 limit; /* -1 unless given */
};

static struct diff *diff_of(void *settings)
{
    return &((struct diff_settings *)settings)->diff;
}

static int parse_percent(const char *text, double *percent)
{
    size_t length = strspn(text, "0123456789.");
    char *end;

    *percent = strtod(text, &end);
    if (!length || end != text + length || !isfinite(*percent) || (*end && strcmp(end, "%") != 0))
        return fail(-EINVAL, "'%s' is not a percentage, such as 20%%", text);
    return 0;
}

static int set_kinds(void *settings, const char *value)
{
    return suggest__choices(&diff_of(settings)->kinds, value, diff_kind_names, DIFF_KINDS);
}

static int add_threshold(void *settings, const char *value)
{
    struct diff *diff = diff_of(settings);
    const char *equals = strchr(value, '=');
    u32 metrics = equals ? 0 : USUAL_METRICS;
    char names[128];
    double percent;

    snprintf(names, sizeof(names), "%.*s", equals ? (int)(equals - value) : 0, value);
    int err = equals ? suggest__choices(&metrics, names, diff_metric_names, DIFF_SAVING) : 0;

    err = err ? err : parse_percent(equals ? equals + 1 : value, &percent);
    for (enum diff_metric metric = 0; !err && metric < DIFF_METRICS; metric++) {
        if (metrics >> metric & 1)
            diff->thresholds_pct[metric] = percent;
    }
    diff->judged |= metrics;
    return err;
}

static int set_least_share(void *settings, const char *value)
{
    double *percent = &diff_of(settings)->least_share_pct;
    int err = parse_percent(value, percent);

    return !err && *percent > 100 ? fail(-EINVAL, "a share is at most 100%%") : err;
}

static int add_rename(void *settings, const char *value)
{
    const char *equals = strchr(value, '=');

    if (!equals || equals == value || !equals[1])
        return fail(-EINVAL, "give OLD=NEW, such as loop3=loop7");
    return vec_push(&diff_of(settings)->renames,
                    (struct rename){value, equals + 1, equals - value});
}

static int set_limit(void *settings, const char *value)
{
    return units__parse_integer(value, 0, INT64_MAX, &((struct diff_settings *)settings)->limit);
}

static const struct option_row diff_options[] = {
    {"by", 0, "KINDS",
     "compare these of total, device, directory, file, function, process, title, stack, finding "
     "(default: all but process and title, with directories only where the cost is spread)",
     set_kinds},
    {"threshold", 0, "[METRICS=]PERCENT",
     "exit with 1 if any of run, wait, syncs, amplification, requests, bytes, errors, time, p50, "
     "p90, p99, max rose by more "
     "(default: time,p50,p99); repeatable",
     add_threshold},
    {"min-share", 0, "PERCENT", "judge only rows with this much of the total (default: 1%)",
     set_least_share},
    {"rename", 0, "OLD=NEW", "match a name or folder of BEFORE with another of AFTER; repeatable",
     add_rename},
    {"limit", 0, "N", "the N largest changes of each kind; 0 for all", set_limit},
    {0},
};

static bool has_device(const struct session *session, const char *name)
{
    struct filter filter = FILTER_ALL;

    filter.devices.items = &name;
    filter.devices.count = 1;
    return !filter__check(&filter, session);
}

/* A device may go by another name in each result, so a side takes those that it has. */
static int share_devices(const struct filter *asked, struct input sides[SIDES])
{
    vec_each(name, &asked->devices) {
        bool found = false;

        for (enum side side = 0; side < SIDES; side++) {
            if (!has_device(sides[side].query.session, *name))
                continue;
            found = true;
            if (vec_push(&sides[side].query.filter.devices, *name))
                return -ENOMEM;
        }
        if (!found)
            return fail(-EINVAL, "neither result has the device '%s'", *name);
    }
    for (enum side side = 0; asked->devices.count && side < SIDES; side++) {
        if (!sides[side].query.filter.devices.count)
            return fail_within(filter__check(asked, sides[side].query.session), "%s",
                               session__path(sides[side].query.session, 0));
    }
    return 0;
}

static int open_sides(struct diff_settings *settings, struct input sides[SIDES])
{
    for (enum side side = 0; side < SIDES; side++) {
        sides[side] = settings->filters;
        sides[side].query.filter.devices = FILTER_ALL.devices;
        int err = vec_push(&sides[side].paths, settings->paths[side]) ?: input__open(&sides[side]);

        err = err ? err : input__check_output(&sides[side], settings->out.path);
        if (err)
            return fail_within(err, side == BEFORE ? "BEFORE" : "AFTER");
    }
    int err = share_devices(&settings->filters.query.filter, sides);

    for (enum side side = 0; side < SIDES; side++)
        settings->diff.queries[side] = sides[side].query;
    return err;
}

static int write_changes(const struct diff_settings *settings, FILE *stream)
{
    struct table table = {0};

    if (settings->out.format == FORMAT_TEXT)
        return diff__write_text(&settings->diff,
                                settings->limit < 0 ? TOP_CHANGES : settings->limit, stream);
    int err = diff__data_table(&settings->diff, MAX(settings->limit, 0), &table);

    if (!err)
        err = settings->out.format == FORMAT_CSV ? csv__write_table(&table, ",", stream)
                                                 : json__write_table(&table, stream);
    vec_each(remark, &settings->diff.notes.remarks)
        log__info("%s", *remark);
    table__free(&table);
    return err;
}

static int give_verdict(const struct diff *diff)
{
    struct table told = {0};
    int err = diff__tell_regressions(diff, &told);

    vec_each(remark, &told.remarks)
        log__warn("%s", *remark);
    table__free(&told);
    if (!err && diff->regressions)
        return fail(-ERANGE, "%s %s past a threshold", units__count(diff->regressions).text,
                    diff->regressions == 1 ? "row rose" : "rows rose");
    if (!err && diff->judged)
        log__info("no threshold was exceeded");
    return err;
}

static int produce(struct diff_settings *settings)
{
    struct input sides[SIDES] = {INPUT_INIT, INPUT_INIT};
    struct output output;
    int err = open_sides(settings, sides) ?: diff__compute(&settings->diff);

    if (!err)
        err = output__open(&output, settings->out.path);
    if (!err)
        err = output__close(&output, write_changes(settings, output.stream));
    for (enum side side = 0; side < SIDES; side++) {
        sides[side].terms = (struct terms){0}; /* they were borrowed */
        input__close(&sides[side]);
    }
    return err ? err : give_verdict(&settings->diff);
}

extern const struct command diff_command;

static int parse(struct diff_settings *settings, int argc, char **argv)
{
    struct arguments arguments = {0};
    void *tables[] = {settings, &settings->out, &settings->filters, &settings->filters};
    int err = options__parse(&diff_command, argc, argv, tables, &arguments);

    if (!err)
        err = arguments__limit_words(&arguments, SIDES);
    if (!err && arguments.words.count < SIDES)
        err = fail(-EINVAL, "name two results: the one before, and the one after");
    for (enum side side = 0; !err && side < SIDES; side++)
        settings->paths[side] = arguments.words.items[side];
    settings->diff.rolls_up = !settings->diff.kinds;
    if (!settings->diff.kinds)
        settings->diff.kinds = USUAL_KINDS;
    vec_free(&arguments.words);
    return err;
}

static int run(int argc, char **argv)
{
    struct diff_settings settings = {INPUT_INIT, .diff = {.least_share_pct = 1}, .limit = -1};
    int parsed = parse(&settings, argc, argv);
    int status =
        parsed ? command__parse_status(&diff_command, parsed) : command__finish(produce(&settings));

    input__close(&settings.filters);
    diff__free(&settings.diff);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .usage = "BEFORE AFTER [options]",
    .help = "show what changed between two results: run time, waits, findings and I/O",
    .examples = "platio diff r000diskio r001diskio\n"
                "platio diff main branch --threshold run,wait=10% --threshold syncs=0\n"
                "platio diff main branch --process db --threshold p99=20% --threshold bytes=5%\n"
                "platio diff old new --rename /tmp/run1=/tmp/run2 --by file --format json\n",
    .options = {diff_options, output_options, term_options, filter_options},
    .run = run,
};
