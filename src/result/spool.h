/*
 * A copy of a live result, cut into slices of time. Each slice is a whole result in one file that
 * has no name: the records that were written in its time, every definition that they use, and the
 * facts. The writer's thread makes them, and never waits for whoever takes them.
 */
#pragma once

#include "base/types.h"

struct slice {
    int fd;             /* for reader__open_file; the taker closes it. -1 if it could not be made */
    s64 from_ns, to_ns; /* as clock__now() */
    bool paused;        /* at its end */
    bool last;
    char failure[160]; /* why it lacks records, or "" */
};

/* Its functions are called on the writer's thread, or by writer__close. They must not block. */
struct slice_taker {
    s64 first_ns, period_ns; /* the length of the first slice, and of the others */
    s64 patience_ns;         /* how long a slice waits for definitions that are still to come */
    /* How many it has not finished with. While it has any, the next slice grows longer. */
    u32 (*backlog)(struct slice_taker *taker);
    void (*take)(struct slice_taker *taker, const struct slice *slice);
    bool marks_cuts; /* the result itself tells where its slices end; for one taker at most */
};

/* A taker gets one slice early if it is large, and the last two at once. */
#define MOST_SLICES_IN_HAND 4

/* The rest is private to src/result. */

struct batch;
struct definition_cache;
struct spool;

/* `dir_fd` must outlive it. NULL without memory. */
struct spool *spool__new(int dir_fd);
/* Accepts NULL, as do all but the next. */
void spool__free(struct spool *spool);
int spool__add_taker(struct spool *spool, struct slice_taker *taker);
/* `cache` is one that somebody else fills with each batch after spool__put_batch, or NULL. */
void spool__begin(struct spool *spool, struct definition_cache *cache, s64 start_ns,
                  s64 start_wall_ns);
/* May set batch->encoded, which lasts until the next call. A failure goes into the slice. */
void spool__put_batch(struct spool *spool, struct batch *batch);
/*
 * Ends the slices that are due. All that was added before `whole_until_ns` has been put. Returns
 * the time for a `cut` record, which must be the result's next; or 0.
 */
s64 spool__tick(struct spool *spool, s64 whole_until_ns);
/* After the last batch. */
void spool__finish(struct spool *spool);
/* Its own, if it was given none. */
struct definition_cache *spool__cache(struct spool *spool);
