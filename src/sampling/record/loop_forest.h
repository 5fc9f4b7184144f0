/*
 * Finds the natural loops of a function: the code from which a jump leads back to a block that
 * dominates it. Layout plays no part, so a jump back from rarely used code is not taken for a loop.
 */
#pragma once

#include "sampling/record/disassembler.h"

#define NO_LOOP (-1)

struct nest_loop {
    u32 entry; /* the place of its first instruction in the list */
    int parent;
};

struct nest {
    VEC(struct nest_loop) loops; /* each comes before the one that holds it */
    VEC(int) innermost;          /* for each instruction */
};

/* Overwrites a nest that is zeroed or was filled before. */
int nest__find(struct nest *nest, const instruction_list *code);
void nest__free(struct nest *nest);

static inline bool nest__holds(const struct nest *nest, int loop, size_t instruction)
{
    int at = nest->innermost.items[instruction];

    while (at != NO_LOOP && at < loop)
        at = nest->loops.items[at].parent;
    return at == loop;
}
