#include "ui/html/html.h"

#include <unistd.h>

#include "base/buffer.h"
#include "base/output.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/output_options.h"

static const struct option_row html_options[] = {
    {"output", 'o', "FILE", "the page to write, which is replaced only once it is whole",
     output_options__set_output},
    {0},
};

extern const struct command html_command;

static int parse(struct output_settings *out, struct input *input, int argc, char **argv)
{
    struct arguments arguments = {0};
    int err = options__parse(&html_command, argc, argv, (void *[]){out, input, input}, &arguments);

    if (!err)
        err = arguments__limit_words(&arguments, 0);
    vec_free(&arguments.words);
    if (!err && !out->path && isatty(STDOUT_FILENO))
        return fail(-EINVAL, "name the page to write, as in -o profile.html");
    return err;
}

static int produce(const char *path, struct input *input, const char *command_line)
{
    struct output output;
    int err = input__open(input);

    err = err ? err : input__open_output(input, &output, path);
    if (err)
        return err;
    output__restrict_redirection(&output);
    bool filtered = filter__kinds(&input->query.filter);

    err = html__write(&input->query, filtered ? command_line : NULL, output.stream);
    return output__close(&output, err);
}

static int run(int argc, char **argv)
{
    struct input input = INPUT_INIT;
    struct buffer line = {0};
    struct output_settings out = {0};

    for (int i = 0; i < argc; i++)
        buffer__printf(&line, "%s %s", i ? "" : "platio", argv[i]);
    int parsed = parse(&out, &input, argc, argv);
    int status = parsed ? command__parse_status(&html_command, parsed)
                        : command__finish(produce(out.path, &input, buffer__text(&line)));

    buffer__free(&line);
    input__close(&input);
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
