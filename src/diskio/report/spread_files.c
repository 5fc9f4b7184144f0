#include "diskio/report/spread_files.h"

#include "base/idmap.h"
#include "query/container_columns.h"

const struct rollup_group *spread_files__group(const struct rollup *rollup,
                                               const struct file_record *file)
{
    return file__may_roll_up(file) ? rollup__find(rollup, file->path) : NULL;
}

static int by_latency(const void *a, const void *b)
{
    const struct cost *x = a, *y = b;

    return COMPARE(y->sums.latency_ns, x->sums.latency_ns) ?: COMPARE(y->sums.bytes, x->sums.bytes);
}

static int join_groups(const struct rollup *rollup, cost_list *files)
{
    struct idmap joined = IDMAP(struct cost *);
    size_t kept = 0;
    int err = 0;

    vec_each(cost, files) {
        const struct rollup_group *group = spread_files__group(rollup, cost->origin->file);
        u64 key = hash_add(task__container_key(cost->origin->task), (uintptr_t)group);
        struct cost **sum = group ? idmap__put(&joined, key) : NULL;

        if (group && !sum)
            err = fail_memory();
        if (sum && *sum) {
            cost_sums__add(&(*sum)->sums, &cost->sums);
            (*sum)->read_bytes += cost->read_bytes;
            (*sum)->write_bytes += cost->write_bytes;
            continue;
        }
        if (sum)
            *sum = &files->items[kept];
        files->items[kept++] = *cost;
    }
    files->count = kept;
    vec_sort(files, by_latency);
    idmap__free(&joined);
    return err;
}

int spread_files__roll_up(struct rollup *rollup, cost_list *files, bool targets_only)
{
    size_t kept = 0;
    int err = 0;

    vec_each(cost, files) {
        if (targets_only && !origin__is_target(cost->origin))
            continue;
        if (!err && file__may_roll_up(cost->origin->file))
            err = rollup__add(rollup, cost->origin->file->path, cost->sums.latency_ns);
        files->items[kept++] = *cost;
    }
    files->count = kept;
    return err ?: rollup__settle(rollup) ?: join_groups(rollup, files);
}
