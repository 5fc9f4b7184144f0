/*
 * Writes stacks with their functions, lines and source text. Reading debug information can take
 * seconds, so it has a thread of its own, for which stacks queue up.
 */
#pragma once

#include "result/records/definitions.h"
#include "stacks/raw_frame.h"
#include "stacks/stacks.h"

struct symbolizer;

int symbolizer__open(struct writer *writer, const struct stacks_options *options,
                     struct symbolizer **symbolizer);
/* Before the first stack is added. */
void symbolizer__prepare(struct symbolizer *symbolizer);
int symbolizer__watch(struct symbolizer *symbolizer, const struct stacks_watcher *watcher);
/* Queues a stack. If too many are waiting it is written at once, without frames, as shed. */
void symbolizer__add(struct symbolizer *symbolizer, u64 id, const struct raw_frame *frames,
                     size_t count, enum stack_end end);
/* Writes what is queued, and stops the thread. */
void symbolizer__finish(struct symbolizer *symbolizer);
/* Accepts NULL. */
void symbolizer__close(struct symbolizer *symbolizer);
