#include <locale.h>
#include <string.h>

#include "base/build.h"
#include "base/log.h"
#include "cli/complete.h"
#include "cli/help.h"
#include "cli/options.h"
#include "platform/privilege.h"

/* VTune names its action with an option, which may stand anywhere among the others. */
static const struct action {
    const char *option, *command; /* no command if there is nothing to do */
} actions[] = {
    {"collect", "collect"}, {"c", "collect"}, {"report", "report"}, {"R", "report"},
    {"command", "control"}, {"C", "control"}, {"import", "import"}, {"finalize", NULL},
};

/* Sets `value` to what follows an = in the word, or to NULL. */
static const struct action *find_action(char *word, char **value)
{
    if (word[0] != '-')
        return NULL;
    char *name = word + 1 + (word[1] == '-');
    size_t length = strcspn(name, "=");

    *value = name[length] ? name + length + 1 : NULL;
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        if (!strncmp(actions[i].option, name, length) && !actions[i].option[length])
            return &actions[i];
    }
    return NULL;
}

static bool traces(const struct command *command)
{
    return !strcmp(command->name, "collect") || !strcmp(command->name, "top") ||
           !strcmp(command->name, "check");
}

static int run_command(int argc, char **argv)
{
    const struct command *command = command__find(argv[0]);

    if (!command)
        return command__usage_error(NULL);
    /* Capabilities that were granted for tracing must not open other users' files and results. */
    if (!traces(command) && privilege__drop_added())
        return command__finish(fail_errno("cannot give up capabilities"));
    return command->run(argc, argv);
}

/* Runs "platio A -collect X B" as "platio collect A X B". */
static int run_action(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        char *value;
        const struct action *action = find_action(argv[i], &value);

        if (!action)
            continue;
        if (!action->command) {
            log__warn("-%s is ignored: a result is whole when its collection ends", action->option);
            return EXIT_OK;
        }
        if (value) {
            argv[i] = value;
        } else {
            memmove(argv + 2, argv + 1, (i - 1) * sizeof(*argv));
            argv++;
            argc--;
        }
        argv[0] = (char *)action->command;
        return run_command(argc, argv);
    }
    error__set("a command must come before '%s'", argv[1]);
    return command__usage_error(NULL);
}

static int print_help(const char *name)
{
    const struct command *command = name ? command__find(name) : NULL;

    if (name && !command)
        return command__usage_error(NULL);
    if (command)
        help__command(command);
    else
        help__program();
    return EXIT_OK;
}

static int print_version(void)
{
    const char *text = build__is_standalone() ? PACKAGE_STRING " (standalone)" : PACKAGE_STRING;

    return puts(text) < 0 ? EXIT_FAILED : EXIT_OK;
}

int main(int argc, char **argv)
{
    /* Only the character set follows the locale: numbers are read and written one way. */
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        error__set("no command given");
        return command__usage_error(NULL);
    }
    const char *first = argv[1];

    if (help__is_option(first) || !strcmp(first, "help"))
        return print_help(argv[2]);
    if (!strcmp(first, "--version") || !strcmp(first, "-version") || !strcmp(first, "-V"))
        return print_version();
    if (!strcmp(first, "--complete"))
        return complete__print(argc - 2, argv + 2);
    return first[0] == '-' ? run_action(argc, argv) : run_command(argc - 1, argv + 1);
}
