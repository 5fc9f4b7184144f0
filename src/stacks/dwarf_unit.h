/* The functions of one compilation unit, and the calls that were inlined into them. */
#pragma once

#include <elfutils/libdw.h>

#include "base/pool.h"
#include "stacks/intervals.h"
#include "stacks/line_table.h"
#include "stacks/module.h"

struct dwarf_unit {
    Dwarf_Die die; /* has the line table, and the functions unless they are in a .dwo file */
    bool is_skeleton;
    struct line_program lines;
    struct pool *paths; /* shared by all units */
    struct idmap files; /* from a number in the line table to a struct unit_file */

    bool indexed;
    struct intervals functions; /* values are indexes in `dies` */
    VEC(Dwarf_Die) dies;
    struct idmap codeless; /* functions without code: from the hash of a name to its u32 line */
    /* The calls that were inlined straight into one function; values are a file and a line. */
    struct intervals outer_calls;
    const struct interval *outer_calls_of;
};

/* Finds the functions below `tree` that start in `code`. */
void dwarf_unit__index(struct dwarf_unit *unit, Dwarf_Die *tree, const struct intervals *code);
/* Undoes that. */
void dwarf_unit__clear(struct dwarf_unit *unit);

/* Of one of `functions`, mangled. */
const char *dwarf_unit__name(const struct dwarf_unit *unit, const struct interval *function);
/* Sets a frame's source and line. `file` is a number in the unit's line table. */
void dwarf_unit__set_line(struct dwarf_unit *unit, u64 file, u32 line, struct code_frame *frame);
/* Adds the function and its inlined calls to a place whose one frame has its line. */
void dwarf_unit__add_functions(struct dwarf_unit *unit, const struct interval *function,
                               struct code_place *place);
/* If an inlined call holds the address, sets `frame` to the line of `function` that made it. */
void dwarf_unit__set_outer_line(struct dwarf_unit *unit, const struct interval *function,
                                u64 address, struct code_frame *frame);
/*
 * Whether `symbol`, which lies at the code of `function`, is another function of this unit. gcc
 * keeps the code of one of several that are identical, and describes the others without code.
 */
bool dwarf_unit__has_twin(const struct dwarf_unit *unit, Dwarf_Die *function, const char *symbol);
