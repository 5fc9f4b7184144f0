/* The names of the kernel's functions, read from /proc/kallsyms when they are first needed. */
#pragma once

#include <stdio.h>

#include "stacks/bpf_names.h"

/* There are over a hundred thousand, so this is half the size of a struct interval. */
struct kernel_function {
    u64 start;
    u32 bytes : 18;
    u32 module : 14; /* counts up, and wraps */
    u32 name;        /* an offset in `names` */
};

typedef VEC(struct kernel_function) kernel_functions;

/* A zeroed one is ready for use. */
struct kallsyms {
    kernel_functions symbols;  /* of the kernel and its modules */
    kernel_functions programs; /* BPF programs, and whatever is listed after them */
    struct bpf_names bpf;      /* spares reading those, where the kernel allows it */
    VEC(char) names;
    FILE *rest;               /* where the programs are yet to be read, or NULL */
    u64 text_start, text_end; /* of the kernel itself */
    s64 read_ns, checked_ns;
    u64 modules;    /* a hash of those that were loaded when it was read */
    u32 vain_reads; /* since one last named an address */
};

struct kernel_symbol {
    const char *name; /* "" if there is none; it lasts until the next search */
    u64 start;
};

/* Ahead of need. */
void kallsyms__read(struct kallsyms *kernel);
struct kernel_symbol kallsyms__find(struct kallsyms *kernel, u64 address);
void kallsyms__free(struct kallsyms *kernel);
