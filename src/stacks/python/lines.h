/* Decodes the line tables of code objects, which are untrusted. */
#pragma once

#include "stacks/bytes.h"

struct python_lines {
    struct bytes table;
    bool is_whole; /* else the table's end is missing */
    s32 first_line;
};

/* The line of the instruction at a byte offset, in Python 3.`minor`; 0 if it has none. */
u32 python_lines__find(const struct python_lines *lines, unsigned minor, s32 offset);
