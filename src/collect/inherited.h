/*
 * What this process was given by its parent. platio changes some of it for itself, and hands the
 * original on to each program that it starts.
 */
#pragma once

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/vec.h"

struct inherited {
    bool taken;
    sigset_t mask;
    sigset_t stop_signals; /* those that end a collection */
    struct sigaction on_child;
    struct rlimit files, locked_memory;
    int nice;
    cpu_set_t cpus; /* empty if unknown */
    VEC(int) fds;
};

struct stop_signal {
    int number;         /* 0 for none */
    bool from_terminal; /* so a launched command got it too */
};

/*
 * Saves the state, then blocks the signals that would kill platio and raises its limit on
 * descriptors. Call it before opening anything or starting a thread.
 */
int inherited__take(struct inherited *inherited);
/* Puts everything back. Safe between fork and exec. */
void inherited__restore(const struct inherited *inherited);
void inherited__free(struct inherited *inherited);

/* Marks close-on-exec whatever was opened since. Safe between fork and exec. */
void inherited__hide_own_fds(const struct inherited *inherited);
/* Takes a pending stop signal, waiting up to `wait_ns` for one or for a child to end. */
struct stop_signal inherited__next_signal(const struct inherited *inherited, s64 wait_ns);
