#include "stacks/unwinder_maps.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "probe/probe.h"
#include "stacks/stacks.skel.h"

#define BATCH_EVENTS 256
#define MAPPED_MAPS 6

struct feed {
    struct probe *probe;
    struct stacks_bpf *bpf;
    struct ring_buffer *ring;
    struct feed_maps maps;
    struct {
        const struct bpf_map *map;
        void *start;
    } mapped[MAPPED_MAPS];
    size_t mapped_count, batch;
    feed_handler handler;
    void *context;
};

static void *map_array(struct feed *feed, const struct bpf_map *map)
{
    void *start = probe__map_array(map);

    if (!start)
        return NULL;
    feed->mapped[feed->mapped_count].map = map;
    feed->mapped[feed->mapped_count++].start = start;
    return start;
}

static int on_event(void *context, void *data, size_t size)
{
    struct feed *feed = context;
    const struct stack_event *event = data;

    /* With no code pages on record, its next stack begins an epoch. */
    if (event->kind == STACK_EVENT_UNKNOWN_PROCESS)
        bpf_map_update_elem(bpf_map__fd(feed->bpf->maps.shared_stack_processes), &event->pid,
                            &(struct stack_process){0}, BPF_NOEXIST);
    else
        feed->handler(feed->context, event, (const u64 *)(event + 1),
                      (size - sizeof(*event)) / sizeof(u64));
    return ++feed->batch < BATCH_EVENTS ? 0 : -EAGAIN;
}

static int load(struct feed *feed)
{
    struct stacks_bpf *bpf = feed->bpf = stacks_bpf__open_fitted();

    if (!bpf)
        return fail_errno("cannot open the BPF programs for stacks");
    int err = probe__load(feed->probe, bpf->obj);

    if (err)
        return err;
    feed->maps.settings = map_array(feed, bpf->maps.shared_stack_settings);
    feed->maps.ranges = map_array(feed, bpf->maps.shared_stack_ranges);
    feed->maps.tables = map_array(feed, bpf->maps.shared_stack_tables);
    feed->maps.rows = map_array(feed, bpf->maps.shared_stack_rows);
    feed->maps.rules = map_array(feed, bpf->maps.shared_stack_rules);
    feed->maps.hints = map_array(feed, bpf->maps.shared_stack_hints);
    if (feed->mapped_count < MAPPED_MAPS)
        return fail_errno("cannot map the unwind tables");
    feed->ring = ring_buffer__new(bpf_map__fd(bpf->maps.shared_stack_ring), on_event, feed, NULL);
    if (!feed->ring)
        return fail_errno("cannot map the ring for stacks");
    probe__name_counter(feed->probe, COUNTER_SHED_STACKS, "shed_stacks");
    probe__name_counter(feed->probe, COUNTER_COPIED_STACKS, "copied_stacks");
    return probe__attach(feed->probe, bpf->obj, "stacks");
}

int feed__open(struct probe *probe, feed_handler handler, void *context, struct feed **result)
{
    struct feed *feed = calloc(1, sizeof(*feed));

    if (!feed)
        return fail_memory();
    *feed = (struct feed){.probe = probe, .handler = handler, .context = context};
    int err = load(feed);

    if (err)
        feed__close(feed);
    else
        *result = feed;
    return err;
}

void feed__close(struct feed *feed)
{
    if (!feed)
        return;
    if (feed->bpf)
        probe__detach(feed->probe, feed->bpf->obj);
    ring_buffer__free(feed->ring);
    for (size_t i = 0; i < feed->mapped_count; i++)
        probe__unmap_array(feed->mapped[i].map, feed->mapped[i].start);
    stacks_bpf__destroy(feed->bpf);
    free(feed);
}

const struct feed_maps *feed__maps(const struct feed *feed)
{
    return &feed->maps;
}

int feed__fd(const struct feed *feed)
{
    return bpf_map__fd(feed->bpf->maps.shared_stack_ring);
}

bool feed__drain(struct feed *feed)
{
    feed->batch = 0;
    return ring_buffer__consume(feed->ring) != -EAGAIN;
}

void feed__publish(struct feed *feed, u32 pid, u64 epoch, u64 layout,
                   const struct stack_range *ranges, size_t count)
{
    u64 *written = &feed->maps.settings->ranges_written;
    struct stack_view view = {epoch, layout, *written, MIN(count, STACK_VIEW_RANGES),
                              count > STACK_VIEW_RANGES};

    __atomic_store_n(written, view.first + view.count, __ATOMIC_SEQ_CST);
    for (size_t i = 0; i < view.count; i++)
        feed->maps.ranges[(view.first + i) % STACK_RANGES] = ranges[i];
    /* If this fails the process keeps sending copies, each of which leads here again. */
    bpf_map_update_elem(bpf_map__fd(feed->bpf->maps.shared_stack_views), &pid, &view, BPF_ANY);
}

void feed__hint(struct feed *feed, u64 layout, u64 address, u32 rule)
{
    u64 key = stack_hint_key(layout, address);
    volatile u64 *first = &feed->maps.hints[key % STACK_HINTS];
    volatile u64 *second = &feed->maps.hints[(key ^ 1) % STACK_HINTS];

    if (stack_hint_matches(*first, key) || stack_hint_matches(*second, key))
        return;
    /* The second place takes what the first held, so two busy addresses can both stay. */
    if (*first)
        *second = *first;
    *first = stack_hint(key, rule);
}
