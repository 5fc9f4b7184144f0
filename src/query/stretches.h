/*
 * Splits a result where its `part` and `cut` records stand. Every copy of a recording, such as a
 * saved incident or an interval of monitor, begins at one of those. So all copies agree on the
 * stretches that they share, except that a copy may end within its last one.
 */
#pragma once

#include "base/vec.h"
#include "query/session.h"

struct stretch {
    s64 from_ns, to_ns; /* since its own host's collection began; the last one's `to_ns` is 0 */
    size_t first_chunk, end_chunk;
    u64 requests, records; /* that have a time */
    bool last;
};

typedef VEC(struct stretch) stretch_list;

/* Free the list after a failure too. */
int stretches__list(const struct session *session, u32 host, stretch_list *list);
/*
 * A session of one host, with the stretch's records and all that have no time. Close it before
 * `session`, and do not refresh either.
 */
int stretch__open(const struct stretch *stretch, const struct session *session, u32 host,
                  struct session **narrowed);
