/* The collectors of one collection, with the probe and the stacks that they share. */
#pragma once

#include "probe/collector.h"

struct running_collector {
    const struct collector *collector;
    void *self;
};

/* Set env's options, writer and user, and zero the rest. */
struct collectors {
    struct collector_env env;
    VEC(struct running_collector) running;
    u32 era;           /* see writer__has_forgotten */
    s64 may_forget_ns; /* when the writer is next to be told so, or 0 */
};

/* Opens those of `table` that are wanted. One that is not essential may be dropped, with a note. */
int collectors__open(struct collectors *set, const struct collector *const *table);
int collectors__start(struct collectors *set);
void collectors__set_recording(struct collectors *set, bool on);
/* From here on, only collectors that are settling record anything. */
void collectors__end_run(struct collectors *set);
void collectors__tick(struct collectors *set, s64 now_ns);
/* The earliest time at which one needs a tick, or else `latest_ns`. */
s64 collectors__next_tick(const struct collectors *set, s64 latest_ns);
void collectors__look(struct collectors *set, s64 now_ns, bool all);
bool collectors__settling(struct collectors *set, s64 waited_ns);
void collectors__write_tallies(struct collectors *set);
/* Once recording is off: has each collector write its last records. */
void collectors__stop(struct collectors *set);
/* Takes everything out of the kernel. Can be called at any stage, and again. */
void collectors__close(struct collectors *set);
