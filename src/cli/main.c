#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "cli/command.h"

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "--version"))
        return puts(PACKAGE_STRING) < 0;
    for (const struct command *const *command = command_table; argc > 1 && *command; command++) {
        if (!strcmp((*command)->name, argv[1]))
            return (*command)->run(argc - 1, argv + 1);
    }
    log__error("unknown command");
    return EXIT_USAGE;
}
