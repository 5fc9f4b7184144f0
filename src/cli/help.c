#include "cli/help.h"

#include <ctype.h>
#include <string.h>

#define HELP_WIDTH 80
#define TEXT_COLUMN 30

bool help__is_option(const char *word)
{
    return !strcmp(word, "-h") || !strcmp(word, "-help") || !strcmp(word, "--help");
}

static void print_entry(const char *name, const char *text, int text_column)
{
    int column = printf("  %s", name);

    while (text && *text) {
        int length = (int)strcspn(text, " ");

        if (column > text_column - 2)
            column = printf("\n") - 1;
        column += printf("%*s%.*s", text_column - column, "", length, text);
        for (text += length; *text; text += length) {
            length = 1 + (int)strcspn(text + 1, " ");
            if (column + length > HELP_WIDTH)
                break;
            column += printf("%.*s", length, text);
        }
        text += strspn(text, " ");
    }
    putchar('\n');
}

void help__entry(const char *name, const char *text)
{
    print_entry(name, text, TEXT_COLUMN);
}

static void print_examples(const char *lines)
{
    printf("\nExamples:\n");
    while (*lines) {
        int length = (int)strcspn(lines, "\n"), indent = (int)strspn(lines, " ");

        printf("  %.*s\n", length - indent, lines + indent);
        lines += length + (lines[length] != '\0');
    }
}

static void print_option(const struct option_row *row)
{
    char name[128], letter[] = {'-', row->letter, ',', '\0'};

    snprintf(name, sizeof(name), "%3s --%s%s%s", row->letter ? letter : "", row->name,
             row->value ? " " : "", row->value ? row->value : "");
    help__entry(name, row->help);
}

void help__command(const struct command *command)
{
    const char *name, *help;

    printf("Usage: platio %s %s\n\n%c%s.\n", command->name, command->usage ? command->usage : "",
           toupper((u8)command->help[0]), command->help + 1);
    for (size_t i = 0; command->choice && (name = command->choice(i, &help)); i++) {
        if (!i)
            putchar('\n');
        print_entry(name, help, 18);
    }
    printf("\nOptions:\n");
    for (size_t i = 0; i < ARRAY_SIZE(command->options); i++) {
        for (const struct option_row *row = command->options[i]; row && row->name; row++) {
            if (row->help)
                print_option(row);
        }
    }
    help__entry("-h, --help", "show this help");
    if (command->examples)
        print_examples(command->examples);
}

void help__program(void)
{
    printf("Usage: platio COMMAND [options]\n\n"
           "Records block requests, I/O wait, faults, PMU samples and PCIe traffic on one\n"
           "timeline, and tells which line of which program caused each slow request.\n\n"
           "Commands:\n");
    for (const struct command *const *command = command_table; *command; command++)
        print_entry((*command)->name, (*command)->help, 12);
    print_examples("sudo platio collect disk-io -- ./app\n"
                   "platio report slow\n"
                   "platio report code --file '*.db' --format csv\n"
                   "sudo platio -collect disk-io -duration 10 --target-process=postgres\n");
    printf(
        "\n'platio COMMAND --help' describes a command; 'platio --version' gives the version.\n");
}
