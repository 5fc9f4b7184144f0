/*
 * Writes stacks with their functions, lines and source text. Reading debug information can take
 * seconds, so it has a thread of its own, for which stacks queue up.
 */
#pragma once

#include "stacks/stacks.h"
#include "stacks/walk.h"

struct namer;

int namer__open(struct writer *writer, const struct stacks_options *options, struct namer **namer);
/* Before the first stack is added. */
void namer__prepare(struct namer *namer);
void namer__watch(struct namer *namer, stacks_function_watcher watcher, void *context);
/* Queues a stack. If too many are waiting it is written at once, without frames, as shed. */
void namer__add(struct namer *namer, u64 id, const struct place *places, size_t count,
                enum stack_end end);
/* Writes what is queued, and stops the thread. */
void namer__finish(struct namer *namer);
/* Accepts NULL. */
void namer__close(struct namer *namer);
