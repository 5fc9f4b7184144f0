/*
 * What every command that reads results shares: -r and the filters.
 *     .options = {my_options, result_options, filter_options}
 *     struct reading reading = READING_INIT;
 *     options__parse(&my_command, argc, argv, (void *[]){&mine, &reading, &reading}, &arguments);
 *     err = reading__open(&reading);
 *     ... use reading.query ...
 *     reading__close(&reading);
 */
#pragma once

#include "base/file.h"
#include "cli/command.h"
#include "query/view.h"

struct reading {
    VEC(const char *) paths;
    const char *from_mark, *to_mark; /* the texts of the marks that bound the time, or NULL */
    struct query query;
};

#define READING_INIT ((struct reading){.query = {.filter = FILTER_ALL}})

/* The settings of each of these tables are a struct reading. */
extern const struct option_row result_options[], filter_options[];
/* --columns, --group-by, --sort, --limit and --interval. */
extern const struct option_row query_options[];
int reading__set_interval(void *settings, const char *value);

/* Sets query.session, places --from and --to, and checks the filter against the session. */
int reading__open(struct reading *reading);
/* The same for a reading that has its session. */
int reading__place(struct reading *reading);
/* Refuses a path that would replace a segment of these results, or add one. `path` may be NULL. */
int reading__check_output(const struct reading *reading, const char *path);
/* That, and then output__open. */
int reading__open_output(const struct reading *reading, struct output *output, const char *path);
/* Frees what parsing and opening made, whether or not they succeeded. */
void reading__close(struct reading *reading);
