#include "base/log.h"
#include "base/output.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/output_options.h"
#include "ui/render/data.h"
#include "ui/render/text.h"
#include "ui/sql/database.h"

struct sql_settings {
    struct input input;
    struct output_settings out;
    const char *text;
    FILE *stream;
    size_t tables_written;
};

static const struct option_row sql_options[] = {
    {"interval", 0, "TIME", "the step of the tables over time, such as 100ms", input__set_interval},
    {0},
};

static void log_remark(void *context UNUSED, const char *table, const char *text)
{
    log__info("%s: %s", table, text);
}

static int write_rows(void *context, const struct view *view, const struct query *query)
{
    struct sql_settings *sql = context;
    struct text_style style = text_style__for(sql->stream);

    if (sql->tables_written++ && sql->out.format != FORMAT_TEXT)
        return fail(-EINVAL, "CSV and JSON hold one table, but a second statement returns rows");
    if (sql->out.format == FORMAT_CSV)
        return csv__write_view(view, query, ",", sql->stream);
    if (sql->out.format == FORMAT_JSON)
        return json__write_view(view, query, sql->stream);
    if (sql->tables_written > 1)
        fputc('\n', sql->stream);
    return text__write_view(view, query, &style, sql->stream);
}

static int read_input(char **text)
{
    size_t size = 0;
    ssize_t length = getdelim(text, &size, '\0', stdin);

    if (length < 0)
        return ferror(stdin) ? fail_errno("cannot read standard input")
                             : fail(-EINVAL, "standard input holds no query");
    return (*text)[length - 1] ? 0 : fail(-EINVAL, "standard input is not UTF-8 text");
}

static int produce(struct sql_settings *sql)
{
    struct database *database = NULL;
    struct output output;
    char *piped = NULL;
    int err = input__open(&sql->input);

    if (!err && !strcmp(sql->text, "-"))
        err = read_input(&piped);
    if (!err)
        err = database__open(&(struct database_options){sql->input.query,
                                                        .before_writing = output__restrict_path,
                                                        .take_remark = log_remark},
                             &database);
    if (!err)
        err = input__open_output(&sql->input, &output, sql->out.path);
    if (!err) {
        sql->stream = output.stream;
        err = database__run(database, piped ? piped : sql->text, write_rows, sql);
        if (!err && !sql->tables_written && (sql->out.path || sql->out.format != FORMAT_TEXT))
            err = fail(-EINVAL, "no statement returns rows, so there is nothing to write");
        err = output__close(&output, err);
    }
    database__close(database);
    free(piped);
    return err;
}

extern const struct command sql_command;

static int parse(struct sql_settings *sql, int argc, char **argv)
{
    struct arguments arguments = {0};
    void *settings[] = {&sql->out, &sql->input, &sql->input, &sql->input};
    int err = options__parse(&sql_command, argc, argv, settings, &arguments);

    if (!err && arguments__limit_words(&arguments, 1))
        err = fail_within(-EINVAL, "put the whole query in quotes");
    if (!err && arguments.words.count)
        sql->text = arguments.words.items[0];
    if (!err && (!sql->text || !sql->text[strspn(sql->text, " \t\n;")]))
        err = fail(-EINVAL, "give a query, or - to read one from standard input");
    vec_free(&arguments.words);
    return err;
}

static int run(int argc, char **argv)
{
    struct sql_settings sql = {INPUT_INIT};
    int parsed = parse(&sql, argc, argv);
    int status =
        parsed ? command__parse_status(&sql_command, parsed) : command__finish(produce(&sql));

    input__close(&sql.input);
    return status;
}

const struct command sql_command = {
    .name = "sql",
    .usage = "QUERY [options]",
    .help = "answer an SQL query, in which each view is a table",
    .examples = "platio sql 'SELECT file, count(*), percentile(latency_ns, 99) FROM requests "
                "GROUP BY 1'\n"
                "platio sql \"SELECT function, line, samples FROM hotspots('line') LIMIT 5\"\n"
                "platio sql --from 2s --to 3s --format csv - <query.sql\n",
    .options = {output_options, sql_options, result_options, filter_options},
    .run = run,
};
