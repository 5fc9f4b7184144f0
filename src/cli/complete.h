/*
 * `platio --complete WORD...` serves the shells' completion scripts, so that they know nothing of
 * commands, options or views. The last word is the one being typed, and may be empty.
 *
 * Each line of the answer is a candidate, a tab and its description; for --option=value, a
 * candidate is the value alone. Or the only line is ":files", ":directories", or ":command N"
 * where another command line begins at word N, counted from 1.
 */
#pragma once

/* Returns the exit status. */
int complete__print(int count, char **words);
