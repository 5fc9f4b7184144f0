/*
 * Finds the natural loops of a function: the code from which a jump leads back to a block that
 * dominates it. Layout plays no part, so a jump back from rarely used code is not taken for a loop.
 */
#pragma once

#include "sampling/record/disassembler.h"

#define NO_LOOP (-1)

struct natural_loop {
    u32 entry; /* the place of its first instruction in the list */
    int parent;
};

struct loop_forest {
    VEC(struct natural_loop) loops; /* each comes before the one that holds it */
    VEC(int) innermost;             /* for each instruction */
};

/* Overwrites a forest that is zeroed or was filled before. */
int loop_forest__find(struct loop_forest *forest, const instruction_list *code);
void loop_forest__free(struct loop_forest *forest);

static inline bool loop_forest__holds(const struct loop_forest *forest, int loop,
                                      size_t instruction)
{
    int at = forest->innermost.items[instruction];

    while (at != NO_LOOP && at < loop)
        at = forest->loops.items[at].parent;
    return at == loop;
}
