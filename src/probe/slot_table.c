#include "probe/slot_table.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>

#include "base/error.h"

static int walk_slots(const struct bpf_map *map, slot_visitor visit, void *context)
{
    const u8 *entries = probe__map_array(map);
    int status = entries ? 0 : -ENOMEM;

    for (size_t i = 0; !status && i < bpf_map__max_entries(map); i++) {
        const struct slot *slot = (const void *)(entries + i * bpf_map__value_size(map));

        status = slot->key ? visit(context, slot) : 0;
    }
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
    return walk_slots(slots, visit, context) ?: walk_overflow(overflow, visit, context);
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
    bpf_map_update_elem(bpf_map__fd(used), &key, &(u32){false}, BPF_ANY);
    int status = slot_table__walk(slots, overflow, visit_and_count, &walk);

    if (status || walk.found)
        bpf_map_update_elem(bpf_map__fd(used), &key, &(u32){true}, BPF_ANY);
    return status;
}
