#include "ui/html/heatmap_counts.h"

#include "diskio/report/cells.h"

#define MOST_SLICES 2000
#define MOST_CELLS 200000

/* A cell's key is its slice, then 32 bits of its kind's number. */
struct cell_sums {
    u64 count, bytes, latency_ns;
};

static int size_range_of(u64 bytes)
{
    int range = 0;

    while (range + 1 < SIZE_RANGES && size_range__bound(range + 1) <= bytes)
        range++;
    return range;
}

struct kind *census__kind(struct census *census, const struct request *request)
{
    struct kind kind = {request->disk_slot, request->op,
                        request->timed ? (int)histogram__range_of(request->latency_ns) : -1,
                        size_range_of(request->record->bytes)};
    u64 key = (u64)kind.disk_slot << 24 | kind.op << 16 | (kind.latency + 1) << 8 | kind.size;
    size_t *place = idmap__put(&census->kind_numbers, key);

    if (!place || (!*place && vec_push(&census->kinds, kind)))
        return NULL;
    *place = *place ? *place : census->kinds.count;
    return &census->kinds.items[*place - 1];
}

static int add_to_cell(struct idmap *cells, u64 slice, u32 kind, struct cell_sums more)
{
    struct cell_sums *sums = idmap__put(cells, slice << 32 | kind);

    if (!sums)
        return fail_memory();
    sums->count += more.count;
    sums->bytes += more.bytes;
    sums->latency_ns += more.latency_ns;
    return 0;
}

static int double_slices(struct census *census)
{
    struct idmap joined = IDMAP(struct cell_sums);
    const struct cell_sums *sums;
    int err = 0;

    idmap_each(sums, &census->cells) {
        u64 key = idmap__key(sums);

        err = err ? err : add_to_cell(&joined, (key >> 32) / 2, (u32)key, *sums);
    }
    idmap__free(&census->cells);
    census->cells = joined;
    census->slice_ns *= 2;
    return err;
}

static int count_request(void *context, const struct request *request)
{
    struct census *census = context;
    struct kind *kind = census__kind(census, request);
    s64 time_ns = MIN(MAX(request->time_ns, census->from_ns), census->to_ns - 1);

    if (!kind)
        return fail_memory();
    kind->count++;
    census->count++;
    int err = add_to_cell(&census->cells, (time_ns - census->from_ns) / census->slice_ns,
                          (u32)(kind - census->kinds.items),
                          (struct cell_sums){1, request->record->bytes, request->latency_ns});

    if (!err && census->cells.count > census->most_cells &&
        census->slice_ns < census->to_ns - census->from_ns)
        return double_slices(census);
    return err;
}

int census__take(struct census *census, const struct pack *pack)
{
    *census = (struct census){
        .from_ns = pack->from_ns,
        .to_ns = pack->to_ns,
        .slice_ns = pack__step(pack, MOST_SLICES),
        .most_cells = pack__allow(pack, MOST_CELLS),
        .kind_numbers = IDMAP(size_t),
        .cells = IDMAP(struct cell_sums),
    };
    return requests__scan(pack->query.session, &pack->query.filter, REQUESTS_BEGUN, count_request,
                          census, sizeof(*census), 1);
}

void census__free(struct census *census)
{
    vec_free(&census->kinds);
    idmap__free(&census->kind_numbers);
    idmap__free(&census->cells);
}

static int by_key(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

int census__list_cells(const struct census *census, struct table *table)
{
    static const char *const names[] = {"time_ns", "kind", "count", "bytes", "latency_ns", NULL};
    VEC(u64) keys = {0};
    const struct cell_sums *sums;
    int err = table__name_columns(table, names);

    idmap_each(sums, &census->cells)
        err = err ? err : vec_push(&keys, idmap__key(sums));
    vec_sort(&keys, by_key);
    vec_each(key, &keys) {
        sums = idmap__find(&census->cells, *key);
        const struct cell cells[] = {
            cell__number(census->from_ns + (s64)(*key >> 32) * census->slice_ns),
            cell__number((u32)*key),
            cell__count(sums->count),
            cell__count(sums->bytes),
            cell__count(sums->latency_ns),
        };

        err = err ? err : table__add_row(table, cells);
    }
    vec_free(&keys);
    return err;
}
