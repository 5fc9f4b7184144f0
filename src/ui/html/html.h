/* A result as one web page that needs nothing else. */
#pragma once

#include <stdio.h>

#include "query/view.h"

/*
 * Takes the query's session and filter. `filter_text` is the filter as the user gave it, for the
 * page to show, or NULL.
 */
int html__write(const struct query *query, const char *filter_text, FILE *stream);
