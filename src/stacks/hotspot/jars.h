/* Which classes the jars that a process has open hold. */
#pragma once

#include "base/pool.h"
#include "stacks/bytes.h"

struct jar {
    char *path;
    s64 modified_ns;
};

struct jars {
    VEC(struct jar) all;
    struct idmap seen;    /* hashes of files */
    struct idmap classes; /* from the hash of a name to the u32 number of its jar, from 1 */
    s64 next_look_ns;
};

#define JARS ((struct jars){.seen = IDMAP(bool), .classes = IDMAP(u32)})

/* Leaves it empty, and ready for use. */
void jars__free(struct jars *jars);
/* NULL unless exactly one has the class. It lasts until the next call. */
const struct jar *jars__find(struct jars *jars, u32 pid, const char *class_name);
/* Adds the classes of a zip file, for the jar with that number. */
void jars__read(struct jars *jars, int fd, u64 size, u32 number);
