/* Finds the .dwo files of a binary's split DWARF: where they were built, or beside the binary. */
#pragma once

#include <limits.h>

#include "stacks/dwarf_unit.h"

struct dwo_files {
    Dwarf *dwarf;
    const char *path; /* of the binary */
    /* Further handles, since each looks for a unit's file only once. */
    Dwarf *in_build_folder, *beside;
    Elf *beside_elf;
};

/* Where the unit's .dwo file was made or, given the path of the binary, its name beside that. */
void dwo_files__path(struct dwarf_unit *unit, const char *binary, char path[PATH_MAX]);
/* Sets `tree` to the split unit of a skeleton. It lasts until the files are closed. */
bool dwo_files__find(struct dwo_files *files, struct dwarf_unit *unit, Dwarf_Die *tree);
bool dwo_files__any_open(const struct dwo_files *files);
void dwo_files__close(struct dwo_files *files);
