/* The options that say how a command answers: in which format, and into which file. */
#pragma once

#include "cli/command.h"

struct answer_settings {
    enum answer_format {
        ANSWER_TEXT,
        ANSWER_CSV,
        ANSWER_JSON,
    } format;
    const char *path; /* NULL for standard output */
};

/* For a command's own table of options, whose settings then begin with a struct answer_settings. */
int answer__set_format(void *settings, const char *value);
int answer__set_output(void *settings, const char *value);
int answer__set_quiet(void *settings, const char *value);

extern const struct option_row answer_options[];
