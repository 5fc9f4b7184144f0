/* Turns raw frames into frame_records, each written once, and stacks of them. */
#pragma once

#include "result/records/definitions.h"
#include "stacks/raw_frame.h"
#include "stacks/stacks.h"

struct frames;

int frames__open(struct writer *writer, const struct stacks_options *options,
                 struct frames **frames);
/* Accepts NULL. */
void frames__close(struct frames *frames);
/* Reads the kernel's symbols, which takes a tenth of a second. */
void frames__prepare(struct frames *frames);
int frames__watch(struct frames *frames, const struct stacks_watcher *watcher);
void frames__write_stack(struct frames *frames, u64 id, const struct raw_frame *raw, size_t count,
                         enum stack_end end);
/* For each binary of the stacks just written: notes what it lacks, and closes its files. */
void frames__end_batch(struct frames *frames, struct binary *binary);
/* Whether stacks wait for a perf map's names, functions for the watcher, or a module to be let go.
 */
bool frames__await_names(const struct frames *frames);
/* Writes again those that have gained names. The last call gives up the others. */
void frames__retry_names(struct frames *frames, bool last);
