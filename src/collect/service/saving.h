/*
 * --save-on-slow: decides when an incident is over, and when it is saved. For the main thread,
 * which only saving__open and saving__finish hold up. All but the first accept NULL.
 */
#pragma once

#include "collect/service/saver.h"

struct saving;

/* Before the store is opened. Leaves NULL if the options ask for none. */
int saving__open(const struct collect_options *options, const struct inherited *inherited,
                 struct store *store, struct saving **saving);
/*
 * After a tick; `looked_ns` is the time of the last look for what is stuck. Returns true if it is
 * time to write the pending tallies and call saving__save.
 */
bool saving__tick(struct saving *saving, struct trigger *trigger, s64 now_ns, s64 looked_ns);
void saving__save(struct saving *saving, s64 end_ns);
/* Whether an incident awaits its save, so that its lead-up must be kept. */
bool saving__is_pending(const struct saving *saving);

/* Once the last records are in the store: saves what is pending, unless --save-every forbids it. */
void saving__finish(struct saving *saving, struct trigger *trigger, s64 end_ns);
/* Before the store is closed. */
void saving__close(struct saving *saving);
