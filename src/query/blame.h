/* Which frame of a stack is blamed for what the stack did. */
#pragma once

#include "query/session.h"

/*
 * Takes the globs of --skip and --own, for every session of the process. Call it before any is
 * opened. The lists are not copied.
 */
void blame__set_globs(const char *const *skip, size_t skip_count, const char *const *own,
                      size_t own_count);
