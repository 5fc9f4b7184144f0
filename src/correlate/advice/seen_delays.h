/*
 * The delays of a host that `monitor` recorded. It has no waits, so two things stand in for them:
 * threads that were seen blocked, and requests that a thread asked for and that took unusually
 * long.
 */
#pragma once

#include "correlate/advice/delays.h"

typedef int (*delay_visitor)(void *context, const struct task_record *task, struct delay delay);

/* No two of one thread overlap. Their threads are added to the account. */
int seen_delays__find(struct rule_context *ctx, delay_visitor visit, void *context);
