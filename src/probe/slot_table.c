#include "probe/slot_table.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>

#include "base/vec.h"

#define PREFETCHED_SLOTS 16

struct mapped_slots {
    const struct bpf_map *map;
    const u8 *entries;
};

/* Mapping a table for each walk would cost a fault for each of its pages. */
static VEC(struct mapped_slots) mapped;

static struct mapped_slots *find_mapped(const struct bpf_map *map)
{
    vec_each(slots, &mapped) {
        if (slots->map == map)
            return slots;
    }
    return NULL;
}

static void keep_mapped(const struct bpf_map *map)
{
    const u8 *entries = find_mapped(map) ? NULL : probe__map_array(map);

    if (entries && vec_push(&mapped, (struct mapped_slots){map, entries}))
        probe__unmap_array(map, entries);
}

void slot_table__close(const struct bpf_map *map)
{
    struct mapped_slots *slots = find_mapped(map);

    if (!slots)
        return;
    probe__unmap_array(map, slots->entries);
    *slots = mapped.items[--mapped.count];
    if (!mapped.count)
        vec_free(&mapped);
}

static int walk_slots(const struct bpf_map *map, slot_visitor visit, void *context,
                      bool *overflowed)
{
    const struct mapped_slots *kept = find_mapped(map);
    const u8 *entries = kept ? kept->entries : probe__map_array(map);
    size_t size = bpf_map__value_size(map), count = bpf_map__max_entries(map);
    int status = entries ? 0 : -ENOMEM;

    for (size_t i = 0; !status && i < count; i++) {
        const struct slot *slot = (const void *)(entries + i * size);

        __builtin_prefetch(entries + MIN(i + PREFETCHED_SLOTS, count - 1) * size, 0, 0);
        *overflowed |= slot->overflowed != 0;
        status = slot->key ? visit(context, slot) : 0;
    }
    if (!kept)
        probe__unmap_array(map, entries);
    return status;
}

static int walk_overflow(const struct bpf_map *map, slot_visitor visit, void *context)
{
    size_t size = bpf_map__value_size(map), tries = bpf_map__max_entries(map);
    /* The size of a type is a multiple of its alignment. */
    struct slot *entry = aligned_alloc(size & -size, size);
    int fd = bpf_map__fd(map), status = entry ? 0 : fail_memory();
    u64 key;

    /* The walk starts over whenever its key is removed under it, so it needs a bound. */
    for (u64 *after = NULL; !status && tries-- && !bpf_map_get_next_key(fd, after, &key);
         after = &key)
        status = !bpf_map_lookup_elem(fd, &key, entry) && entry->key ? visit(context, entry) : 0;
    free(entry);
    return status;
}

int slot_table__walk(const struct bpf_map *slots, const struct bpf_map *overflow,
                     slot_visitor visit, void *context)
{
    bool overflowed = false;
    int status = walk_slots(slots, visit, context, &overflowed);

    /* The kernel looks through every bucket of an empty hash map. */
    return status || !overflowed ? status : walk_overflow(overflow, visit, context);
}

struct counted_walk {
    slot_visitor visit;
    void *context;
    u32 found;
};

static int visit_and_count(void *context, const void *entry)
{
    struct counted_walk *walk = context;

    walk->found = true;
    return walk->visit(walk->context, entry);
}

/* The mark is cleared first, so an entry that the walk misses sets it again. */
int slot_table__walk_if_used(const struct bpf_map *slots, const struct bpf_map *overflow,
                             const struct bpf_map *used, slot_visitor visit, void *context)
{
    struct counted_walk walk = {visit, context};
    u32 key = 0, mark;

    if (!bpf_map_lookup_elem(bpf_map__fd(used), &key, &mark) && !mark)
        return 0;
    keep_mapped(slots);
    bpf_map_update_elem(bpf_map__fd(used), &key, &(u32){false}, BPF_ANY);
    int status = slot_table__walk(slots, overflow, visit_and_count, &walk);

    if (status || walk.found)
        bpf_map_update_elem(bpf_map__fd(used), &key, &(u32){true}, BPF_ANY);
    return status;
}
