/* Which times of a session with one host fall on which date, in UTC. */
#pragma once

#include "query/wall_clock.h"

#define NS_PER_DAY (86400 * NS_PER_S)

/* The first reaches back to INT64_MIN and the last on to INT64_MAX, so no row is without one. */
struct dated_span {
    s64 from_ns, to_ns;
    s64 day; /* since 1970; a clock that is set back can give a day several spans */
};

struct dates {
    struct wall_clock clock;
    VEC(struct dated_span) spans; /* in order of time */
};

/* Fails for a result without a wall clock. Free it after a failure too. */
int dates__load(struct dates *dates, struct session *session);
void dates__free(struct dates *dates);

s64 dates__day(const struct dates *dates, s64 time_ns);
/* In microseconds since 1970. */
s64 dates__timestamp(const struct dates *dates, s64 time_ns);
