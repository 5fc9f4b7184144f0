/* The options that say in which format a command writes, and into which file. */
#pragma once

#include "cli/command.h"

struct output_settings {
    enum output_format {
        FORMAT_TEXT,
        FORMAT_CSV,
        FORMAT_JSON,
    } format;
    const char *path; /* NULL for standard output */
};

/* For a command's own table of options, whose settings then begin with a struct output_settings. */
int output_options__set_format(void *settings, const char *value);
int output_options__set_output(void *settings, const char *value);
int output_options__set_quiet(void *settings, const char *value);

extern const struct option_row output_options[];
