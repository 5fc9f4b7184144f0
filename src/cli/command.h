/*
 * One file for each command. To add one, define `const struct command NAME_command` and put NAME
 * into COMMANDS in its Makemodule.am.
 */
#pragma once

#include "base/types.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_COLLECT_FAILED = 125,
};

/* An option: its spellings, its help and what it does, in one row. */
struct option_row {
    const char *name;  /* long; one dash or two, then a space or = before a value */
    char letter;       /* or 0 */
    const char *value; /* its placeholder in the help, "DIR" or "on|off"; NULL for a flag */
    const char *help;  /* NULL hides another tool's spelling */
    /* Returns 0, or -errno with a message. `value` is NULL for a flag. */
    int (*set)(void *settings, const char *value);
};

struct command {
    const char *name;
    const char *usage;    /* what follows the name */
    const char *help;     /* one line, in lower case and without a full stop */
    const char *examples; /* lines */
    /* For --help and completion. Each table ends with a zeroed row. */
    const struct option_row *options[5];
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
    /*
     * Optional: the choices for the first word, for --help and completion. Returns the name at
     * `index` and sets its help, or returns NULL past the last.
     */
    const char *(*choice)(size_t index, const char **help);
};

/* Ends with NULL. */
extern const struct command *const command_table[];
