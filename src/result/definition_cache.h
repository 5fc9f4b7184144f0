/*
 * Remembers the definitions that a rotating result may have to write again, in bounded memory.
 * Each type has two generations. A definition that is used moves to the young one; when that is
 * full, the old one is forgotten, but for what has been held since. Private to src/result.
 */
#pragma once

#include "base/idmap.h"
#include "result/columns.h"

#define CACHED_TYPES 5

struct generation {
    struct batch records;
    struct idmap rows; /* struct place, by id */
};

struct type_cache {
    struct generation young, old;
    u32 evictions; /* any thread may read it */
    u32 turned_in; /* the last round before `old` became that */
};

struct definition_cache {
    struct type_cache types[CACHED_TYPES];
    u32 round;           /* counts the calls of definition_cache__hold */
    bool awaits_holders; /* set by each eviction, and puts off the next until it is cleared */
};

void definition_cache__init(struct definition_cache *cache);
void definition_cache__free(struct definition_cache *cache);
/* The index of a type in `types`, or -1 if it is not kept here. */
int definition_cache__type_index(const struct record_type *type);

/* Takes a batch of a type that is cached. */
int definition_cache__add(struct definition_cache *cache, const struct batch *batch);
/* Adds a definition to its type's batch in `out`. Returns 1, 0 if it is unknown, or -errno. */
int definition_cache__get(struct definition_cache *cache, u64 id, struct batch out[CACHED_TYPES]);
/* Spares the keys of `ids`, and the definitions that those use, from their types' next evictions.
 */
void definition_cache__hold(struct definition_cache *cache, const struct idmap *ids);
/* Drops the old generation of each type whose young one is full. Returns whether any was. */
bool definition_cache__evict(struct definition_cache *cache);
/* How often that befell a type; with NULL, any type. For any thread. Accepts a NULL cache. */
u32 definition_cache__evictions(const struct definition_cache *cache,
                                const struct record_type *type);
