/* Places the stamps of another clock on a result's timeline. */
#pragma once

#include "base/vec.h"

struct session;

enum stamp_clock {
    STAMP_RAW,
    STAMP_MONOTONIC,
    STAMP_TSC,
    STAMP_UTC, /* written as a date; held as ns since 1970 */
};

struct clock_pair {
    u64 stamp;
    s64 time_ns;
};

struct clock_map {
    VEC(struct clock_pair) pairs; /* at least one; both members ascend */
    long double ns_per_tick;      /* beyond the first and the last pair */
};

/* For a session of one result. Call clock_map__free even if this fails. */
int clock_map__load(struct clock_map *map, struct session *session, enum stamp_clock clock);
void clock_map__free(struct clock_map *map);
/* Nanoseconds since collection began. Interpolates, which follows the drift between clocks. */
long double clock_map__place(const struct clock_map *map, u64 stamp);
