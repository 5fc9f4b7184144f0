#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/suggest.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/output_options.h"
#include "formats/exporting.h"

struct export_settings {
    struct output_settings out; /* first, for its options */
    struct input input;
    const struct exporter *exporter;
    struct export_job job;
};

static int set_view(void *settings, const char *value)
{
    ((struct export_settings *)settings)->job.view = value;
    return 0;
}

static int set_metric(void *settings, const char *value)
{
    ((struct export_settings *)settings)->job.metric = value;
    return 0;
}

static const struct option_row export_options[] = {
    {"output", 'o', "FILE",
     "write to a file, which is replaced only once it is whole; for parquet, a folder",
     output_options__set_output},
    {"view", 0, "VIEW", "the view to write, for formats that can hold any", set_view},
    {"metric", 0, "NAME", "what to weigh stacks by, for profiles", set_metric},
    {0},
};

static const char *format_name(size_t index, const char **help)
{
    const struct exporter *const *exporter = exporter_table;

    for (; *exporter && index; index--)
        exporter++;
    *help = *exporter ? (*exporter)->help : NULL;
    return *exporter ? (*exporter)->name : NULL;
}

static int choose_format(struct export_settings *export, const char *name)
{
    struct suggestion near = {.typed = name};

    for (const struct exporter *const *exporter = exporter_table; *exporter; exporter++) {
        if (!strcmp((*exporter)->name, name)) {
            export->exporter = *exporter;
            return 0;
        }
        suggestion__offer(&near, (*exporter)->name);
    }
    if (!strcmp(name, "csv") || !strcmp(name, "json"))
        return fail(-EINVAL, "for %s, use 'platio report VIEW --format %s'", name, name);
    return fail(-EINVAL, "no format named '%s'%s", name, suggestion__text(&near));
}

extern const struct command export_command;

static int parse(struct export_settings *export, int argc, char **argv)
{
    struct arguments arguments = {0};
    void *settings[] = {export, &export->input, &export->input, &export->input};
    int err = options__parse(&export_command, argc, argv, settings, &arguments);

    if (!err)
        err = arguments__limit_words(&arguments, 1);
    if (!err)
        err = arguments.words.count ? choose_format(export, arguments.words.items[0])
                                    : fail(-EINVAL, "name a format");
    vec_free(&arguments.words);
    export->job.query = export->input.query;
    if (!err)
        err = exporter__check(export->exporter, &export->job);
    const char *path = export->out.path;

    if (!err && export->exporter->writes_folder && (!path || !*path || !strcmp(path, "-")))
        return fail(-EINVAL, "%s is a folder of files: name one with -o", export->exporter->name);
    if (!err && export->exporter->binary && !export->out.path && isatty(STDOUT_FILENO))
        return fail(-EINVAL, "%s is not text: name a file with -o", export->exporter->name);
    return err;
}

static int produce(struct export_settings *export)
{
    struct output output;
    int err = input__open(&export->input);

    export->job.query = export->input.query;
    export->job.path = export->out.path;
    if (!err && export->exporter->writes_folder)
        return export->exporter->run(&export->job);
    if (!err)
        err = input__open_output(&export->input, &output, export->out.path);
    if (err)
        return err;
    output__restrict_redirection(&output);
    export->job.path = output.path;
    export->job.stream = output.stream;
    err = export->exporter->run(&export->job);
    return output__close(&output, MIN(err, 0));
}

static int run(int argc, char **argv)
{
    struct export_settings export = {.input = INPUT_INIT};
    int parsed = parse(&export, argc, argv);
    int status =
        parsed ? command__parse_status(&export_command, parsed) : command__finish(produce(&export));

    input__close(&export.input);
    return status;
}

const struct command export_command = {
    .name = "export",
    .usage = "FORMAT [-o FILE] [options]",
    .help = "write a result in another tool's format",
    .examples = "platio export perfetto -o trace.pftrace\n"
                "platio export folded --op write | flamegraph.pl >writes.svg\n"
                "platio export sqlite -r r002diskio -o r002.db\n"
                "platio export parquet -o /srv/fleet\n",
    .options = {export_options, result_options, query_options, filter_options},
    .run = run,
    .choice = format_name,
};
