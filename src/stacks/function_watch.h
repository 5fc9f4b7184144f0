/* Brings the functions that stacks end in to their watcher, each once. For the thread of frames. */
#pragma once

#include "stacks/place_finder.h"
#include "stacks/sources.h"
#include "stacks/stacks.h"

struct function_watch;

struct function_watch_parts {
    struct stacks_watcher watcher;
    struct writer *writer;
    struct place_finder *places;
    struct sources *sources; /* or NULL */
    /* Called after a function that had to wait, as after a batch of stacks. */
    void (*end_batch)(void *context, struct binary *binary);
    void *context;
};

/* NULL when out of memory. */
struct function_watch *function_watch__new(const struct function_watch_parts *parts);
/* `place` is what was found at `offset`. */
void function_watch__add(struct function_watch *watch, struct binary *binary, u64 offset,
                         const struct code_place *place);

/* These three accept NULL. */
bool function_watch__is_behind(const struct function_watch *watch);
/* Brings as many of the waiting functions as the watcher's share of time allows, or `all`. */
void function_watch__catch_up(struct function_watch *watch, bool all);
void function_watch__free(struct function_watch *watch);
