/* Makes the ids of definitions, and remembers which have been sent. */
#pragma once

#include "probe/core.bpf.h"

#define SEEN_SLOTS (1 << 17)
#define ID_TRIES 16

/* `check` ties the two words together, so an entry torn between two writers matches nothing. */
struct seen {
    u64 id, check;
};

PROBE_MAP(shared_seen, ARRAY, struct seen, SEEN_SLOTS, 0);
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
HOT u64 probe_new_id(void)
{
    u64 *last = map_at(&shared_last_id, 0), number = last ? take_number(last) : 0;

    return number ? (number * probe_config.cpus + bpf_get_smp_processor_id()) * 2 : 0;
}

INLINE u64 seen_recall(void *map, u32 slots, u64 hash)
{
    const volatile struct seen *seen = map_at(map, hash & (slots - 1));

    if (!seen)
        return 0;
    u64 id = seen->id;

    return seen->check == hash_add(hash, id) ? id : 0;
}

INLINE void seen_remember(void *map, u32 slots, u64 hash, u64 id)
{
    struct seen *seen = map_at(map, hash & (slots - 1));

    if (seen)
        *seen = (struct seen){id, hash_add(hash, id)};
}

/*
 * The id of the definition that was sent for this hash, or 0. Start each kind of hash from its
 * own seed, such as its event kind. An entry may be forgotten, which costs a second definition.
 * Each hash has two places, so that two busy ones do not keep evicting each other.
 */
INLINE u64 probe_recall(u64 hash)
{
    u64 id = seen_recall(&shared_seen, SEEN_SLOTS, hash);

    return id ? id : seen_recall(&shared_seen, SEEN_SLOTS, hash ^ 1);
}

/* Call only once the definition is in a ring. */
INLINE void probe_remember(u64 hash, u64 id)
{
    const struct seen *first = map_at(&shared_seen, hash & (SEEN_SLOTS - 1));
    u64 second = first && first->id ? hash_add(0, id) >> 63 : 0;

    seen_remember(&shared_seen, SEEN_SLOTS, hash ^ second, id);
}
