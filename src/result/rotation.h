/*
 * Deals the batches of a flight recorder out to segments. The first segment stays, and takes what
 * has no time, and the notes. Each part_record begins a new segment and may remove the oldest. Such
 * a segment gets every definition that its records use. Private to src/result.
 */
#pragma once

#include "result/segment.h"

struct rotation;

/* `base` is the first segment; it and `dir_fd` must outlive the rotation. NULL without memory. */
struct rotation *rotation__new(int dir_fd, struct segment *base, u32 parts);
/* Accepts NULL. */
void rotation__free(struct rotation *rotation);

int rotation__put_batch(struct rotation *rotation, const struct batch *batch);
/* After the last batch. */
int rotation__finish(struct rotation *rotation);
/* Bytes in the segments that remain, the first left out. */
u64 rotation__size(const struct rotation *rotation);
/* Bytes that all but the first segment have taken, the removed ones too. */
u64 rotation__written(const struct rotation *rotation);
/* The ids that have awaited their definitions since before `before_ns`. */
size_t rotation__count_missing(const struct rotation *rotation, s64 before_ns);
/* The definitions that it remembers. NULL for NULL. */
struct definition_cache *rotation__cache(struct rotation *rotation);
