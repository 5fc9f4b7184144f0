/* Which frame of a stack is blamed for what the stack did. docs/blame.md has the rules. */
#pragma once

#include "base/idmap.h"
#include "query/session.h"

/*
 * Takes the globs of --skip and --own, for every session of the process. Call it before any is
 * opened. The lists are not copied.
 */
void blame__set_globs(const char *const *skip, size_t skip_count, const char *const *own,
                      size_t own_count);

/* What was decided about each function. A zeroed one is empty. */
struct blame {
    struct idmap verdicts;
};

/* Sets the stack's `site` and the members after it. Its frames must outlast `blame`. */
int blame__choose(struct blame *blame, struct stack *stack);
void blame__free(struct blame *blame);
