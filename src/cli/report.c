#include <string.h>

#include "base/output.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/output_options.h"
#include "cli/report_spellings.h"
#include "query/catalog.h"
#include "ui/render/data.h"
#include "ui/render/text.h"

/* The rows that text shows unless asked; fewer where each has a whole stack below it. */
#define TOP_ROWS 40
#define TOP_ROWS_WITH_STACKS 10

enum stacks_choice {
    STACKS_DEFAULT,
    STACKS_FULL,
    STACKS_SITE,
};

struct report {
    struct output_settings out; /* first, for its options */
    struct input input;
    const struct view *view; /* NULL for the summary */
    enum stacks_choice stacks;
    const char *delimiter;
    bool list;
    struct report_spellings spellings;
};

static int set_format(void *settings, const char *value)
{
    if (!strcmp(value, "xml") || !strcmp(value, "html"))
        return fail(-EINVAL, "for %s, use 'platio %s -o FILE'", value,
                    value[0] == 'x' ? "export xml" : "html");
    return output_options__set_format(settings, value);
}

static int set_delimiter(void *settings, const char *value)
{
    static const char *const named[][2] = {
        {"comma", ","}, {"tab", "\t"}, {"semicolon", ";"}, {"colon", ":"}};
    struct report *report = settings;

    report->delimiter = value;
    for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
        if (!strcmp(value, named[i][0]))
            report->delimiter = named[i][1];
    }
    if (!*value || strpbrk(report->delimiter, "\"\r\n+-.0123456789abcdefghijklmnopqrstuvwxyz"))
        return fail(-EINVAL,
                    "'%s' could not be told from the values: give comma, tab, semicolon, colon or "
                    "other punctuation",
                    value);
    return 0;
}

static int set_stacks(void *settings, const char *value UNUSED)
{
    ((struct report *)settings)->stacks = STACKS_FULL;
    return 0;
}

static int set_no_stacks(void *settings, const char *value UNUSED)
{
    ((struct report *)settings)->stacks = STACKS_SITE;
    return 0;
}

static int set_list(void *settings, const char *value UNUSED)
{
    ((struct report *)settings)->list = true;
    return 0;
}

static struct report_spellings *spellings_of(void *settings)
{
    return &((struct report *)settings)->spellings;
}

static int add_sort_ascending(void *settings, const char *value)
{
    return report_spellings__add_sort(spellings_of(settings), value, "+");
}

static int add_sort_descending(void *settings, const char *value)
{
    return report_spellings__add_sort(spellings_of(settings), value, "-");
}

static int add_filter(void *settings, const char *value)
{
    return report_spellings__add_filter(spellings_of(settings), value);
}

static int set_source_object(void *settings, const char *value)
{
    return report_spellings__set_source_object(spellings_of(settings), value);
}

static int set_loop_mode(void *settings, const char *value)
{
    return report_spellings__set_loop_mode(spellings_of(settings), value);
}

static int ignore_search(void *settings, const char *value UNUSED)
{
    report_spellings__ignore_search(spellings_of(settings));
    return 0;
}

static int ignore_finalization(void *settings, const char *value UNUSED)
{
    report_spellings__ignore_finalization(spellings_of(settings));
    return 0;
}

static const struct option_row report_options[] = {
    {"format", 0, "text|csv|json", "text is the default", set_format},
    {"output", 'o', "FILE", "write to a file, which is replaced only once it is whole",
     output_options__set_output},
    {"csv-delimiter", 0, "TEXT", "comma, tab, semicolon, colon or other punctuation",
     set_delimiter},
    {"stacks", 0, NULL, "in text, write each row's whole stack below it, as 'slow' does",
     set_stacks},
    {"no-stacks", 0, NULL, "in text, show only the blamed function and line", set_no_stacks},
    {"list", 'l', NULL, "list the views, or the columns of VIEW", set_list},
    {"quiet", 'q', NULL, "keep the remarks on CSV and JSON off standard error",
     output_options__set_quiet},
    {"report-output", 0, "FILE", NULL, output_options__set_output},
    {"sort-asc", 's', "COLUMNS", NULL, add_sort_ascending},
    {"sort-desc", 'S', "COLUMNS", NULL, add_sort_descending},
    {"filter", 0, "COLUMN=VALUE", NULL, add_filter},
    {"source-object", 0, "function=NAME", NULL, set_source_object},
    {"loop-mode", 0, "MODE", NULL, set_loop_mode},
    {"finalization-mode", 0, "MODE", NULL, ignore_finalization},
    {"search-dir", 0, "DIR", NULL, ignore_search},
    {"source-search-dir", 0, "DIR", NULL, ignore_search},
    {0},
};

static bool has_stacks(const struct view *view)
{
    for (size_t i = 0; view && i < view->column_count; i++) {
        if (!strcmp(view->columns[i].name, "stack"))
            return true;
    }
    return false;
}

