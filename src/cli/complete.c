#include "cli/complete.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/options.h"
#include "query/catalog.h"

struct completion {
    const struct command *command;
    const char *first_word;          /* of those that are not options, or NULL */
    const struct option_row *option; /* whose value is being typed, or NULL */
    const char *typed;
    int kept; /* how much of `typed` is the earlier items of a list */
};

static void offer(const struct completion *completion, const char *name, const char *help)
{
    const char *start = completion->typed + completion->kept;

    if (!strncmp(name, start, strlen(start)))
        printf("%.*s%s\t%s\n", completion->kept, completion->typed, name, help ? help : "");
}

static void offer_names(const struct completion *completion, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        offer(completion, names[i], NULL);
}

static void offer_choices(const struct completion *completion,
                          const char *(*choice)(size_t index, const char **help))
{
    const char *name, *help = NULL;

    for (size_t i = 0; (name = choice(i, &help)); i++)
        offer(completion, name, help);
}

/* Offers the lower-case words of a text's leading "a|b|C". */
static void offer_alternatives(const struct completion *completion, const char *text)
{
    do {
        size_t length = strcspn(text, "| ");
        char name[64];

        snprintf(name, sizeof(name), "%.*s", (int)length, text);
        if (islower((u8)name[0]))
            offer(completion, name, NULL);
        text += length;
    } while (*text++ == '|');
}

static void offer_columns(const struct completion *completion)
{
    const struct view *view = completion->first_word ? view__find(completion->first_word) : NULL;

    for (size_t i = 0; view && view__column_at(view, i); i++)
        offer(completion, view__column_at(view, i)->name, view__column_at(view, i)->help);
}

/* An option's placeholder says what its value is. */
static void offer_values(struct completion *completion)
{
    const char *kind = completion->option->value, *comma = strrchr(completion->typed, ',');

    completion->kept = comma ? (int)(comma + 1 - completion->typed) : 0;
    if (!strcmp(kind, "DIR"))
        puts(":directories");
    else if (!strcmp(kind, "FILE") || !strcmp(kind, "PATH") || !strcmp(kind, "DEV") ||
             !strcmp(kind, "COMMAND"))
        puts(":files");
    else if (!strcmp(kind, "OPS"))
        offer_names(completion, op_names, OP_COUNT);
    else if (!strcmp(kind, "CAUSES"))
        offer_names(completion, cause_names, CAUSE_COUNT);
    else if (!strcmp(kind, "VIEW"))
        offer_choices(completion, catalog__view_name);
    else if (!strcmp(kind, "COLUMNS"))
        offer_columns(completion);
    else
        offer_alternatives(completion, kind);
}

static void offer_options(const struct completion *completion)
{
    const struct command *command = completion->command;
    char name[64];

    for (size_t i = 0; i < ARRAY_SIZE(command->options); i++) {
        for (const struct option_row *row = command->options[i]; row && row->name; row++) {
            snprintf(name, sizeof(name), "--%s", row->name);
            if (row->help)
                offer(completion, name, row->help);
        }
    }
    offer(completion, "--help", "show the help");
}

static void offer_words(const struct completion *completion)
{
    const struct command *command = completion->command;
    const char *usage = command->usage ? command->usage : "";

    if (!strncmp(usage, "FILE", 4))
        puts(":files");
    else if (!strncmp(usage, "BEFORE", 6))
        puts(":directories");
    else if (!completion->first_word && command->choice)
        offer_choices(completion, command->choice);
    else if (!completion->first_word)
        offer_alternatives(completion, usage);
}

static void offer_commands(const struct completion *completion)
{
    for (const struct command *const *command = command_table; *command; command++)
        offer(completion, (*command)->name, (*command)->help);
    if (completion->typed[0] == '-') {
        offer(completion, "--help", "show the help");
        offer(completion, "--version", "show the version");
    }
}

/* The option that a word names, if it takes a value. */
static const struct option_row *option_with_value(const struct command *command, const char *word)
{
    const char *name = word + strspn(word, "-");
    size_t length = strcspn(name, "=");
    const struct option_row *row = length == 1 ? options__find_letter(command, *name, NULL)
                                               : options__find(command, name, length, NULL);

    return word[0] == '-' && row && row->value ? row : NULL;
}

static void complete_command(struct completion *completion, int count, char **words)
{
    for (int i = 1; i < count - 1; i++) {
        if (!strcmp(words[i], "--")) {
            printf(":command %d\n", i + 2);
            return;
        }
        if (completion->option)
            completion->option = NULL;
        else if (words[i][0] != '-' && !completion->first_word)
            completion->first_word = words[i];
        else if (!strchr(words[i], '='))
            completion->option = option_with_value(completion->command, words[i]);
    }
    const char *equals = strchr(completion->typed, '=');

    if (!completion->option && equals) {
        completion->option = option_with_value(completion->command, completion->typed);
        completion->typed = completion->option ? equals + 1 : completion->typed;
    }
    if (completion->option)
        offer_values(completion);
    else if (completion->typed[0] == '-')
        offer_options(completion);
    else
        offer_words(completion);
}

int complete__print(int count, char **words)
{
    struct completion completion = {.typed = count ? words[count - 1] : ""};

    if (count <= 1 || (count == 2 && !strcmp(words[0], "help")))
        offer_commands(&completion);
    else if ((completion.command = command__find(words[0])))
        complete_command(&completion, count, words);
    return EXIT_OK;
}
