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
void perfmap__free(struct perfmap *map);
