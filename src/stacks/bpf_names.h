/*
 * The names of the functions of BPF programs, as /proc/kallsyms has them. The kernel takes the
 * square of their number to list them there, and each collection has a thousand.
 */
#pragma once

#include "base/idmap.h"
#include "stacks/intervals.h"

/* A zeroed one is ready for use. */
struct bpf_names {
    struct intervals functions; /* values are a program's id and an index */
    struct idmap names;         /* from a function's start to its char * */
    s64 listed_ns;
    struct btf *btf; /* the last that was used */
    u32 btf_id;
};

/* NULL if no program holds the address, or the kernel will not tell. Lasts until the next call. */
const char *bpf_names__find(struct bpf_names *self, u64 address, bool may_be_new, u64 *start);
void bpf_names__free(struct bpf_names *self);
