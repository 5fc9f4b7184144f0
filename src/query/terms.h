/* The user's own terms for a result: names for files, the depth of directories, code to blame. */
#pragma once

#include "base/pool.h"

struct path_name {
    const char *glob, *name;
    const char *literal; /* a stretch of `glob` that every match holds */
};

/* An option as it was typed, to repeat it in the commands that platio suggests. */
struct term_option {
    const char *option, *value;
};

/* A zeroed one changes nothing. */
struct terms {
    VEC(struct path_name) names; /* the first that matches holds */
    u32 depth;                   /* the levels that a directory is cut to; 0 for all */
    VEC(const char *) skip, own; /* the globs of query/blame.h */
    VEC(struct term_option) options;
    struct pool texts;
};

/* Takes "GLOB=NAME", which is copied. The glob may hold '=', and the name may not. */
int terms__add_name(struct terms *terms, const char *pair);
/* The user's name for a path, or else the path. */
const char *terms__name(const struct terms *terms, const char *path);
void terms__free(struct terms *terms);

/* A glob without a slash may also match the path's last part. */
bool path__matches(const char *path, const char *glob);
/* The length of the path's parent, cut to `depth` levels unless that is 0. 0 if it has none. */
size_t path__parent_length(const char *path, u32 depth);
