/* A query, spelled as the options that ask for it. */
#pragma once

#include "query/view.h"

/*
 * " -r DIR" for each result, the filter and the user's terms, quoted for a shell. From malloc;
 * NULL when out of memory.
 */
char *query__options(const struct query *query);
