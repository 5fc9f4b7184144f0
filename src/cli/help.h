/* The text of --help, made from the command and option tables. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

/* Whether a word is -h, -help or --help. */
bool help__is_option(const char *word);

/* These print on standard output. */
void help__program(void);
void help__command(const struct command *command);
/* One entry of a list: its name, and its text wrapped in a column beside it. */
void help__entry(const char *name, const char *text);
