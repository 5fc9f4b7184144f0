/* Sums by stack, where `monitor` took stacks for only a sample of the quick I/O. */
#pragma once

#include "diskio/report/totals.h"

/*
 * Shares what was not sampled among the stacks that chance chose beside it, in ungrouped costs. It
 * stays within its process, cause, operation and disk, and within all `keys` but those of a stack,
 * so sums by those do not change. What has no such stack beside it stays as it is.
 */
int estimates__spread(cost_list *costs, u32 keys);
