#include "result/definition_cache.h"

#include "result/records/block.h"
#include "result/records/definitions.h"

#define GENERATION_ROWS 24000
#define GENERATION_BYTES (3 << 20)

/* The definitions whose number grows with time. Each begins with its id. */
static const struct record_type *const cached_types[CACHED_TYPES] = {
    &origin_type, &task_type, &file_type, &stack_type, &frame_type,
};

static struct generation new_generation(const struct record_type *type)
{
    return (struct generation){.records.type = type, .rows = IDMAP(u32)};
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
    u32 *place = err ? NULL : idmap__put(&generation->rows, batch__ids(from, 0, row).items[0]);

    if (!place)
        return fail_memory();
    *place = generation->records.rows - 1;
    return 0;
}

int definition_cache__add(struct definition_cache *cache, const struct batch *batch)
{
    int err = 0;

    for (u32 row = 0; !err && row < batch->rows; row++)
        err = keep_row(&cache->types[definition_cache__type_index(batch->type)].young, batch, row);
    return err;
}

int definition_cache__get(struct definition_cache *cache, u64 id, struct batch out[CACHED_TYPES])
{
    for (int i = 0; i < CACHED_TYPES; i++) {
        struct type_cache *entries = &cache->types[i];
        const u32 *young = idmap__find(&entries->young.rows, id);
        const u32 *row = young ? young : idmap__find(&entries->old.rows, id);

        if (!row)
            continue;
        out[i].type = cached_types[i];
        int err =
            batch__copy_row(&out[i], young ? &entries->young.records : &entries->old.records, *row);

        if (!err && !young)
            err = keep_row(&entries->young, &entries->old.records, *row);
        return err ? err : 1;
    }
    return 0;
}

bool definition_cache__evict(struct definition_cache *cache)
{
    bool evicted = false;

    for (int i = 0; i < CACHED_TYPES; i++) {
        struct type_cache *entries = &cache->types[i];
        const struct batch *young = &entries->young.records;

        if (young->rows < GENERATION_ROWS && batch__bytes(young) < GENERATION_BYTES)
            continue;
        free_generation(&entries->old);
        entries->old = entries->young;
        entries->young = new_generation(cached_types[i]);
        __atomic_fetch_add(&entries->evictions, 1, __ATOMIC_RELAXED);
        evicted = true;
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
