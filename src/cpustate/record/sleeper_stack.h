/*
 * Unwinds the user stack of a sleeping thread, on a thread of its own: both its memory and its
 * binaries may lie on the disk that hangs. The answer holds only if it slept all the while.
 */
#pragma once

#include "base/background.h"
#include "cpustate/record/sleeper.h"

struct stacks;

/* NULL ends it, and waits for any unwinding that has begun. */
void sleeper_stack__use(struct stacks *stacks);
/* NULL if it cannot start. */
struct background *sleeper_stack__start(const struct sleeper_event *sleeper);
/* Whether it is done. The id is then that of a stack_record, or 0. */
bool sleeper_stack__result(struct background *job, u64 *id);
