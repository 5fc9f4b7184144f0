/* Parsing and help for every command. */
#pragma once

#include "base/vec.h"
#include "cli/command.h"

struct arguments {
    VEC(char *) words; /* those that are not options */
    char **rest;       /* what follows "--", ending in NULL; or NULL */
    /* Set before parsing: a word after this many ends the options, as "--" does. 0 for never. */
    size_t words_before_rest;
};

/*
 * Applies command->options[i] to settings[i]. Returns 0 to go on, 1 after printing the help for
 * --help, or -EINVAL with a message.
 */
int options__parse(const struct command *command, int argc, char **argv, void *const *settings,
                   struct arguments *arguments);

/* Prints the pending message and a pointer to the command's help. Returns EXIT_USAGE. */
int command__usage_error(const struct command *command);
/* EXIT_OK for 0; else prints the pending message and returns EXIT_FAILED. */
int command__finish(int err);
