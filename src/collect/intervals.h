/* Gives each sink of query/interval.h its intervals, on a thread of its own. */
#pragma once

#include "base/user.h"
#include "probe/collect_options.h"

struct intervals;
struct writer;

/* Before writer__begin. Leaves NULL if the options ask for none. Close it after a failure too. */
int intervals__open(const struct collect_options *options, struct user owner, struct writer *writer,
                    struct intervals **intervals);
/*
 * Once the writer is closed: waits for the last intervals. Fails if one of those was not written.
 * Both accept NULL.
 */
int intervals__finish(struct intervals *intervals);
void intervals__close(struct intervals *intervals);
