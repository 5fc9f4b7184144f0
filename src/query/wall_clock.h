/* What each host's wall clock showed at a session's times. */
#pragma once

#include <stdint.h>

#include "base/vec.h"
#include "query/session.h"
#include "query/wall_time.h"

/* From this time on, the wall clock is this far ahead. It changes when somebody sets the clock. */
struct clock_step {
    s64 from_ns, ahead_ns;
};

typedef VEC(struct clock_step) clock_steps;

struct wall_clock {
    VEC(clock_steps) hosts; /* one that was imported without a clock has no steps */
    s64 begin_ns, end_ns;   /* of the session */
};

/* Free it after a failure too. */
int wall_clock__load(struct wall_clock *clock, struct session *session);
void wall_clock__free(struct wall_clock *clock);

/* In ns since 1970. False if the host has no clock. */
bool wall_clock__read(const struct wall_clock *clock, u32 host, s64 time_ns, s64 *wall_ns);
/* The same for the first host that has a clock, which stands for the session. */
bool wall_clock__read_first(const struct wall_clock *clock, s64 time_ns, s64 *wall_ns);

enum time_bound {
    BOUND_FROM,
    BOUND_TO,
};

/*
 * The session's time for a bound that was typed as a clock time. `after_ns` is the start that an
 * end follows, or INT64_MIN. Fails if that leaves nothing of the recording, or could mean two
 * moments in it.
 */
int wall_clock__place(const struct wall_clock *clock, const struct typed_time *typed,
                      enum time_bound bound, s64 after_ns, s64 *time_ns);
