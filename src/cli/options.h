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
 * --help, or -EINVAL with a message. The caller frees `words` in every case.
 */
int options__parse(const struct command *command, int argc, char **argv, void *const *settings,
                   struct arguments *arguments);

/* Fails if more than `most` words were given, counting those after "--", which join `words`. */
int arguments__limit_words(struct arguments *arguments, size_t most);

/* The row of a long name that is `length` bytes long, or NULL. `table` may be NULL. */
const struct option_row *options__find(const struct command *command, const char *name,
                                       size_t length, size_t *table);
const struct option_row *options__find_letter(const struct command *command, char letter,
                                              size_t *table);

/* NULL, with a message that lists near names, if there is no such command. */
const struct command *command__find(const char *name);
/* Prints the pending message and a pointer to the command's help. Returns EXIT_USAGE. */
int command__usage_error(const struct command *command);
/* The exit status for what options__parse returned, when that is not 0. */
int command__parse_status(const struct command *command, int parsed);
/* EXIT_OK for 0; else prints the pending message and returns EXIT_FAILED. */
int command__finish(int err);
