/* The views and their columns, described. */
#pragma once

#include "query/table.h"

struct catalog_entry {
    const char *name, *help, *question;
};

/* The summary, and then the views by rank. Past the last, `name` is NULL. */
struct catalog_entry catalog__entry(size_t index);
/* The same, as a command's `choice`. */
const char *catalog__view_name(size_t index, const char **help);

/* Each fills an empty table: view, description, question. */
int catalog__views(struct table *table);
/* column, type, grouped, description. */
int catalog__columns(struct table *table, const struct view *view);
