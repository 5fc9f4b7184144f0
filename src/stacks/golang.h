/*
 * Reads the table that the Go runtime (1.18 or later) uses for its own tracebacks. It survives
 * stripping, and is all that a stripped Go program says of its frames, names and lines.
 */
#pragma once

#include "stacks/object.h"
#include "stacks/table.h"

/* Points into the Elf's own memory. */
struct golang {
    struct bytes names, units, files, values, functions;
    u64 count, text;
    u8 quantum, flags_at;
    u64 address;
    struct bytes function_data; /* holds the trees of inlined calls; may be empty */
};

struct golang_place {
    const char *function, *source; /* `source` may be NULL */
    u32 line;
    u64 start, end; /* of the function that holds the code */
    u64 call;       /* if `function` was inlined, an address of its call; else 0 */
};

/* False if the binary has no such table. */
bool golang__open(struct golang *go, Elf *elf);
/* Finds what golang__find needs for inlined calls. Without it, their code has no line. */
void golang__open_inlined(struct golang *go, Elf *elf);
/* Returns 0 or -ENOMEM. */
int golang__compile(const struct golang *go, struct rule_sink *sink);
bool golang__find(const struct golang *go, u64 address, struct golang_place *place);
