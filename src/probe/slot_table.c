#include "probe/slot_table.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>

#include "base/error.h"

#define PREFETCHED_SLOTS 16

static int walk_slots(const struct slot_table *table, slot_visitor visit, void *context,
                      bool *overflowed)
{
    const struct bpf_map *map = table->slots;
    const u8 *entries = table->mapped ?: probe__map_array(map);
    size_t size = bpf_map__value_size(map), count = bpf_map__max_entries(map);
    int status = entries ? 0 : -ENOMEM;

    for (size_t i = 0; !status && i < count; i++) {
        const struct slot *slot = (const void *)(entries + i * size);

        __builtin_prefetch(entries + MIN(i + PREFETCHED_SLOTS, count - 1) * size, 0, 0);
        *overflowed |= slot->overflowed != 0;
        status = slot->key ? visit(context, slot) : 0;
    }
    if (!table->mapped)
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

int slot_table__walk(const struct slot_table *table, slot_visitor visit, void *context)
{
    bool overflowed = false;
    int status = walk_slots(table, visit, context, &overflowed);

    /* The kernel looks through every bucket of an empty hash map. */
    return status || !overflowed ? status : walk_overflow(table->overflow, visit, context);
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
int slot_table__walk_if_used(struct slot_table *table, slot_visitor visit, void *context)
{
    struct counted_walk walk = {visit, context};
    int used = bpf_map__fd(table->used);
    u32 key = 0, mark;

    if (!bpf_map_lookup_elem(used, &key, &mark) && !mark)
        return 0;
    /* Mapping a table for each walk would cost a fault for each of its pages. */
    table->mapped = table->mapped ?: probe__map_array(table->slots);
    bpf_map_update_elem(used, &key, &(u32){false}, BPF_ANY);
    int status = slot_table__walk(table, visit_and_count, &walk);

    if (status || walk.found)
        bpf_map_update_elem(used, &key, &(u32){true}, BPF_ANY);
    return status;
}

void slot_table__close(struct slot_table *table)
{
    probe__unmap_array(table->slots, table->mapped);
    table->mapped = NULL;
}
