/* The loops of a session, and which of them holds a frame. */
#pragma once

#include "base/pool.h"
#include "query/session.h"
#include "result/records/samples.h"

struct loop {
    struct loop_record record;
    const struct loop *parent;
    u32 depth; /* 1 for an outermost one */
    struct loop *next_in_function;
};

struct loops {
    struct idmap by_id, by_function; /* to struct loop *; the second to the first of a list */
    struct pool bytes;
};

/* Free it after a failure too. */
int loops__read(struct loops *loops, struct session *session);
void loops__free(struct loops *loops);
/* The innermost loop around a frame that is not inlined, or NULL. */
const struct loop *loops__find(const struct loops *loops, u32 host,
                               const struct frame_record *frame);
