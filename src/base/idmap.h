/*
 * A hash map from any 64-bit key to a value of fixed size:
 *     struct idmap totals = IDMAP(struct total);
 * Adding or removing a key may move the values.
 */
#pragma once

#include "base/types.h"

struct idmap {
    size_t value_size;
    size_t count, capacity;
    u8 *slots;
    bool has_zero;
};

#define IDMAP(type) ((struct idmap){.value_size = sizeof(type)})

/* NULL if the key is absent. */
void *idmap__find(const struct idmap *map, u64 key);
/* The key's value, zeroed if it is new. NULL when out of memory. */
void *idmap__put(struct idmap *map, u64 key);
void idmap__remove(struct idmap *map, u64 key);
/* Leaves an empty map that can be used again. */
void idmap__free(struct idmap *map);

/* The value after `value` (the first for NULL) in no useful order, or NULL at the end. */
void *idmap__next(const struct idmap *map, const void *value);
u64 idmap__key(const void *value);

/* struct total *total; idmap_each(total, &totals) ... must not add or remove keys. */
#define idmap_each(value, map)                                                                     \
    for ((value) = idmap__next(map, NULL); (value); (value) = idmap__next(map, value))
