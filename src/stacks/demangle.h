#pragma once

#include "base/types.h"

/*
 * A symbol as its author would write it: demangled (C++ and Rust), without parameters, and without
 * the suffixes of versions and of the compiler's clones. The caller frees it. NULL without memory.
 */
char *demangle(const char *symbol);
/* The length of a name without such suffixes. */
size_t demangle__plain_length(const char *symbol);
