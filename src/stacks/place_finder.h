/*
 * Finds places in binaries, and spares large debug information: libc's takes 75 ms to read and
 * 25 MB to hold. What was found in it is kept between runs, it is read at idle priority, and it is
 * let go when nothing has needed it for a while. For the thread that names frames.
 */
#pragma once

#include "stacks/module.h"

struct place_finder;

/* NULL when out of memory. */
struct place_finder *place_finder__new(void);
/* Accepts NULL. */
void place_finder__free(struct place_finder *finder);

/* As module__find, but the module may stay unread. Texts last until the next call of any kind. */
void place_finder__find(struct place_finder *finder, struct binary *binary, u64 offset,
                        struct code_place *place);
/* Just as module__find. */
bool place_finder__find_in_module(struct place_finder *finder, struct binary *binary, u64 offset,
                                  struct code_place *place);
/* Whether it holds a module, and so wants to be tidied now and then. */
bool place_finder__holds_any(const struct place_finder *finder);
/* Saves and lets go of the modules that have gone unused, or of `all`. */
void place_finder__tidy(struct place_finder *finder, bool all);
