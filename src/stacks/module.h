/* What a binary says of its code: symbols, debug information, Go's table or a perf map. */
#pragma once

#include "stacks/binary.h"

#define MAX_INLINED 48

struct code_frame {
    const char *function; /* "" if it is unknown */
    const char *source;   /* NULL if it is unknown */
    u32 line;
};

/* Function names last until the next search in the same binary; sources as long as the binary. */
struct code_place {
    u64 address;                           /* as linked */
    u64 start, end;                        /* of the function; equal if they are unknown */
    size_t count;                          /* at least 1 */
    struct code_frame frames[MAX_INLINED]; /* innermost first */
};

/* Always fills `place`. Returns false if the binary's file cannot be read. */
bool module__find(struct binary *binary, u64 offset, struct code_place *place);

/* These two are for a binary in which module__find has succeeded. */
void module__find_address(struct binary *binary, u64 address, struct code_place *place);
/* The machine code between two addresses, which the caller frees; or NULL. */
u8 *module__read_code(const struct binary *binary, u64 start, u64 end);

/* Accepts NULL. */
void module__close(struct module *module);
