/* Finds the runtimes that processes have loaded, and calls them. */
#pragma once

#include "base/pool.h"
#include "stacks/runtime.h"

#define MAX_RUNTIMES 4

struct writer;

/* Set `writer` and `maps`, and leave the rest zero. */
struct runtimes {
    struct writer *writer;
    struct unwinder_maps *maps;
    void *shared[MAX_RUNTIMES];
    struct pool noted;
};

/* Those of one address space, each at its place in RUNTIMES. */
struct loaded_runtimes {
    struct runtime_instance *instances[MAX_RUNTIMES];
    bool examined; /* no code has been mapped since */
};

/* After the address spaces are gone. */
void runtimes__free(struct runtimes *runtimes);
/* Opens the runtimes among the code that a process had mapped at that time. */
void runtimes__find(struct runtimes *runtimes, struct binaries *binaries,
                    const struct followed_process *process, s64 time_ns);

/* Whether the names of the process's binaries suggest that it has a runtime. */
bool runtimes__likely(const struct followed_process *process);
void runtimes__take_event(struct runtimes *runtimes, const struct stack_event *event,
                          const u64 *payload, size_t words);
/* Tells the kernel how to take the process's interpreted frames, or that it has none. */
void runtimes__describe(struct runtimes *runtimes, const struct followed_process *process);

/* These call each runtime of the process: see struct runtime. */
void runtimes__publish(const struct followed_process *process);
bool runtimes__step(struct walk *walk, int *end);
void runtimes__edit(struct walk *walk);

void loaded_runtimes__inherit(struct loaded_runtimes *child, const struct loaded_runtimes *parent);
void loaded_runtimes__release(struct loaded_runtimes *loaded);
