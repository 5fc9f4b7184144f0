/* A diff as tables. */
#pragma once

#include <stdio.h>

#include "correlate/diff/diff.h"

/* Each gives up to `limit` changes of a kind, and any further regressions. */
int diff__data_table(const struct diff *diff, u64 limit, struct table *table);
int diff__write_text(const struct diff *diff, u64 limit, FILE *stream);
/* A remark for each metric of each regression. */
int diff__tell_regressions(const struct diff *diff, struct table *table);
