/* Source lines and inlined calls, from DWARF. A unit is indexed when an address first lies in it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/module.h"

struct debuginfo;

/* NULL when out of memory. */
struct debuginfo *debuginfo__open(Dwarf *dwarf);
/* Accepts NULL. */
void debuginfo__close(struct debuginfo *info);
/* Fills in what is known of a place that has one empty frame. Names are left mangled. */
void debuginfo__find(struct debuginfo *info, u64 address, struct code_place *place);
