/* Interpreters and virtual machines that platio knows by name, but whose frames it cannot read. */
#pragma once

#include "base/types.h"

struct unread_runtime {
    const char *function; /* the start of the name of one through which it runs its programs */
    const char *name;
    const char *advice; /* how to make it write a perf map, which gives its frames; or NULL */
    bool hides_frame;   /* this function stands where one that no map names should be */
};

/* The runtime that a native function belongs to, or NULL. */
const struct unread_runtime *unread_runtime__of(const char *function);