static int check(const struct report *report)
{
    const struct query *query = &report->input.query;

    if (report->list)
        return 0;
    if (report->stacks == STACKS_FULL && !has_stacks(report->view))
        return fail(-EINVAL, "--stacks: the %s has no stacks", report->view ? "view" : "summary");
    if (report->view && query->interval_ns && !report->view->has_intervals)
        return view__refuse_interval();
    if (report->view)
        return view__check(report->view, query);
    if (query->columns || query->group_by || query->sort || query->interval_ns ||
        (query->limit && report->out.format == FORMAT_TEXT))
        return fail(-EINVAL, "--columns, --group-by, --sort, --limit and --interval need a view, "
                             "as in 'platio report code'");
    return 0;
}

static int write_table(const struct report *report, const struct table *table, FILE *stream)
{
    struct text_style style = text_style__for(stream);

    if (report->out.format == FORMAT_CSV)
        return csv__write_table(table, report->delimiter, stream);
    if (report->out.format == FORMAT_JSON)
        return json__write_table(table, stream);
    return text__write_table(table, &style, stream);
}

static int write_list(const struct report *report, FILE *stream)
{
    struct text_style style = text_style__for(stream);
    struct table table = {0};

    /* Scripts read a pipe, which has a line for each view and no headings between them. */
    if (!report->view && report->out.format == FORMAT_TEXT && style.width)
        return text__write_catalog(&style, stream);
    int err = report->view ? catalog__columns(&table, report->view) : catalog__views(&table);

    if (!err)
        err = write_table(report, &table, stream);
    table__free(&table);
    return err;
}

static bool shows_whole_stacks(const struct report *report)
{
    const struct query *query = &report->input.query;
    bool usual_columns = !query->columns || query->columns[0] == '+';

    if (report->stacks != STACKS_DEFAULT)
        return report->stacks == STACKS_FULL;
    return !strcmp(report->view->name, "slow") && usual_columns && !query->group_by;
}

static int write_text(const struct report *report, FILE *stream)
{
    struct text_style style = text_style__for(stream);
    struct query query = report->input.query;
    struct buffer columns = {0};

    if (!report->view)
        return text__write_summary(&query, &style, stream);
    style.stacks = shows_whole_stacks(report) ? query.session : NULL;
    if (style.stacks && !query.group_by && !(query.columns && !strcmp(query.columns, "all"))) {
        buffer__printf(&columns, "%s,stack", query.columns ? query.columns : "+");
        query.columns = buffer__text(&columns);
    }
    if (!report->input.query.has_limit)
        query.limit = style.stacks ? TOP_ROWS_WITH_STACKS : TOP_ROWS;
    int err = columns.err ? columns.err : text__write_view(report->view, &query, &style, stream);

    buffer__free(&columns);
    return err;
}

static int write_report(const struct report *report, FILE *stream)
{
    const struct query *query = &report->input.query;

    if (report->list)
        return write_list(report, stream);
    if (report->out.format == FORMAT_CSV)
        return report->view ? csv__write_view(report->view, query, report->delimiter, stream)
                            : csv__write_summary(query, report->delimiter, stream);
    if (report->out.format == FORMAT_JSON)
        return report->view ? json__write_view(report->view, query, stream)
                            : json__write_summary(query, stream);
    return write_text(report, stream);
}

extern const struct command report_command;

static int parse(struct report *report, int argc, char **argv)
{
    struct arguments arguments = {0};
    void *settings[] = {report, &report->input, &report->input, &report->input};
    int err = options__parse(&report_command, argc, argv, settings, &arguments);

    if (!err)
        err = arguments__limit_words(&arguments, 1);
    const char *name = arguments.words.count ? arguments.words.items[0] : "summary";
    const char *group_by = report->input.query.group_by;

    vec_free(&arguments.words);
    report->list |= group_by && !strcmp(group_by, "?");
    if (!err)
        err = report_spellings__apply(&report->spellings, name, &report->input, &report->view);
    return err ? err : check(report);
}

static int produce(struct report *report)
{
    struct output output;
    int err = report->list ? 0 : input__open(&report->input);

    if (!err)
        err = input__open_output(&report->input, &output, report->out.path);
    return err ? err : output__close(&output, write_report(report, output.stream));
}

static int run(int argc, char **argv)
{
    struct report report = {.input = INPUT_INIT, .delimiter = ","};
    int parsed = parse(&report, argc, argv);
    int status =
        parsed ? command__parse_status(&report_command, parsed) : command__finish(produce(&report));

    input__close(&report.input);
    report_spellings__free(&report.spellings);
    return status;
}

const struct command report_command = {
    .name = "report",
    .usage = "[VIEW] [options]",
    .help = "print one view of a result; the summary by default",
    .examples = "platio report\n"
                "platio report slow --device nvme0n1 --limit 3\n"
                "platio report code --file '*.db' --op write --stacks\n"
                "platio report requests --slower-than 5ms --group-by process,file\n"
                "platio report requests --from 2s --to 3s --format csv -o requests.csv\n"
                "platio report code --list\n",
    .options = {report_options, result_options, query_options, filter_options},
    .run = run,
    .choice = catalog__view_name,
};
