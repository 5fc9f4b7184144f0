/* platio events */
#include <fnmatch.h>

#include "base/log.h"
#include "base/output.h"
#include "cli/options.h"
#include "cli/output_options.h"
#include "sampling/record/event_selection.h"
#include "ui/render/stream.h"

extern const struct command events_command;

enum {
    NAME,
    PMU,
    TYPE,
    CONFIG,
    CONFIG1,
    DESCRIPTION,
    COLUMNS
};

static const struct column columns[COLUMNS] = {
    [NAME] = {"name", COLUMN_TEXT, FOLD_DROP, "what -e takes"},
    [PMU] = {"pmu", COLUMN_TEXT, FOLD_DROP, "libpfm4's name of the PMU; perf is the kernel's"},
    [TYPE] = {"type", COLUMN_NUMBER, FOLD_DROP, "as in perf_event_attr"},
    [CONFIG] = {"config", COLUMN_TEXT, FOLD_DROP, "likewise"},
    [CONFIG1] = {"config1", COLUMN_TEXT, FOLD_DROP, "likewise"},
    [DESCRIPTION] = {"description", COLUMN_TEXT, FOLD_DROP, "libpfm4's"},
};

struct event_list {
    struct output_settings out; /* first, for its options */
    const char *pattern;        /* NULL for all */
    struct table table;
};

static bool matches(const char *pattern, const struct event_name *name)
{
    return !pattern || strcasestr(name->name, pattern) || !strcasecmp(name->pmu, pattern) ||
           !fnmatch(pattern, name->name, FNM_CASEFOLD);
}

static int add_name(void *context, const struct event_name *name)
{
    struct event_list *list = context;
    char full[2 * EVENT_NAME_BYTES], config[24], config1[24];
    struct cell cells[COLUMNS] = {
        cell__text(name->name),
        cell__text(name->pmu), [DESCRIPTION] = cell__text(name->description)};
    struct event event;

    if (!matches(list->pattern, name))
        return 0;
    snprintf(full, sizeof(full), "%s::%s", name->pmu, name->name);
    /* An event that needs one of its masks has no encoding of its own. */
    if (list->out.format != FORMAT_TEXT && event__is_known(full) && !event__encode(&event, full)) {
        snprintf(config, sizeof(config), "0x%llx", event.attr.config);
        snprintf(config1, sizeof(config1), "0x%llx", event.attr.config1);
        cells[TYPE] = cell__number(event.attr.type);
        cells[CONFIG] = cell__text(config);
        cells[CONFIG1] = cell__text(config1);
    }
    return table__add_row(&list->table, cells);
}

/* Not a table, so that no name is cut short. */
static void print_text(const struct table *table, FILE *stream)
{
    for (size_t i = 0; i < table->row_count; i++) {
        const struct cell *row = table__row(table, i);

        fprintf(stream, "%-44s %-10s %s\n", row[NAME].text, row[PMU].text,
                row[DESCRIPTION].kind == CELL_TEXT ? row[DESCRIPTION].text : "");
    }
}

static int print(const struct event_list *list)
{
    struct output output;
    int err = output__open(&output, NULL);

    if (err)
        return err;
    if (list->out.format == FORMAT_TEXT)
        print_text(&list->table, output.stream);
    else
        err = list->out.format == FORMAT_CSV ? csv__write_table(&list->table, ",", output.stream)
                                             : json__write_table(&list->table, output.stream);
    return output__close(&output, err);
}

static int write_events(struct event_list *list)
{
    struct event cycles;
    int err = vec_append(&list->table.columns, columns, COLUMNS);

    err = err ? err : events__list(add_name, list);
    if (!err && !list->table.row_count && list->pattern)
        err = fail(-ENOENT, "no event matches '%s'", list->pattern);
    err = err ? err : print(list);
    if (!err && !event__encode(&cycles, "cycles") && event__try(&cycles))
        log__warn("hardware events cannot be used here; of cycles: %s", error__text());
    table__free(&list->table);
    return err;
}

static const struct option_row rows[] = {
    {"format", 0, "text|csv|json", "CSV and JSON add each event's encoding",
     output_options__set_format},
    {0},
};

static int run(int argc, char **argv)
{
    struct event_list list = {0};
    struct arguments arguments = {0};
    int parsed = options__parse(&events_command, argc, argv, (void *[]){&list}, &arguments);

    if (!parsed && (arguments.words.count > 1 || (arguments.rest && *arguments.rest)))
        parsed = fail(-EINVAL, "events takes at most one pattern");
    list.pattern = arguments.words.count ? arguments.words.items[0] : NULL;
    vec_free(&arguments.words);
    if (parsed)
        return parsed < 0 ? command__usage_error(&events_command) : EXIT_OK;
    return command__finish(write_events(&list));
}

const struct command events_command = {
    .name = "events",
    .usage = "[PATTERN] [options]",
    .help = "list the events that `collect -e` takes on this CPU",
    .examples = "platio events\n"
                "platio events cache\n"
                "platio events 'L2*MISS*' --format json\n",
    .options = {rows},
    .run = run,
};
