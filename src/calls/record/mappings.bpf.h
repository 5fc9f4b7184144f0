/*
 * The mapping that holds an address. No program with bpf_find_vma loads on Linux 5.10, so the tree
 * is searched here. It may change meanwhile: each read is a guarded one, and the answer is checked.
 */
#pragma once

#include "calls/record/files.bpf.h"

#define MAX_TREE_DEPTH 40
#define FOUND 1ULL /* in the address of a mapping, to tell it from a node's */

/* The address of a maple tree's node holds its type, in the bits below its alignment. */
#define MAPLE_NODE_MASK 255ULL
#define MAPLE_TYPE(entry) ((entry) >> 3 & 15)
#define MAPLE_LEAF 1
#define MAPLE_WITH_GAPS 3
#define MAPLE_MOST_PIVOTS 15

struct rb_node___calls {
    struct rb_node___calls *rb_right, *rb_left;
} CORE;

struct vm_area_struct___calls {
    unsigned long vm_start, vm_end, vm_pgoff;
    void *vm_mm;
    struct file *vm_file;
    struct rb_node___calls vm_rb;
} CORE;

struct rb_root___calls {
    void *rb_node;
} CORE;

struct maple_tree___calls {
    void *ma_root;
} CORE;

/* A red-black tree until Linux 6.0, and a maple tree since. */
struct mm_struct___calls {
    struct rb_root___calls mm_rb;
    struct maple_tree___calls mm_mt;
} CORE;

struct maple_range_64___calls {
    unsigned long pivot[1];
    void *slot[1];
} CORE;

struct maple_arange_64___calls {
    void *slot[1];
} CORE;

#define AREA_FIELD(area, field) guarded_word((area) + KOFFSET(struct vm_area_struct___calls, field))

/* Both steps return the next node, a mapping with FOUND, or 0. */
GLOBAL u64 red_black_step(u64 node, u64 address)
{
    if (!KHAS(struct vm_area_struct___calls, vm_rb))
        return 0;
    u64 area = node - KOFFSET(struct vm_area_struct___calls, vm_rb);

    if (address < AREA_FIELD(area, vm_start))
        return guarded_word(node + KOFFSET(struct rb_node___calls, rb_left));
    if (address >= AREA_FIELD(area, vm_end))
        return guarded_word(node + KOFFSET(struct rb_node___calls, rb_right));
    return area | FOUND;
}

/* A pivot is the last address of its slot. The last slot in use may have none, or one of 0. */
GLOBAL u64 maple_step(u64 entry, u64 address)
{
    if (!KHAS(struct mm_struct___calls, mm_mt))
        return 0;
    u64 node = entry & ~MAPLE_NODE_MASK;
    u64 pivots = node + KOFFSET(struct maple_range_64___calls, pivot);
    u64 slots = node + (MAPLE_TYPE(entry) == MAPLE_WITH_GAPS
                            ? KOFFSET(struct maple_arange_64___calls, slot)
                            : KOFFSET(struct maple_range_64___calls, slot));
    u64 at = 0;

    for (; at < MAPLE_MOST_PIVOTS * sizeof(u64) && pivots + at < slots; at += sizeof(u64)) {
        u64 pivot = guarded_word(pivots + at);

        if (pivot >= address || (at && !pivot))
            break;
    }
    u64 next = guarded_word(slots + at);

    return next && MAPLE_TYPE(entry) == MAPLE_LEAF ? next | FOUND : next & ~FOUND;
}

/* The current process's struct vm_area_struct, or 0. Read it with AREA_FIELD. */
GLOBAL u64 find_mapping(u64 address)
{
    struct mm_struct___calls *mm = (void *)CURRENT(mm);
    const bool maple = KHAS(struct mm_struct___calls, mm_mt);
    u64 at = (u64)(maple ? KREAD(mm, mm_mt.ma_root) : KREAD(mm, mm_rb.rb_node));

    for (int depth = 0; depth < MAX_TREE_DEPTH && at && !(at & FOUND); depth++)
        at = maple ? maple_step(at, address) : red_black_step(at, address);
    u64 area = at & ~FOUND;

    return at & FOUND && AREA_FIELD(area, vm_mm) == (u64)mm &&
                   AREA_FIELD(area, vm_start) <= address && address < AREA_FIELD(area, vm_end)
               ? area
               : 0;
}
