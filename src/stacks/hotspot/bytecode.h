/* The calls and loops of a method's bytecode, which the JVM has rewritten in place. */
#pragma once

#include <stdint.h>

#include "stacks/bytes.h"

enum call_kind {
    CALL_NONE,
    CALL_FIXED, /* static, or of a constructor, a private method or a superclass's */
    CALL_VIRTUAL,
    CALL_INTERFACE,
    CALL_DYNAMIC,
};

struct bytecode {
    u32 bci;
    enum call_kind call;
    u16 entry; /* of a call, in the constant pool's cache */
    s32 jump;  /* from `bci`, or 1 */
};

struct bci_range {
    u32 first, last;
};

#define WHOLE_METHOD ((struct bci_range){0, UINT16_MAX})

/* Reads the one at `*bci`, and moves that on. Returns false at the end, or at one that is unknown.
 */
bool bytecode__next(struct bytes code, u32 *bci, struct bytecode *bytecode);
/* Widens `range` to the innermost or the outermost loop that holds it, or returns false. */
bool bytecode__loop_around(struct bytes code, bool innermost, struct bci_range *range);
