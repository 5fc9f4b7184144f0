#include "cli/options.h"

#include <string.h>

#include "base/log.h"
#include "base/suggest.h"
#include "cli/help.h"

struct parser {
    const struct command *command;
    void *const *settings;
    char **next, **end;
};

const struct option_row *options__find(const struct command *command, const char *name,
                                       size_t length, size_t *table)
{
    for (size_t i = 0; i < ARRAY_SIZE(command->options); i++) {
        for (const struct option_row *row = command->options[i]; row && row->name; row++) {
            if (strncmp(row->name, name, length) != 0 || row->name[length])
                continue;
            if (table)
                *table = i;
            return row;
        }
    }
    return NULL;
}

const struct option_row *options__find_letter(const struct command *command, char letter,
                                              size_t *table)
{
    for (size_t i = 0; letter && i < ARRAY_SIZE(command->options); i++) {
        for (const struct option_row *row = command->options[i]; row && row->name; row++) {
            if (row->letter != letter)
                continue;
            if (table)
                *table = i;
            return row;
        }
    }
    return NULL;
}

static int refuse_unknown(const struct command *command, const char *word)
{
    char name[64];
    struct suggestion near = {.typed = name, .prefix = "--"};
    const char *bare = word + strspn(word, "-");

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(bare, "="), bare);
    for (size_t i = 0; i < ARRAY_SIZE(command->options); i++) {
        for (const struct option_row *row = command->options[i]; row && row->name; row++) {
            if (row->help)
                suggestion__offer(&near, row->name);
        }
    }
    suggestion__offer(&near, "help");
    return fail(-EINVAL, "unknown option '%.*s'%s", (int)strcspn(word, "="), word,
                suggestion__text(&near));
}

/* `value` is what was attached to the option's own word, or NULL. */
static int apply(struct parser *parser, const struct option_row *row, size_t table,
                 const char *value)
{
    if (value && !row->value)
        return fail(-EINVAL, "--%s takes no value", row->name);
    if (!value && row->value) {
        if (parser->next == parser->end || !strcmp(*parser->next, "--"))
            return fail(-EINVAL, "--%s needs a value: %s", row->name, row->value);
        value = *parser->next++;
    }
    if (row->set(parser->settings[table], value) < 0)
        return fail_within(-EINVAL, "--%s", row->name);
    return 0;
}

/*
 * Whether a word is a run of short options, the last of which may have its value attached. What
 * reads like a name is not taken as a value: -ring-buffer is a mistake, not "-r ing-buffer".
 */
static bool is_short_options(const struct command *command, const char *letters)
{
    for (; *letters; letters++) {
        const struct option_row *row = options__find_letter(command, *letters, NULL);

        if (!row)
            return false;
        if (row->value) {
            size_t length = strspn(letters + 1, "abcdefghijklmnopqrstuvwxyz-_");

            return !length || (letters[1 + length] && letters[1 + length] != '=');
        }
    }
    return true;
}

static int parse_short_options(struct parser *parser, const char *letters)
{
    int err = 0;

    for (; !err && *letters; letters++) {
        size_t table = 0;
        const struct option_row *row = options__find_letter(parser->command, *letters, &table);

        if (row->value && letters[1])
            return apply(parser, row, table, letters + 1 + (letters[1] == '='));
        err = apply(parser, row, table, NULL);
    }
    return err;
}

static int parse_option(struct parser *parser, const char *word)
{
    bool two_dashes = word[1] == '-';
    const char *name = word + 1 + two_dashes;
    size_t length = strcspn(name, "="), table = 0;
    const struct option_row *row = options__find(parser->command, name, length, &table);

    if (row)
        return apply(parser, row, table, name[length] ? name + length + 1 : NULL);
    if (!two_dashes && is_short_options(parser->command, name))
        return parse_short_options(parser, name);
    if (help__is_option(word)) {
        help__command(parser->command);
        return 1;
    }
    return refuse_unknown(parser->command, word);
}

int options__parse(const struct command *command, int argc, char **argv, void *const *settings,
                   struct arguments *arguments)
{
    struct parser parser = {command, settings, argv + 1, argv + argc};
    int err = 0;

    while (!err && parser.next < parser.end) {
        char *word = *parser.next++;

        if (!strcmp(word, "--")) {
            arguments->rest = parser.next;
            break;
        }
        if (word[0] == '-' && word[1]) {
            err = parse_option(&parser, word);
        } else if (arguments->words_before_rest &&
                   arguments->words.count == arguments->words_before_rest) {
            arguments->rest = parser.next - 1;
            break;
        } else {
            err = vec_push(&arguments->words, word);
        }
    }
    return err;
}

int arguments__limit_words(struct arguments *arguments, size_t most)
{
    for (; arguments->rest && *arguments->rest; arguments->rest++) {
        if (vec_push(&arguments->words, *arguments->rest))
            return -ENOMEM;
    }
    if (arguments->words.count > most)
        return fail(-EINVAL, "unexpected argument '%s'", arguments->words.items[most]);
    return 0;
}

const struct command *command__find(const char *name)
{
    struct suggestion near = {.typed = name};

    for (const struct command *const *command = command_table; *command; command++) {
        if (!strcmp((*command)->name, name))
            return *command;
        suggestion__offer(&near, (*command)->name);
    }
    error__set("unknown command '%s'%s", name, suggestion__text(&near));
    return NULL;
}

int command__usage_error(const struct command *command)
{
    log__error("%s", error__text());
    fprintf(stderr, "Try 'platio %s%s--help'.\n", command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

int command__parse_status(const struct command *command, int parsed)
{
    return parsed > 0 ? EXIT_OK : command__usage_error(command);
}

int command__finish(int err)
{
    if (!err)
        return EXIT_OK;
    log__error("%s", error__text());
    return EXIT_FAILED;
}
