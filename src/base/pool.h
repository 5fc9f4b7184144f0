/*
 * Keeps one copy of each distinct byte string, numbered from 0 in order of arrival. Copies never
 * move, are 8-byte aligned and end in a NUL. A zeroed pool is empty.
 */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"

struct pool {
    VEC(struct pool_entry *) entries;
    struct idmap by_hash;
};

/* The string's number, or -ENOMEM. It is new if it equals the earlier pool__count. */
long pool__add(struct pool *pool, const void *bytes, size_t size);
/* The string's number, or -1. */
long pool__find(const struct pool *pool, const void *bytes, size_t size);
/* `size` may be NULL. */
const void *pool__get(const struct pool *pool, size_t number, size_t *size);
/* The pool's copy of a C string, so that equal texts are equal pointers. NULL when out of memory.
 */
const char *pool__text(struct pool *pool, const char *text);
void pool__free(struct pool *pool);

static inline size_t pool__count(const struct pool *pool)
{
    return pool->entries.count;
}

u64 hash_bytes(const void *bytes, size_t size);
