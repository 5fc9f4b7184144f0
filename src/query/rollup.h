/*
 * Where a cost is spread over many files, none of which matters alone, their directory stands for
 * them. docs/reports.md has the rule. Add every path, settle, and then look each up.
 */
#pragma once

#include "query/groups.h"

/* What stands for some files. */
struct rollup_group {
    const char *glob; /* their directory, and then a slash and a star */
    size_t files;
    bool has_exceptions; /* other files in that directory stand alone */
};

struct rollup_path {
    double cost;
    size_t group; /* its number plus 1, or 0 */
};

struct rollup {
    struct groups paths; /* struct rollup_path */
    VEC(struct rollup_group) groups;
    struct pool globs;
};

#define ROLLUP_INIT ((struct rollup){GROUPS(0, struct rollup_path)})

/* A path may come again, and its costs add up. */
int rollup__add(struct rollup *rollup, const char *path, u64 cost);
int rollup__settle(struct rollup *rollup);
/* NULL for a path that stands alone. */
const struct rollup_group *rollup__find(const struct rollup *rollup, const char *path);
void rollup__free(struct rollup *rollup);
