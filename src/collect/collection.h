/*
 * One collection, from start to end, on one thread at a time:
 *
 *     collection__open; collection__start;
 *     while (collection__step(collection, COLLECTION_TICK_NS)) { anything that takes a few ms }
 *     collection__finish; collection__await_command; collection__close;
 *
 * From collection__open on, SIGINT, SIGQUIT, SIGTERM and SIGHUP are blocked and end the
 * collection, so call it before starting any thread. A launched command is never signalled.
 */
#pragma once

#include "probe/collect_options.h"

#define COLLECTION_TICK_NS (10 * NS_PER_MS)

struct collection;
struct job_host;

/*
 * Creates the result and loads the collectors. What `options` points to must outlive it. `job` is
 * NULL, or stands for the command.
 */
int collection__open(const struct collect_options *options, struct job_host *job,
                     struct collection **collection);
/* Attaches or launches. Afterwards the result can be read as it grows. */
int collection__start(struct collection *collection);
/*
 * Waits up to `wait_ns`, or in a quiet `monitor` a quarter of a second, and then does one tick's
 * work. Returns false once recording is over.
 */
bool collection__step(struct collection *collection, s64 wait_ns);
/*
 * Between two steps: writes all that is in flight. Returns the end of a time range, from the start
 * of the result, whose last nanosecond that was.
 */
s64 collection__snapshot(struct collection *collection);
/* Makes what has been recorded readable. One thread may call this while another steps. */
int collection__publish(struct collection *collection);
/* Takes the collectors out of the kernel and makes the result whole. */
int collection__finish(struct collection *collection);
/*
 * Waits for a launched command that has outlived the recording, unless a signal tells platio to
 * go. Returns its status as a shell would, 128 + that signal, or 0 without a command.
 */
int collection__await_command(struct collection *collection);
/* Removes a result that never started. The signals stay blocked. Accepts NULL. */
void collection__close(struct collection *collection);

const char *collection__path(const struct collection *collection);
/* NULL while the run goes on. */
const char *collection__end_reason(const struct collection *collection);
/* Whether a launched command was running when last seen. */
bool collection__command_runs(const struct collection *collection);
/* After collection__start failed: 126 or 127 if the command could not be run, 128 + a signal, or 0.
 */
int collection__start_status(const struct collection *collection);
