/* platio view */
#include "cli/view.h"

#include <string.h>

#include "base/suggest.h"
#include "cli/input.h"
#include "cli/options.h"
#include "query/catalog.h"
#include "ui/tui/browser.h"
#include "ui/tui/screen.h"

extern const struct command view_command;

static int set_no_mouse(void *settings, const char *value UNUSED)
{
    ((struct browser_settings *)settings)->mouse = false;
    return 0;
}

static const struct option_row view_options[] = {
    {"no-mouse", 'M', NULL, "leave the mouse to the terminal, for selecting text", set_no_mouse},
    {0},
};

static int refuse_filter(const char *term, size_t length)
{
    char name[64];
    struct suggestion near = {.typed = name};

    snprintf(name, sizeof(name), "%.*s", (int)length, term);
    for (const struct option_row *row = filter_options; row->name; row++)
        suggestion__offer(&near, row->name);
    return fail(-EINVAL, "no filter named '%s'%s", name, suggestion__text(&near));
}

int cli__narrow(struct session *session, struct filter *filter, const char *term)
{
    struct input input = {.query = {session, *filter}};
    const struct option_row *row = filter_options;

    term += strspn(term, "-");
    size_t length = strcspn(term, "=");
    const char *value = term[length] ? term + length + 1 : NULL;

    while (row->name && (strncmp(row->name, term, length) || row->name[length]))
        row++;
    if (!row->name)
        return refuse_filter(term, length);
    if (!row->value != !value)
        return fail(-EINVAL, "write %s%s%s", row->name, row->value ? "=" : "",
                    row->value ? row->value : "");
    /* On the command line these add up; here the new choice is meant to narrow. */
    if (!strcmp(row->name, "op"))
        input.query.filter.ops = 0;
    if (!strcmp(row->name, "cause"))
        input.query.filter.causes = 0;
    int err = row->set(&input, value);

    err = err ? err : input__place(&input);
    *filter = input.query.filter;
    return err ? fail_within(err, "%s", row->name) : 0;
}

static int parse(struct browser_settings *browser, struct input *input, int argc, char **argv)
{
    struct arguments arguments = {0};
    void *settings[] = {browser, input, input};
    int err = options__parse(&view_command, argc, argv, settings, &arguments);

    if (!err)
        err = arguments__limit_words(&arguments, 1);
    if (!err && arguments.words.count && strcmp(arguments.words.items[0], "summary") != 0) {
        browser->view = view__find(arguments.words.items[0]);
        err = browser->view ? view__check(browser->view, &input->query) : -EINVAL;
    }
    vec_free(&arguments.words);
    return err;
}

static int browse(struct browser_settings *browser, struct input *input)
{
    int err = screen__check();

    if (err)
        return fail_within(err, "for files and pipes, use 'platio report'");
    err = input__open(input);
    browser->query = &input->query;
    return err ? err : browser__run(browser);
}

static int run(int argc, char **argv)
{
    struct browser_settings browser = {.mouse = true, .narrow = cli__narrow};
    struct input input = INPUT_INIT;
    int parsed = parse(&browser, &input, argc, argv);
    int status = parsed ? command__parse_status(&view_command, parsed)
                        : command__finish(browse(&browser, &input));

    input__close(&input);
    return status;
}

const struct command view_command = {
    .name = "view",
    .usage = "[VIEW] [options]",
    .help = "explore a result in the terminal, from a histogram to the line of source",
    .examples = "platio view\n"
                "platio view -r r002diskio --device nvme0n1\n"
                "platio view code --file '*.db' --from 2s\n",
    .options = {view_options, result_options, filter_options},
    .run = run,
    .choice = catalog__view_name,
};
