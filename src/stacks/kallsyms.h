/* The names of the kernel's functions, read from /proc/kallsyms when they are first needed. */
#pragma once

#include "stacks/intervals.h"

/* A zeroed one is ready for use. */
struct kallsyms {
    struct intervals symbols; /* values are offsets in `names` */
    VEC(char) names;
    s64 read_ns;
};

struct kernel_symbol {
    const char *name; /* "" if there is none; it lasts until the next search */
    u64 start;
};

/* Ahead of need. */
void kallsyms__read(struct kallsyms *kernel);
struct kernel_symbol kallsyms__find(struct kallsyms *kernel, u64 address);
void kallsyms__free(struct kallsyms *kernel);
