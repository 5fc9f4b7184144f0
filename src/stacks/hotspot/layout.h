/* Reads gHotSpotVMStructs and gHotSpotVMTypes, and the JVM's flags. */
#pragma once

#include "stacks/hotspot/vm.h"

#define LAYOUT_VERSIONS "11, 17, 21 and 25"

/* What libjvm.so exports to describe its tables. Ends with NULL. */
extern const char *const layout_symbols[];

/* `symbols` are the addresses of those. Returns false if the tables cannot be read. */
bool layout__read(struct vm *vm, const u64 *symbols);
bool layout__knows_version(u32 version);
/* NULL, or the name of a field that a JVM of this version has to have and lacks. */
const char *layout__missing(const struct vm *vm);
/* Whether a boolean -XX flag exists and is set. */
bool layout__flag(struct vm *vm, const char *name);
