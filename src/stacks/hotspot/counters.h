/* What the JVM counts and publishes for jstat, which tells when its code may have changed. */
#pragma once

#include "stacks/hotspot/vm.h"

struct counters {
    u64 at[2];       /* the addresses of the two in sites.h, or 0 */
    u64 now;         /* their pair, when they were last read */
    s64 unloaded_ns; /* when the first was first seen to have its value */
    u64 searched_top;
};

/* Reads them anew. Returns false if the process cannot be read. */
bool counters__update(struct counters *counters, struct vm *vm);
/* The pair of 32-bit numbers at two addresses, as the kernel would read it now. */
u64 counters__read_pair(struct vm *vm, const u64 at[2]);
/* The address of the value of one of jstat's entries, or 0. */
u64 counters__find(struct vm *vm, const char *name);
