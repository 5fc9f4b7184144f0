/* platio control */
#include "collect/control.h"

#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "cli/options.h"

extern const struct command control_command;

/* In the order of enum control_command. */
static const char *const actions[] = {"pause", "resume", "stop", "status", "mark"};

static int set_result_dir(void *settings, const char *value)
{
    *(const char **)settings = value;
    return 0;
}

static const struct option_row rows[] = {
    {"result-dir", 'r', "DIR", "the collection's result (default: the highest-numbered here)",
     set_result_dir},
    {0},
};

static int append_word(char text[MESSAGE_TEXT_BYTES], const char *word)
{
    size_t used = strlen(text), room = MESSAGE_TEXT_BYTES - used;

    if ((size_t)snprintf(text + used, room, "%s%s", used ? " " : "", word) >= room)
        return fail(-EINVAL, "a mark's text is at most %d bytes", MESSAGE_TEXT_BYTES - 1);
    return 0;
}

/* Returns the command, or -EINVAL. */
static int read_action(const struct arguments *arguments, char text[MESSAGE_TEXT_BYTES])
{
    if (!arguments->words.count)
        return fail(-EINVAL, "say what to do: pause, resume, stop, status or mark");
    int action = suggest__choice(arguments->words.items[0], actions, ARRAY_SIZE(actions));
    int err = MIN(action, 0);

    for (size_t i = 1; i < arguments->words.count && !err; i++)
        err = append_word(text, arguments->words.items[i]);
    for (char **word = arguments->rest; word && *word && !err; word++)
        err = append_word(text, *word);
    if (!err && *text && CONTROL_PAUSE + action != CONTROL_MARK)
        return fail(-EINVAL, "unexpected '%s': name the result with -r DIR", text);
    return err ? err : CONTROL_PAUSE + action;
}

static int send_command(const char *result_dir, enum control_command command, const char *text)
{
    char path[PATH_MAX], out[MESSAGE_TEXT_BYTES];
    int err = result_dir ? result_dir__expand(result_dir, NULL, path) : result_dir__latest(path);

    if (!err)
        err = control__send(path, command, text, out);
    if (!err && *out)
        puts(out);
    return err;
}

static int run(int argc, char **argv)
{
    const char *result_dir = NULL;
    struct arguments arguments = {0};
    char text[MESSAGE_TEXT_BYTES] = "";
    int parsed = options__parse(&control_command, argc, argv, (void *[]){&result_dir}, &arguments);
    int command = parsed ? parsed : read_action(&arguments, text);

    vec_free(&arguments.words);
    if (command < 0)
        return command__usage_error(&control_command);
    return parsed ? EXIT_OK : command__finish(send_command(result_dir, command, text));
}

const struct command control_command = {
    .name = "control",
    .usage = "pause|resume|stop|status|mark [TEXT] [options]",
    .help = "steer a running collection",
    .examples = "platio control status\n"
                "platio control mark 'warm-up done' -r r000diskio\n"
                "platio control stop\n",
    .options = {rows},
    .run = run,
};
