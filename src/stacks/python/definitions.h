/* Keeps the code objects and the stacks of Python frames that the kernel has sent. */
#pragma once

#include "stacks/python/lines.h"
#include "stacks/raw_frame.h"
#include "stacks/shared.h"

struct python_code {
    char *function, *source; /* NULL until they have come */
    VEC(u8) table;
    bool has_table, has_whole_table;
    s32 first_line, first_traceable;
};

struct python_stack {
    struct python_frame *frames;
    size_t count;
    enum stack_end end;
};

/*
 * A program can make code for ever. So when enough has come, a new era begins, in which the kernel
 * sends everything anew, and what belongs to the era before the last is dropped.
 */
struct python_definitions {
    struct python_era {
        struct idmap codes, stacks; /* by key */
        size_t bytes;
    } present, last;
    u64 *era; /* where the kernel reads its number */
};

void python_definitions__init(struct python_definitions *definitions, u64 *era);
void python_definitions__free(struct python_definitions *definitions);
/* Ignores the events of others. */
void python_definitions__add(struct python_definitions *definitions,
                             const struct stack_event *event, struct bytes payload);
/* These two return NULL if the key is unknown. What they return lasts until the next is added. */
const struct python_code *python_definitions__code(const struct python_definitions *definitions,
                                                   u64 key);
const struct python_stack *python_definitions__stack(const struct python_definitions *definitions,
                                                     u64 key);
/* 0 if it is unknown. */
u32 python_code__line(const struct python_code *code, unsigned minor, s32 offset);
