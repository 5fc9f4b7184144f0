#include "stacks/unwinder_maps.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "probe/probe.h"
#include "stacks/sites.h"
#include "stacks/stacks.skel.h"

#define BATCH_EVENTS 256
#define MAPPED_MAPS 7

struct unwinder_maps {
    struct probe *probe;
    struct stacks_bpf *bpf;
    struct ring_buffer *ring;
    struct unwinder_arrays arrays;
    struct {
        const struct bpf_map *map;
        void *start;
    } mapped[MAPPED_MAPS];
    size_t mapped_count, batch;
    stack_event_handler handler;
    void *context;
};

static void *map_array(struct unwinder_maps *maps, const struct bpf_map *map)
{
    void *start = probe__map_array(map);

    if (!start)
        return NULL;
    maps->mapped[maps->mapped_count].map = map;
    maps->mapped[maps->mapped_count++].start = start;
    return start;
}

static int on_event(void *context, void *data, size_t size)
{
    struct unwinder_maps *maps = context;
    const struct stack_event *event = data;

    /* With no code pages on record, its next stack begins an epoch. */
    if (event->kind == STACK_EVENT_UNKNOWN_PROCESS)
        bpf_map_update_elem(bpf_map__fd(maps->bpf->maps.shared_stack_processes), &event->pid,
                            &(struct stack_process){0}, BPF_NOEXIST);
    else
        maps->handler(maps->context, event, (const u64 *)(event + 1),
                      (size - sizeof(*event)) / sizeof(u64));
    return ++maps->batch < BATCH_EVENTS ? 0 : -EAGAIN;
}

static int load(struct unwinder_maps *maps)
{
    struct stacks_bpf *bpf = maps->bpf = stacks_bpf__open_fitted();

    if (!bpf)
        return fail_errno("cannot open the BPF programs for stacks");
    int err = probe__load(maps->probe, bpf->obj);

    if (err)
        return err;
    maps->arrays.settings = map_array(maps, bpf->maps.shared_stack_settings);
    maps->arrays.ranges = map_array(maps, bpf->maps.shared_stack_ranges);
    maps->arrays.tables = map_array(maps, bpf->maps.shared_stack_tables);
    maps->arrays.rows = map_array(maps, bpf->maps.shared_stack_rows);
    maps->arrays.rules = map_array(maps, bpf->maps.shared_stack_rules);
    maps->arrays.hints = map_array(maps, bpf->maps.shared_stack_hints);
    maps->arrays.sites = map_array(maps, bpf->maps.shared_stack_sites);
    if (maps->mapped_count < MAPPED_MAPS)
        return fail_errno("cannot map the unwind tables");
    maps->ring = ring_buffer__new(bpf_map__fd(bpf->maps.shared_stack_ring), on_event, maps, NULL);
    if (!maps->ring)
        return fail_errno("cannot map the ring for stacks");
    probe__name_counter(maps->probe, COUNTER_SHED_STACKS, "shed_stacks");
    probe__name_counter(maps->probe, COUNTER_COPIED_STACKS, "copied_stacks");
    return probe__attach(maps->probe, bpf->obj, "stacks");
}

int unwinder_maps__open(struct probe *probe, stack_event_handler handler, void *context,
                        struct unwinder_maps **result)
{
    struct unwinder_maps *maps = calloc(1, sizeof(*maps));

    if (!maps)
        return fail_memory();
    *maps = (struct unwinder_maps){.probe = probe, .handler = handler, .context = context};
    int err = load(maps);

    if (err)
        unwinder_maps__close(maps);
    else
        *result = maps;
    return err;
}

void unwinder_maps__close(struct unwinder_maps *maps)
{
    if (!maps)
        return;
    if (maps->bpf)
        probe__detach(maps->probe, maps->bpf->obj);
    ring_buffer__free(maps->ring);
    for (size_t i = 0; i < maps->mapped_count; i++)
        probe__unmap_array(maps->mapped[i].map, maps->mapped[i].start);
    stacks_bpf__destroy(maps->bpf);
    free(maps);
}

const struct unwinder_arrays *unwinder_maps__arrays(const struct unwinder_maps *maps)
{
    return &maps->arrays;
}

int unwinder_maps__fd(const struct unwinder_maps *maps)
{
    return bpf_map__fd(maps->bpf->maps.shared_stack_ring);
}

bool unwinder_maps__drain(struct unwinder_maps *maps)
{
    maps->batch = 0;
    return ring_buffer__consume(maps->ring) != -EAGAIN;
}

void unwinder_maps__publish(struct unwinder_maps *maps, u32 pid, u64 epoch, u64 layout,
                            const struct stack_range *ranges, size_t count)
{
    u64 *written = &maps->arrays.settings->ranges_written;
    struct code_map code_map = {epoch, layout, *written, MIN(count, CODE_MAP_RANGES),
                                count > CODE_MAP_RANGES};

    __atomic_store_n(written, code_map.first + code_map.count, __ATOMIC_SEQ_CST);
    for (size_t i = 0; i < code_map.count; i++)
        maps->arrays.ranges[(code_map.first + i) % STACK_RANGES] = ranges[i];
    /* If this fails the process keeps sending copies, each of which leads here again. */
    bpf_map_update_elem(bpf_map__fd(maps->bpf->maps.shared_stack_code_maps), &pid, &code_map,
                        BPF_ANY);
}

void unwinder_maps__set_interpreter(struct unwinder_maps *maps, u32 pid,
                                    const struct stack_interpreter *interpreter)
{
    int fd = bpf_map__fd(maps->bpf->maps.shared_stack_interpreters);

    if (interpreter) {
        maps->arrays.settings->has_interpreters = true;
        bpf_map_update_elem(fd, &pid, interpreter, BPF_ANY);
    } else if (maps->arrays.settings->has_interpreters) {
        bpf_map_delete_elem(fd, &pid);
    }
}

void unwinder_maps__hint(struct unwinder_maps *maps, u64 layout, u64 address, u32 rule)
{
    u64 key = stack_hint_key(layout, address);
    volatile u64 *first = &maps->arrays.hints[key % STACK_HINTS];
    volatile u64 *second = &maps->arrays.hints[(key ^ 1) % STACK_HINTS];

    if (stack_hint_matches(*first, key) || stack_hint_matches(*second, key))
        return;
    /* The second place takes what the first held, so two busy addresses can both stay. */
    if (*first)
        *second = *first;
    *first = stack_hint(key, rule);
}
