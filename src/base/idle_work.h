/*
 * Runs work that can wait on CPUs that nobody else wants. The caller waits, and takes it off idle
 * priority after a short while: a busy host would starve it, perhaps with a lock in hand.
 */
#pragma once

#include "base/types.h"

/* A zeroed one is ready. */
struct idle_work {
    s64 busy_until_ns; /* the host was found busy, so work is done at once */
};

/* Returns when it is done. Without the right to raise a priority again, none is lowered. */
void idle_work__run(struct idle_work *idle, void *(*work)(void *), void *context);
