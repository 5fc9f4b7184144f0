#include "base/pool.h"

#include <string.h>

struct pool_entry {
    const struct pool_entry *same_hash;
    size_t number, size;
    char bytes[];
};

u64 hash_bytes(const void *bytes, size_t size)
{
    u64 hash = hash_add(0, size);

    for (size_t at = 0; at < size; at += 8) {
        u64 word = 0;

        memcpy(&word, (const char *)bytes + at, MIN(size - at, 8));
        hash = hash_add(hash, word);
    }
    return hash;
}

static long find(const struct pool *pool, u64 hash, const void *bytes, size_t size)
{
    const struct pool_entry **first = idmap__find(&pool->by_hash, hash);

    for (const struct pool_entry *entry = first ? *first : NULL; entry; entry = entry->same_hash) {
        if (entry->size == size && (!size || !memcmp(entry->bytes, bytes, size)))
            return (long)entry->number;
    }
    return -1;
}

long pool__find(const struct pool *pool, const void *bytes, size_t size)
{
    return find(pool, hash_bytes(bytes, size), bytes, size);
}

long pool__add(struct pool *pool, const void *bytes, size_t size)
{
    u64 hash = hash_bytes(bytes, size);
    long number = find(pool, hash, bytes, size);

    if (number >= 0)
        return number;
    pool->by_hash.value_size = sizeof(void *);
    const struct pool_entry **first = idmap__put(&pool->by_hash, hash);
    struct pool_entry *entry = malloc(sizeof(*entry) + size + 1);

    if (!first || !entry || vec_push(&pool->entries, entry)) {
        free(entry);
        return fail_memory();
    }
    *entry = (struct pool_entry){*first, pool->entries.count - 1, size};
    vec__copy(entry->bytes, bytes, size);
    entry->bytes[size] = '\0';
    *first = entry;
    return (long)entry->number;
}

const void *pool__get(const struct pool *pool, size_t number, size_t *size)
{
    if (size)
        *size = pool->entries.items[number]->size;
    return pool->entries.items[number]->bytes;
}

const char *pool__text(struct pool *pool, const char *text)
{
    long number = pool__add(pool, text, strlen(text));

    return number < 0 ? NULL : pool__get(pool, number, NULL);
}

void pool__free(struct pool *pool)
{
    vec_each(entry, &pool->entries)
        free(*entry);
    vec_free(&pool->entries);
    idmap__free(&pool->by_hash);
}
