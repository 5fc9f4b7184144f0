/*
 * Appends records to a result. Any thread may add records; a thread of the writer's own
 * compresses and writes them, so that a stalled disk does not hold up the collectors.
 */
#pragma once

#include "result/record.h"

struct held_ids;
struct slice_taker;
struct writer;

/*
 * Adds a segment to the result in `dir_fd`, which may be empty. The segment gets the owner of
 * the directory. A live segment can be read while it grows, and holds all but the last second
 * after a crash. A whole one appears only when writer__close succeeds.
 */
enum writer_mode {
    WRITER_LIVE,
    WRITER_WHOLE,
};
int writer__open(int dir_fd, enum writer_mode mode, struct writer **writer);

/*
 * Fixes time 0 of the result, on both clocks. Nothing reaches the disk before this call. To add
 * to an existing result, pass reader__start's values.
 */
int writer__begin(struct writer *writer, s64 start_ns, s64 start_wall_ns);

/* Copies the record. The first failure sticks, so callers may leave it to writer__status. */
int writer__add(struct writer *writer, const struct record_type *type, const void *record);
/* An id that no other definition of this result has, whether made here or in the kernel. */
u64 writer__new_id(struct writer *writer);

/* Makes a new live result a flight recorder, which keeps only its newest parts, at least 2. */
int writer__keep_parts(struct writer *writer, u32 parts);
/* Later records go to a new part. Those from before the first part are always kept. */
void writer__begin_part(struct writer *writer, s64 time_ns);
/* Before any other thread uses the writer: see result/spool.h. `taker` must outlive the writer. */
int writer__add_taker(struct writer *writer, struct slice_taker *taker);
/*
 * With parts or takers, it forgets the tasks, files, frames, stacks and origins that have long been
 * unused. Whoever caches ids of a type (NULL: of any) must drop them when this returns true.
 * `evictions` is the caller's own, and starts at 0.
 */
bool writer__has_forgotten(struct writer *writer, const struct record_type *type, u32 *evictions);
/*
 * Whoever cannot drop an id, as a record has yet to use it, names it here after each forgetting. It
 * then outlasts the next one, with the definitions that it uses. Leaves `held` empty.
 */
void writer__hold(struct writer *writer, struct held_ids *held);
/* Says that this has been done. Until then it forgets no more, unless its memory runs short. */
void writer__may_forget(struct writer *writer);

/* 0, or the first failure (such as -ENOSPC), with its message set for the calling thread. */
int writer__status(struct writer *writer);
/* Bytes written so far, less the parts that were removed. */
u64 writer__size(struct writer *writer);
/* Bytes that a flight recorder has written to its parts, the removed ones too. */
u64 writer__part_bytes(struct writer *writer);
/* Waits until the records added so far are written. */
int writer__flush(struct writer *writer);

/*
 * Has the writer's thread call `function` once the records added so far are written, and before any
 * later one is. Does not wait. Returns the number of the call.
 */
u64 writer__call(struct writer *writer, void (*function)(void *context), void *context);
/* Waits until that call is over, or fails because it will never be made. */
int writer__await_call(struct writer *writer, u64 call);
/* For such a function: the ids in a flight recorder, used before `before_ns`, that are undefined.
 */
size_t writer__count_undefined(const struct writer *writer, s64 before_ns);

/* What a failure has cost so far. */
struct writer_loss {
    s64 whole_until_ns; /* all that was added before this was written; 0 if nothing was */
    u64 records;
};
struct writer_loss writer__loss(struct writer *writer);

/*
 * Writes the rest, frees the writer and returns the first error, `err` included. After an error
 * a whole segment is discarded, as is any segment that never began. Accepts NULL.
 */
int writer__close(struct writer *writer, int err);

/* Ids are dealt out in lanes, so that no two sources of them share a counter. */
#define ID_LANES 128
#define WRITER_ID_LANE (ID_LANES - 1)
