/*
 * Keeps up with the targets on a thread that must never fall far behind: it follows mappings,
 * loads tables, unwinds copies, and passes each stack on to be named.
 */
#pragma once

#include "stacks/symbolizer.h"
#include "stacks/walk.h"

struct held_ids;
struct probe;
struct tracker;

int tracker__open(struct writer *writer, struct probe *probe, bool hooks_see_mmap,
                  struct symbolizer *symbolizer, struct tracker **tracker);
/* Passes on the stacks that are still in the ring, and stops the thread. */
void tracker__finish(struct tracker *tracker);
/* Accepts NULL. The symbolizer must have finished, since its stacks refer to the tracker's
 * binaries. */
void tracker__close(struct tracker *tracker);

/* Any thread may call the rest. `pid` is -1 for every process. */
int tracker__follow(struct tracker *tracker, pid_t pid);
/* These return the id of the stack. */
u64 tracker__add_copy(struct tracker *tracker, u32 pid, s64 time_ns,
                      const struct unwind_registers *registers, const struct stack_piece *stack);
u64 tracker__add_kernel(struct tracker *tracker, const u64 *addresses, size_t count);
u64 tracker__add_32_bit(struct tracker *tracker);
void tracker__hold(const struct tracker *tracker, struct held_ids *held);
