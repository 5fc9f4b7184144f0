/* platio check */
#include "base/output.h"
#include "cli/options.h"
#include "cli/output_options.h"
#include "collect/checks.h"
#include "ui/render/stream.h"

extern const struct command check_command;

enum {
    NAME,
    AVAILABLE,
    DETAIL,
    FIX,
};

static const struct column columns[] = {
    [NAME] = {"name", COLUMN_TEXT, FOLD_DROP, "what was checked"},
    [AVAILABLE] = {"available", COLUMN_BOOL, FOLD_DROP, "whether it can be used"},
    [DETAIL] = {"detail", COLUMN_TEXT, FOLD_DROP, "what was found"},
    [FIX] = {"fix", COLUMN_TEXT, FOLD_DROP, "how to get it"},
};

struct findings {
    struct checklist list; /* first, so that one pointer is both */
    struct table table;
    int err;
};

static void add_finding(struct checklist *list, const char *name, bool available,
                        const char *detail, const char *fix)
{
    struct findings *findings = (struct findings *)list;
    struct cell cells[] = {cell__text(name), cell__number(available), cell__text(detail),
                           cell__text(available ? NULL : fix)};

    if (!findings->err)
        findings->err = table__add_row(&findings->table, cells);
}

static const char *text_of(struct cell cell)
{
    return cell.kind == CELL_TEXT ? cell.text : "";
}

/* Not a table, so that a fix is never cut short and can be pasted. */
static void print_text(const struct table *table, bool ready, FILE *stream)
{
    int width = 0;

    for (size_t i = 0; i < table->row_count; i++)
        width = MAX(width, (int)strlen(text_of(table__row(table, i)[NAME])));
    for (size_t i = 0; i < table->row_count; i++) {
        const struct cell *row = table__row(table, i);

        fprintf(stream, "%-3s  %-*s  %s\n", row[AVAILABLE].number ? "yes" : "NO", width,
                text_of(row[NAME]), text_of(row[DETAIL]));
        if (*text_of(row[FIX]))
            fprintf(stream, "     %*s  fix: %s\n", width, "", text_of(row[FIX]));
    }
    fprintf(stream, "\n`platio collect disk-io` %s.\n",
            ready ? "works here" : "cannot record block requests here");
}

static int print(const struct table *table, enum output_format format, bool ready)
{
    struct output output;
    int err = output__open(&output, NULL);

    if (err)
        return err;
    if (format == FORMAT_JSON)
        err = json__write_table(table, output.stream);
    else if (format == FORMAT_CSV)
        err = csv__write_table(table, ",", output.stream);
    else
        print_text(table, ready, output.stream);
    return output__close(&output, err);
}

static int check(enum output_format format)
{
    struct findings findings = {.list.add = add_finding};

    findings.err = vec_append(&findings.table.columns, columns, ARRAY_SIZE(columns));
    bool ready = checks__run(&findings.list);
    int status =
        command__finish(findings.err ? findings.err : print(&findings.table, format, ready));

    table__free(&findings.table);
    return ready ? status : EXIT_FAILED;
}

static const struct option_row rows[] = {
    {"format", 0, "text|csv|json", "text is the default", output_options__set_format},
    {0},
};

static int run(int argc, char **argv)
{
    struct output_settings out = {0};
    struct arguments arguments = {0};
    int parsed = options__parse(&check_command, argc, argv, (void *[]){&out}, &arguments);

    if (!parsed && (arguments.words.count || (arguments.rest && *arguments.rest)))
        parsed = fail(-EINVAL, "check takes no arguments");
    vec_free(&arguments.words);
    if (parsed)
        return parsed < 0 ? command__usage_error(&check_command) : EXIT_OK;
    return check(out.format);
}

const struct command check_command = {
    .name = "check",
    .usage = "[options]",
    .help = "what this machine can and cannot record, and how to fix each lack",
    .examples = "sudo platio check\n"
                "platio check --format json\n",
    .options = {rows},
    .run = run,
};
