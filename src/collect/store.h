/* The result that a collection writes, with room set aside to say so if its disk fills up. */
#pragma once

#include "base/user.h"
#include "probe/collect_options.h"
#include "result/directory.h"

/* --keep-last keeps this many whole parts, and the one that is being written. */
#define WHOLE_PARTS 8

struct store {
    const struct collect_options *options;
    struct result_dir dir;
    struct writer *writer; /* NULL once finished */
    int reserve_fd, claim_fd;
    bool begun;
    s64 start_ns, start_wall_ns, run_ns;
    s64 last_tick_ns, part_ns; /* how much the newest part has recorded */
    u64 older_bytes;           /* what the parts before it took */
    u32 parts;                 /* how many those were */
};

/* Which parts may go. */
enum store_hold {
    STORE_ROTATES,
    STORE_POSTPONES, /* only for --keep-size, but they grow older */
    STORE_HOLDS,     /* none, and nothing grows older */
};

/* What stands for {at} in the result's name. */
const char *store__tag(const struct collect_options *options);

/* Creates the directory and records the facts. Needs store__close even if it fails. */
int store__open(struct store *store, const struct collect_options *options, struct user owner);
/* Now is time 0. */
void store__start_clock(struct store *store);
/* Until this is called, nothing is written, and store__close leaves no trace. */
int store__begin(struct store *store);
/* Serves --keep-last and --keep-size. */
void store__tick(struct store *store, s64 now_ns, enum store_hold hold);
void store__end_run(struct store *store, s64 now_ns);
/* Marks the end and writes the rest. After a failure, tries to record that instead. */
int store__finish(struct store *store, s64 end_ns, const char *reason);
/* For a process that is about to exit, while other threads may still be recording. */
void store__abandon(struct store *store, const char *reason);
void store__close(struct store *store);
