/* Makes the ids of definitions, and remembers which have been sent. */
#pragma once

#include "probe/core.bpf.h"

#define ID_CACHE_SLOTS (1 << 17)
#define ID_TRIES 16

/* `check` ties the two words together, so an entry torn between two writers matches nothing. */
struct cached_id {
    u64 id, check;
};

PROBE_MAP(shared_id_cache, ARRAY, struct cached_id, ID_CACHE_SLOTS, 0);
PROBE_MAP(shared_last_id, PERCPU_ARRAY, u64, 1, 0);

/* Adds 1 to a word that other hooks add to as well. Returns the sum, or 0 if it cannot be told. */
INLINE u64 take_number(u64 *last)
{
#ifdef PROBE_RECENT
    return __sync_fetch_and_add(last, 1) + 1;
#else
    /* Linux 5.10's atomic add returns nothing. A word that grew by just 1 grew by this add. */
    for (int i = 0; i < ID_TRIES; i++) {
        u64 number = *(volatile u64 *)last + 1;

        __sync_fetch_and_add(last, 1);
        if (*(volatile u64 *)last == number)
            return number;
    }
    return 0;
#endif
}

/* An id for a definition, or 0. All objects share a counter for each CPU. Odd ids are platio's. */
INLINE_IF_RECENT u64 probe_new_id(void)
{
    u64 *last = map_at(&shared_last_id, 0), number = last ? take_number(last) : 0;

    return number ? (number * probe_config.cpus + bpf_get_smp_processor_id()) * 2 : 0;
}

INLINE u64 id_cache_find(void *map, u32 slots, u64 hash)
{
    const volatile struct cached_id *entry = map_at(map, hash & (slots - 1));

    if (!entry)
        return 0;
    u64 id = entry->id;

    return entry->check == hash_add(hash, id) ? id : 0;
}

INLINE void id_cache_put(void *map, u32 slots, u64 hash, u64 id)
{
    struct cached_id *entry = map_at(map, hash & (slots - 1));

    if (entry)
        *entry = (struct cached_id){id, hash_add(hash, id)};
}

/*
 * The id of the definition that was sent for this hash, or 0. Start each kind of hash from its
 * own seed, such as its event kind. An entry may be forgotten, which costs a second definition.
 * Each hash has two places, so that two busy ones do not keep evicting each other.
 */
INLINE u64 probe_known_id(u64 hash)
{
    u64 id = id_cache_find(&shared_id_cache, ID_CACHE_SLOTS, hash);

    return id ? id : id_cache_find(&shared_id_cache, ID_CACHE_SLOTS, hash ^ 1);
}

/* Call only once the definition is in a ring. */
INLINE void probe_cache_id(u64 hash, u64 id)
{
    const struct cached_id *first = map_at(&shared_id_cache, hash & (ID_CACHE_SLOTS - 1));
    u64 second = first && first->id ? hash_add(0, id) >> 63 : 0;

    id_cache_put(&shared_id_cache, ID_CACHE_SLOTS, hash ^ second, id);
}
