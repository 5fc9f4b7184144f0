#include "diskio/record/dirty_data.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "probe/probe.h"
#include "result/held_ids.h"

#include "diskio/record/diskio.skel.h"

#define ENTRIES_PER_DRAIN (1 << 20)

#define MAX_DIRTIERS 98000

struct dirtier {
    u64 file;
    struct cache_ref cache;
    u32 device;
    bool forgotten;
};

/* Of one file: what the table has, and what the kernel allows for. */
struct file_bytes {
    u64 listed, most;
};

void dirty_data__init(struct dirty_data *data)
{
    *data = (struct dirty_data){IDMAP(struct dirtier), IDMAP(bool)};
}

void dirty_data__free(struct dirty_data *data)
{
    idmap__free(&data->dirtiers);
    idmap__free(&data->devices);
}

static void forget_dirtiers(struct dirty_data *data)
{
    const struct dirtier *dirtier;

    idmap_each(dirtier, &data->dirtiers)
        data->has_gaps |= dirtier->forgotten;
    idmap__free(&data->dirtiers);
}

void dirty_data__take(void *context, const void *bytes, UNUSED size_t size)
{
    struct dirty_data *data = context;
    const struct origin_event *event = bytes;
    bool forgotten = event->kind == EVENT_DIRTY_FORGOTTEN;

    if (!event->cache.mapping)
        return;
    if (data->dirtiers.count >= MAX_DIRTIERS)
        forget_dirtiers(data);
    struct dirtier *dirtier = idmap__put(&data->dirtiers, event->record.id);

    if (dirtier)
        *dirtier = (struct dirtier){event->record.file, event->cache, event->volume,
                                    dirtier->forgotten || forgotten};
    data->has_gaps |= forgotten && !dirtier;
    if (event->cache.of_target)
        idmap__put(&data->devices, event->volume);
}

int dirty_data__counter(const struct diskio_bpf *bpf)
{
    return bpf_program__fd(bpf->progs.count_dirty_pages);
}

u32 dirty_data__most_pages(int counter, const struct cache_ref *cache)
{
    u64 arguments[] = {cache->mapping, cache->check};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

    return !cache->mapping || bpf_prog_test_run_opts(counter, &run) ? UNKNOWN_PAGES : run.retval;
}

typedef int (*entry_visitor)(void *context, u64 entry);

/* Visits what is still to be written. A large table takes long, so it drains `probe`, if any. */
static int walk_table(const struct diskio_bpf *bpf, struct probe *probe, entry_visitor visit,
                      void *context)
{
    const u64 *entries = probe__map_array(bpf->maps.dirty_table);
    size_t count = (size_t)bpf->rodata->config.dirty_sets * DIRTY_WAYS;
    int err = entries ? 0 : -ENOMEM;

    for (size_t i = 0; !err && i < count; i++) {
        u64 entry = entries[i];

        if (entry && !(entry & DIRTY_WRITTEN))
            err = visit(context, entry);
        if (probe && i % ENTRIES_PER_DRAIN == 0)
            probe__drain(probe);
    }
    probe__unmap_array(bpf->maps.dirty_table, entries);
    return err;
}

static int add_targets_bytes(void *sums, u64 entry)
{
    if (!(entry & DIRTY_OF_TARGET))
        return 0;
    u64 *sum = idmap__put(sums, entry >> DIRTY_ORIGIN_SHIFT);

    if (!sum)
        return -ENOMEM;
    *sum += 1ULL << (entry & DIRTY_SHIFT_MASK);
    return 0;
}

static int hold_origin(void *held, u64 entry)
{
    held_ids__add(held, entry >> DIRTY_ORIGIN_SHIFT);
    return 0;
}

void dirty_data__hold(const struct dirty_data *data, const struct diskio_bpf *bpf,
                      struct probe *probe, struct held_ids *held)
{
    const struct dirtier *dirtier;

    walk_table(bpf, probe, hold_origin, held);
    idmap_each(dirtier, &data->dirtiers)
        held_ids__add(held, dirtier->forgotten ? idmap__key(dirtier) : 0);
}

static int list_table(const struct dirty_data *data, const struct diskio_bpf *bpf, dirty_list *list)
{
    struct idmap sums = IDMAP(u64);
    const struct dirtier *dirtier;
    const u64 *bytes;
    int err = walk_table(bpf, NULL, add_targets_bytes, &sums);

    idmap_each(dirtier, &data->dirtiers) {
        if (!err && dirtier->forgotten && !idmap__put(&sums, idmap__key(dirtier)))
            err = -ENOMEM;
    }
    idmap_each(bytes, &sums) {
        dirtier = idmap__find(&data->dirtiers, idmap__key(bytes)) ?: &(const struct dirtier){0};
        struct dirty_origin dirty = {idmap__key(bytes),  dirtier->file,   *bytes,
                                     dirtier->forgotten, dirtier->device, dirtier->cache};

        err = err ? err : vec_push(list, dirty);
    }
    idmap__free(&sums);
    return err;
}

static u64 file_key(const struct cache_ref *cache)
{
    return hash_add(hash_add(0, cache->mapping), cache->check);
}

/* Data can leave the page cache in no bio of its own: truncated, encrypted, or to a skipped hook.
 */
static int bound_by_kernel(int counter, dirty_list *list)
{
    struct idmap files = IDMAP(struct file_bytes);
    size_t kept = 0;

    vec_each(dirty, list) {
        struct file_bytes *file = idmap__put(&files, file_key(&dirty->cache));

        if (!file) {
            idmap__free(&files);
            return -ENOMEM;
        }
        if (!file->listed)
            file->most = (u64)dirty_data__most_pages(counter, &dirty->cache) * getpagesize();
        file->listed += dirty->bytes;
    }
    vec_each(dirty, list) {
        struct file_bytes *file = idmap__find(&files, file_key(&dirty->cache));

        if (file->listed > file->most)
            dirty->bytes = (u64)((double)dirty->bytes * (double)file->most / (double)file->listed);
        if (file->most)
            list->items[kept++] = *dirty;
    }
    list->count = kept;
    idmap__free(&files);
    return 0;
}

int dirty_data__list(const struct dirty_data *data, const struct diskio_bpf *bpf, dirty_list *list)
{
    int err = list_table(data, bpf, list) ?: bound_by_kernel(dirty_data__counter(bpf), list);

    if (!err && (data->has_gaps || bpf->bss->forgot_unnamed_data))
        err = vec_push(list, (struct dirty_origin){.at_least = true});
    return err;
}

void dirty_data__close_gaps(struct dirty_data *data, struct diskio_bpf *bpf)
{
    data->has_gaps = bpf->bss->forgot_unnamed_data = false;
}
