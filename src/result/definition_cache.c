#include "result/definition_cache.h"

#include "result/records/block.h"
#include "result/records/definitions.h"
#include "result/used_ids.h"

#define GENERATION_ROWS 24000
#define GENERATION_BYTES (3 << 20)
/* While the holders of ids are awaited, a generation may grow to this many times its size. */
#define MOST_OVERFILL 4
#define MOST_HELD_BYTES (16 << 20) /* of a type */

struct place {
    u32 row;
    u32 held_in; /* the last round that named it, or 0 */
};

/* The definitions whose number grows with time. Each begins with its id. */
static const struct record_type *const cached_types[CACHED_TYPES] = {
    &origin_type, &task_type, &file_type, &stack_type, &frame_type,
};

static struct generation new_generation(const struct record_type *type)
{
    return (struct generation){.records.type = type, .rows = IDMAP(struct place)};
}

static void free_generation(struct generation *generation)
{
    batch__free(&generation->records);
    idmap__free(&generation->rows);
}

void definition_cache__init(struct definition_cache *cache)
{
    for (int i = 0; i < CACHED_TYPES; i++)
        cache->types[i] =
            (struct type_cache){new_generation(cached_types[i]), new_generation(cached_types[i])};
}

void definition_cache__free(struct definition_cache *cache)
{
    for (int i = 0; i < CACHED_TYPES; i++) {
        free_generation(&cache->types[i].young);
        free_generation(&cache->types[i].old);
    }
}

int definition_cache__type_index(const struct record_type *type)
{
    for (int i = 0; i < CACHED_TYPES; i++) {
        if (cached_types[i] == type)
            return i;
    }
    return -1;
}

static int keep_row(struct generation *generation, const struct batch *from, u32 row)
{
    int err = batch__copy_row(&generation->records, from, row);
    struct place *place =
        err ? NULL : idmap__put(&generation->rows, batch__ids(from, 0, row).items[0]);

    if (!place)
        return fail_memory();
    place->row = generation->records.rows - 1;
    return 0;
}

int definition_cache__add(struct definition_cache *cache, const struct batch *batch)
{
    int err = 0;

    for (u32 row = 0; !err && row < batch->rows; row++)
        err = keep_row(&cache->types[definition_cache__type_index(batch->type)].young, batch, row);
    return err;
}

/* NULL if the id is unknown. Sets the index of its type, and its generation. */
static struct place *find(struct definition_cache *cache, u64 id, int *type,
                          struct generation **generation)
{
    for (*type = 0; *type < CACHED_TYPES; ++*type) {
        struct type_cache *entries = &cache->types[*type];
        struct place *young = idmap__find(&entries->young.rows, id);
        struct place *place = young ?: idmap__find(&entries->old.rows, id);

        *generation = young ? &entries->young : &entries->old;
        if (place)
            return place;
    }
    return NULL;
}

int definition_cache__get(struct definition_cache *cache, u64 id, struct batch out[CACHED_TYPES])
{
    struct generation *generation;
    int type;
    const struct place *place = find(cache, id, &type, &generation);

    if (!place)
        return 0;
    struct generation *young = &cache->types[type].young;

    out[type].type = cached_types[type];
    int err = batch__copy_row(&out[type], &generation->records, place->row);

    if (!err && generation != young)
        err = keep_row(young, &generation->records, place->row);
    return err ? err : 1;
}

static int hold(void *context, u64 id)
{
    struct definition_cache *cache = context;
    struct generation *generation;
    int type;
    struct place *place = find(cache, id, &type, &generation);

    if (!place || place->held_in == cache->round)
        return 0;
    place->held_in = cache->round;
    return batch__each_use(&generation->records, place->row, place->row + 1, hold, cache);
}

void definition_cache__hold(struct definition_cache *cache, const struct idmap *ids)
{
    const void *entry;

    cache->round++;
    idmap_each(entry, ids)
        hold(cache, idmap__key(entry));
}

/* Only at the eviction, so that they neither fill a generation nor are kept twice. */
static void rescue_held(struct type_cache *entries)
{
    size_t most_bytes = batch__bytes(&entries->young.records) + MOST_HELD_BYTES;
    const struct batch *old = &entries->old.records;

    for (u32 row = 0; row < old->rows && batch__bytes(&entries->young.records) < most_bytes;
         row++) {
        u64 id = batch__ids(old, 0, row).items[0];
        const struct place *place = idmap__find(&entries->old.rows, id);

        if (place && place->row == row && place->held_in > entries->turned_in &&
            !idmap__find(&entries->young.rows, id) && keep_row(&entries->young, old, row))
            return;
    }
}

bool definition_cache__evict(struct definition_cache *cache)
{
    size_t fill = cache->awaits_holders ? MOST_OVERFILL : 1;
    bool evicted = false;

    for (int i = 0; i < CACHED_TYPES; i++) {
        struct type_cache *entries = &cache->types[i];
        const struct batch *young = &entries->young.records;

        if (young->rows < fill * GENERATION_ROWS && batch__bytes(young) < fill * GENERATION_BYTES)
            continue;
        rescue_held(entries);
        free_generation(&entries->old);
        entries->old = entries->young;
        entries->young = new_generation(cached_types[i]);
        entries->turned_in = cache->round;
        __atomic_fetch_add(&entries->evictions, 1, __ATOMIC_RELAXED);
        evicted = cache->awaits_holders = true;
    }
    return evicted;
}

u32 definition_cache__evictions(const struct definition_cache *cache,
                                const struct record_type *type)
{
    u32 evictions = 0;

    for (int i = 0; cache && i < CACHED_TYPES; i++) {
        if (!type || type == cached_types[i])
            evictions += __atomic_load_n(&cache->types[i].evictions, __ATOMIC_RELAXED);
    }
    return evictions;
}
