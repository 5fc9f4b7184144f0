/* The names that a runtime gives its generated code, as lines of "START SIZE name" in hex. */
#pragma once

#include "stacks/intervals.h"

/* A zeroed one is empty. */
struct perfmap {
    struct intervals symbols; /* values are offsets in `names`, so later lines have higher ones */
    VEC(char) names;
    u64 bytes_read;
};

/* Reads the whole lines that the file has gained, and ignores those that make no sense. */
void perfmap__update(struct perfmap *map, int fd);
/* The name on the last line that covers the address, or NULL. It lasts until the next update. */
const char *perfmap__find(const struct perfmap *map, u64 address);
/*
 * Takes the function and, if it is there, the source file out of such a name. The caller frees
 * both. V8 also gives a line, but it is the function's first, not the one that ran.
 */
int perfmap__split(const char *name, char **function, char **source);
void perfmap__free(struct perfmap *map);
