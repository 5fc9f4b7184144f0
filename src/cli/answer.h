/* The options of the commands that compute a table of their own: its format and its file. */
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

extern const struct option_row answer_options[];
