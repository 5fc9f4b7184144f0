/*
 * Linear probing. At most three quarters of the slots are used, so every search ends. A key of 0
 * marks a free slot, so the key 0 itself has one more slot, after the others.
 */
#include "base/idmap.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

struct slot {
    u64 key;
    u64 value[];
};

static size_t slot_size(const struct idmap *map)
{
    return sizeof(struct slot) + ((map->value_size + 7) & ~(size_t)7);
}

static struct slot *slot_at(const struct idmap *map, size_t index)
{
    return (void *)(map->slots + index * slot_size(map));
}

static size_t home_of(const struct idmap *map, u64 key)
{
    /* Mixing in the capacity keeps one map's order from clustering when copied to another. */
    return hash_add(hash_add(map->capacity, key), 0) & (map->capacity - 1);
}

static bool is_used(const struct idmap *map, size_t index)
{
    return index == map->capacity ? map->has_zero : slot_at(map, index)->key;
}

/* The key's slot, or the free one where it belongs. */
static size_t search(const struct idmap *map, u64 key)
{
    size_t index = key ? home_of(map, key) : map->capacity;

    while (slot_at(map, index)->key && slot_at(map, index)->key != key)
        index = (index + 1) & (map->capacity - 1);
    return index;
}

void *idmap__find(const struct idmap *map, u64 key)
{
    if (!map->count)
        return NULL;
    size_t index = search(map, key);

    return is_used(map, index) ? slot_at(map, index)->value : NULL;
}

static int grow(struct idmap *map)
{
    struct idmap grown = *map;

    grown.capacity = MAX(map->capacity * 2, 16);
    grown.slots = calloc(grown.capacity + 1, slot_size(map));
    if (!grown.slots)
        return fail_memory();
    for (size_t i = 0; map->slots && i <= map->capacity; i++) {
        const struct slot *slot = slot_at(map, i);

        if (is_used(map, i))
            memcpy(slot_at(&grown, search(&grown, slot->key)), slot, slot_size(map));
    }
    free(map->slots);
    *map = grown;
    return 0;
}

void *idmap__put(struct idmap *map, u64 key)
{
    void *value = idmap__find(map, key);

    if (value)
        return value;
    if (map->count >= map->capacity / 4 * 3 && grow(map))
        return NULL;
    struct slot *slot = slot_at(map, search(map, key));

    slot->key = key;
    map->has_zero |= !key;
    map->count++;
    return slot->value;
}

void idmap__remove(struct idmap *map, u64 key)
{
    if (!idmap__find(map, key))
        return;
    size_t mask = map->capacity - 1, hole = search(map, key);

    /* Pull back each later entry whose search would otherwise stop at the hole. */
    for (size_t at = (hole + 1) & mask; key && slot_at(map, at)->key; at = (at + 1) & mask) {
        if (((at - home_of(map, slot_at(map, at)->key)) & mask) >= ((at - hole) & mask)) {
            memcpy(slot_at(map, hole), slot_at(map, at), slot_size(map));
            hole = at;
        }
    }
    memset(slot_at(map, hole), 0, slot_size(map));
    map->has_zero &= key != 0;
    map->count--;
}

void idmap__free(struct idmap *map)
{
    free(map->slots);
    *map = (struct idmap){.value_size = map->value_size};
}

void *idmap__next(const struct idmap *map, const void *value)
{
    /* A value starts after its slot's header; an empty one starts at the slot's end. */
    size_t index = value ? (size_t)((const u8 *)value - 1 - map->slots) / slot_size(map) + 1 : 0;

    for (; map->slots && index <= map->capacity; index++) {
        if (is_used(map, index))
            return slot_at(map, index)->value;
    }
    return NULL;
}

u64 idmap__key(const void *value)
{
    return ((const struct slot *)value - 1)->key;
}
