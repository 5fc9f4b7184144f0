/* Source lines and inlined calls, from DWARF. Where it leaves a line in doubt, there is none. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/module.h"

#define MAX_ALIASES 16

struct debuginfo;

/* The symbols of the function that holds an address. There are none if no symbol covers it. */
struct aliases {
    u64 start;
    size_t count;
    const char *names[MAX_ALIASES];
};

enum debuginfo_result {
    DEBUGINFO_OK,     /* also for code that it says nothing of */
    DEBUGINFO_FOLDED, /* the code is that of several functions, so it has no line */
    DEBUGINFO_NO_DWO, /* the unit's .dwo file could not be read */
};

/* `path` is the binary's, and has to last. NULL when out of memory. */
struct debuginfo *debuginfo__open(Dwarf *dwarf, const char *path);
/* Accepts NULL. */
void debuginfo__close(struct debuginfo *info);
/* Whether some of the lines could not be decoded. */
bool debuginfo__is_damaged(const struct debuginfo *info);
/* Fills in what is known of a place that has one empty frame. Names are left mangled. Folded code
 * may gain aliases. */
enum debuginfo_result debuginfo__find(struct debuginfo *info, struct aliases *aliases,
                                      struct code_place *place);
/* Much faster, for many addresses of one function in turn. Leaves unknown lines as they are. */
void debuginfo__find_lines(struct debuginfo *info, const struct aliases *aliases, u64 address,
                           struct code_lines *lines);
/* The path of the last .dwo file that could not be read. */
const char *debuginfo__missing_dwo(const struct debuginfo *info);
/* libdw keeps .dwo files mapped, and so their file system busy, until this is called. */
void debuginfo__close_dwo_files(struct debuginfo *info);
