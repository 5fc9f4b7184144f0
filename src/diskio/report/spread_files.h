/* The costs of files, rolled up where they are spread. A file that the user named never is. */
#pragma once

#include "diskio/report/totals.h"
#include "query/rollup.h"

static inline bool file__may_roll_up(const struct file_record *file)
{
    return file && file__name(file) == file->path;
}

/*
 * Settles an empty `rollup`, and joins the costs of each of its groups, keeping the list in order.
 * With `targets_only`, it drops the costs of others.
 */
int spread_files__roll_up(struct rollup *rollup, cost_list *files, bool targets_only);
/* NULL for a file that stands alone, or is NULL. */
const struct rollup_group *spread_files__group(const struct rollup *rollup,
                                               const struct file_record *file);
