/*
 * The unwind tables of one collection. Those that fit lie in the kernel's maps, where both sides
 * read them; the others serve only to unwind copies.
 */
#pragma once

#include "stacks/binary.h"
#include "stacks/sites.h"
#include "stacks/unwinder_maps.h"

struct unwind_tables;

/* `arrays` may be NULL. */
int unwind_tables__open(const struct unwinder_arrays *arrays, struct unwind_tables **tables);
/* Accepts NULL. */
void unwind_tables__close(struct unwind_tables *tables);

/* The binary's place in the kernel's list of tables, whether its rows are there yet or not. */
u32 unwind_tables__kernel_number(struct unwind_tables *tables, struct binary *binary);
/* Loads the table before any stack needs it, if it is cheap. Returns false if there was no work. */
bool unwind_tables__prepare(struct unwind_tables *tables, struct binary *binary);
/* The number of the rule at an offset of a binary. Loads its table if need be. */
u32 unwind_tables__find(struct unwind_tables *tables, struct binary *binary, u64 offset);
const struct unwind_rule *unwind_tables__rule(const struct unwind_tables *tables, u32 number);
/* Tells the kernel how to step over generated code. The site's own key is ignored. */
void unwind_tables__add_site(struct unwind_tables *tables, u32 owner, u64 address, u32 after_call,
                             const struct unwind_site *site);
/* For a binary that is being closed. */
void unwind_tables__forget(struct unwind_tables *tables, struct binary *binary);
