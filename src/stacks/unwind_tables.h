/*
 * The unwind tables of one collection. Those that fit lie in the kernel's maps, where both sides
 * read them; the others serve only to unwind copies.
 */
#pragma once

#include "stacks/binary.h"
#include "stacks/unwinder_maps.h"

struct rulebook;

/* `maps` may be NULL. */
int rulebook__open(const struct feed_maps *maps, struct rulebook **rulebook);
/* Accepts NULL. */
void rulebook__close(struct rulebook *rulebook);

/* The binary's place in the kernel's list of tables, whether its rows are there yet or not. */
u32 rulebook__kernel_number(struct rulebook *rulebook, struct binary *binary);
/* Loads the table before any stack needs it, if it is cheap. Returns false if there was no work. */
bool rulebook__prepare(struct rulebook *rulebook, struct binary *binary);
/* The number of the rule at an offset of a binary. Loads its table if need be. */
u32 rulebook__find(struct rulebook *rulebook, struct binary *binary, u64 offset);
const struct unwind_rule *rulebook__rule(const struct rulebook *rulebook, u32 number);
/* For a binary that is being closed. */
void rulebook__forget(struct rulebook *rulebook, struct binary *binary);
