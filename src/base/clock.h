#pragma once

#include <time.h>

#include "base/types.h"

static inline s64 clock__read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* The clock of every record: CLOCK_MONOTONIC, which is also bpf_ktime_get_ns. */
static inline s64 clock__now(void)
{
    return clock__read(CLOCK_MONOTONIC);
}

/* A signal may end the sleep early. */
static inline void clock__sleep(s64 ns)
{
    nanosleep(&(struct timespec){ns / NS_PER_S, ns % NS_PER_S}, NULL);
}
