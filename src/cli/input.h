/*
 * What every command that reads results shares: -r and the filters.
 *     .options = {my_options, result_options, filter_options}
 *     struct input input = INPUT_INIT;
 *     options__parse(&my_command, argc, argv, (void *[]){&mine, &input, &input}, &arguments);
 *     err = input__open(&input);
 *     ... use input.query ...
 *     input__close(&input);
 */
#pragma once

#include "base/output.h"
#include "cli/command.h"
#include "query/terms.h"
#include "query/view.h"

struct input {
    VEC(const char *) paths;
    const char *from,
        *to; /* bounds that only a session can place: marks and clock times; or NULL */
    struct terms terms;
    struct query query;
};

#define INPUT_INIT ((struct input){.query = {.filter = FILTER_ALL}})

/* The settings of each of these tables are a struct input. */
extern const struct option_row result_options[], filter_options[];
/* What result_options has besides -r: --name, --names, --depth, --skip and --own. */
extern const struct option_row term_options[];
/* --columns, --group-by, --sort, --limit and --interval. */
extern const struct option_row query_options[];
int input__set_interval(void *settings, const char *value);

/*
 * Sets query.session, places --from and --to, and checks the filter against the session. Files that
 * the command writes afterwards are private, unless everyone may read the results.
 */
int input__open(struct input *input);
/* The same for an input that has its session. */
int input__place(struct input *input);
/* Refuses a path that would replace a segment of these results, or add one. `path` may be NULL. */
int input__check_output(const struct input *input, const char *path);
/* That, and then output__open. */
int input__open_output(const struct input *input, struct output *output, const char *path);
/* Frees what parsing and opening made, whether or not they succeeded. */
void input__close(struct input *input);
