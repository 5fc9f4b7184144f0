#include "ui/html/html.h"

#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "cli/output_options.h"
#include "cli/options.h"
#include "cli/input.h"

static const struct option_row html_options[] = {
    {"output", 'o', "FILE", "the page to write, which is replaced only once it is whole",
     answer__set_output},
    {0},
};

extern const struct command html_command;

static int parse(struct answer_settings *answer, struct reading *reading, int argc, char **argv)
{
    struct arguments arguments = {0};
    int err =
        options__parse(&html_command, argc, argv, (void *[]){answer, reading, reading}, &arguments);

    if (!err)
        err = arguments__limit_words(&arguments, 0);
    vec_free(&arguments.words);
    if (!err && !answer->path && isatty(STDOUT_FILENO))
        return fail(-EINVAL, "name the page to write, as in -o profile.html");
    return err;
}

static int produce(const char *path, struct reading *reading, const char *command_line)
{
    struct output output;
    int err = reading__open(reading);

    err = err ? err : reading__open_output(reading, &output, path);
    if (err)
        return err;
    bool filtered = filter__kinds(&reading->query.filter);

    err = html__write(&reading->query, filtered ? command_line : NULL, output.stream);
    return output__close(&output, err);
}

static int run(int argc, char **argv)
{
    struct reading reading = READING_INIT;
    struct buffer line = {0};
    struct answer_settings answer = {0};

    for (int i = 0; i < argc; i++)
        buffer__printf(&line, "%s %s", i ? "" : "platio", argv[i]);
    int parsed = parse(&answer, &reading, argc, argv);
    int status = parsed ? command__parse_status(&html_command, parsed)
                        : command__finish(produce(answer.path, &reading, buffer__text(&line)));

    buffer__free(&line);
    reading__close(&reading);
    return status;
}

const struct command html_command = {
    .name = "html",
    .usage = "-o FILE [options]",
    .help = "write a result as one web page that works offline",
    .examples = "platio html -o profile.html\n"
                "platio html -r r002diskio --from 40s --to 41s -o spike.html\n"
                "platio html --process postgres --op write -o writes.html\n",
    .options = {html_options, result_options, filter_options},
    .run = run,
};
