/* The walk over the ids that records use. Private to src/result. */
#pragma once

#include "result/columns.h"

/* Anything but 0 ends the walk. */
typedef int (*id_visitor)(void *context, u64 id);

/*
 * Visits the ids in the rows from `first` to before `end`, other than those that the rows define.
 * It leaves out 0, and some repeats. Returns what ended the walk, or 0.
 */
int batch__each_use(const struct batch *batch, u32 first, u32 end, id_visitor visit, void *context);
