/*
 * A result as it stood at one moment, to be copied while its writer goes on. It holds the segments
 * open, so the parts that a flight recorder removes meanwhile are still there.
 */
#pragma once

#include "base/types.h"

struct snapshot;
struct writer;

/* Of all that has been added so far. Does not wait for the disk. `dir_fd` is the writer's. */
int snapshot__take(struct writer *writer, int dir_fd, struct snapshot **snapshot);
/* Of a result that nobody writes to. */
int snapshot__of_finished(int dir_fd, struct snapshot **snapshot);

/*
 * A stack is defined only once it has its symbols, so this waits for the definitions that the
 * snapshot uses, and takes them in. Returns how many are still missing at `until_ns`, or -errno.
 * The snapshot needs its writer until this returns.
 */
long snapshot__complete(struct snapshot *snapshot, s64 until_ns);
/* Leaves out the parts of a flight recorder that ended by then. */
void snapshot__drop_before(struct snapshot *snapshot, s64 time_ns);
/* The most that a copy takes. */
u64 snapshot__bytes(const struct snapshot *snapshot);
/* Writes its segments to disk in an empty directory, and tells their time 0. */
int snapshot__copy(const struct snapshot *snapshot, int dir_fd, s64 *start_ns, s64 *start_wall_ns);
/* Accepts NULL. */
void snapshot__free(struct snapshot *snapshot);
