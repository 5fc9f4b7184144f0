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

/* The last look comes a little before the last record. */
#define LAST_SIGHTS_NS (2 * NS_PER_S)

/*
 * Whether this is a sight of a request that may have no record: one in flight at the end of a
 * result that is live, was killed, or was saved from a live one.
 */
bool seen_delays__is_open_request(const struct rule_context *ctx, const struct stuck_record *stuck,
                                  u32 host);
