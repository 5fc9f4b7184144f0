/* The options of `collect`. `top` shares those that choose targets. */
#pragma once

#include <limits.h>

#include "cli/options.h"
#include "probe/collect_options.h"
#include "query/interval.h"

/* Its settings are a struct collect_options, made by collect_options__defaults. */
extern const struct option_row target_option_rows[];
/* Takes the command, which may be NULL, and refuses targets that contradict each other. */
int target_options__finish(struct collect_options *options, char **command);

struct collect_settings {
    struct collect_options options;
    struct arguments arguments;
    bool calls_given, stop_delay_given, max_cost_given, no_summary, analysis_implied;
    bool save_every_given;
    enum knob kernel_stack;
    u32 warned_knobs, warned_options; /* a bit for each */
    char working_dir[PATH_MAX], program[2 * PATH_MAX];
    struct interval_output outputs[3];
};

/* Their settings are a struct collect_settings. The second has other tools' spellings. */
extern const struct option_row collect_option_rows[], collect_spelling_rows[];
extern const struct option_row collect_saving_rows[];
/* Checks those of the last table, and gives the recording its bounds. */
int collect_settings__finish_saving(struct collect_settings *settings);
/* After parsing: applies the analysis, and checks the whole. */
int collect_settings__finish(struct collect_settings *settings);
/* "NAME=VALUE" */
int collect_settings__set_knob(void *settings, const char *text);

/* Of what `monitor` writes at intervals. */
extern const struct option_row collect_output_rows[];
int collect_settings__finish_outputs(const struct collect_settings *settings);
