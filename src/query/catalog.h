/* The views and their columns, described. Each call fills an empty table. */
#pragma once

#include "query/table.h"

/* The view at `index` in the order of their names, after the summary; NULL past the last. */
const char *catalog__view_name(size_t index, const char **help);

/* view, description */
int catalog__views(struct table *table);
/* column, type, grouped, description */
int catalog__columns(struct table *table, const struct view *view);
