#include "ui/html/heatmap_counts.h"

#include "query/histogram.h"

#define MOST_SLICES 2000
#define MOST_CELLS 200000

/* A cell's key is its slice, then 32 bits of its class's number. */
struct cell_sums {
    u64 count, bytes, latency_ns;
};

long heatmap__class(struct heatmap *heatmap, const struct cell *request)
{
    const struct cell latency = request[CLASS_LATENCY];
    const struct class_key key = {
        request[CLASS_DISK_SLOT].number,
        request[CLASS_OP].number,
        request[CLASS_ERRNO].number != 0,
        latency.kind ? (s32)histogram__range_of(latency.number) : -1,
        (s32)size_range__of(request[CLASS_BYTES].number),
        request[CLASS_COUNTED].number,
    };

    return groups__add_key(&heatmap->classes, &key, sizeof(key));
}

static int add_to_cell(struct idmap *cells, u64 slice, u32 class, struct cell_sums more)
{
    struct cell_sums *sums = idmap__put(cells, slice << 32 | class);

    if (!sums)
        return fail_memory();
    sums->count += more.count;
    sums->bytes += more.bytes;
    sums->latency_ns += more.latency_ns;
    return 0;
}

static int double_slices(struct heatmap *heatmap)
{
    struct idmap joined = IDMAP(struct cell_sums);
    const struct cell_sums *sums;
    int err = 0;

    idmap_each(sums, &heatmap->cells) {
        u64 key = idmap__key(sums);

        err = err ? err : add_to_cell(&joined, (key >> 32) / 2, (u32)key, *sums);
    }
    idmap__free(&heatmap->cells);
    heatmap->cells = joined;
    heatmap->slice_ns *= 2;
    return err;
}

/* Other origins' shares of a request are no part of a filtered page. */
static struct cell_sums sum_parts(const struct cell *request)
{
    const struct request_part *parts = request[CLASS_PARTS].object;
    struct cell_sums sums = {.count = 1};

    for (s64 i = 0; i < request[CLASS_PART_COUNT].number; i++) {
        sums.bytes += parts[i].bytes;
        sums.latency_ns += parts[i].latency_ns;
    }
    return sums;
}

static int count_request(void *context, const struct cell *request)
{
    struct heatmap *heatmap = context;
    long number = heatmap__class(heatmap, request);
    s64 time_ns = MIN(MAX(request[CLASS_TIME].number, heatmap->from_ns), heatmap->to_ns - 1);

    if (number < 0)
        return (int)number;
    ((struct class_counts *)groups__value(&heatmap->classes, number))->count++;
    heatmap->count++;
    int err = add_to_cell(&heatmap->cells, (time_ns - heatmap->from_ns) / heatmap->slice_ns,
                          (u32)number, sum_parts(request));

    if (!err && heatmap->cells.count > heatmap->most_cells &&
        heatmap->slice_ns < heatmap->to_ns - heatmap->from_ns)
        return double_slices(heatmap);
    return err;
}

int heatmap__count(struct heatmap *heatmap, const struct page_data *data)
{
    *heatmap = (struct heatmap){
        .from_ns = data->from_ns,
        .to_ns = data->to_ns,
        .slice_ns = page_data__step(data, MOST_SLICES),
        .most_cells = page_data__allow(data, MOST_CELLS),
        .classes = GROUPS(0, struct class_counts),
        .cells = IDMAP(struct cell_sums),
    };
    struct query query = {data->query.session, data->query.filter, .any_order = true};

    return view__each("requests", CLASS_COLUMNS, &query, count_request, heatmap);
}

void heatmap__free(struct heatmap *heatmap)
{
    groups__free(&heatmap->classes);
    idmap__free(&heatmap->cells);
}

int heatmap__list_classes(const struct heatmap *heatmap, struct table *table)
{
    static const char *const names[] = {"disk",    "op",      "latency", "size",    "count",
                                        "slowest", "sampled", "failed",  "counted", NULL};
    int err = table__name_columns(table, names);

    for (size_t i = 0; !err && i < groups__count(&heatmap->classes); i++) {
        const struct class_key *key = groups__key(&heatmap->classes, i);
        const struct class_counts *counts = groups__value(&heatmap->classes, i);
        const struct cell cells[] = {
            cell__count(key->disk_slot),       cell__text(op_names[key->op]),
            cell__number(key->latency_bucket), cell__number(key->size_bucket),
            cell__count(counts->count),        cell__count(counts->slowest),
            cell__count(counts->sampled),      cell__number(key->failed),
            cell__number(key->counted),
        };

        err = table__add_row(table, cells);
    }
    return err;
}

static int by_key(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

int heatmap__list_cells(const struct heatmap *heatmap, struct table *table)
{
    static const char *const names[] = {"time_ns", "kind", "count", "bytes", "latency_ns", NULL};
    VEC(u64) keys = {0};
    const struct cell_sums *sums;
    int err = table__name_columns(table, names);

    idmap_each(sums, &heatmap->cells)
        err = err ? err : vec_push(&keys, idmap__key(sums));
    vec_sort(&keys, by_key);
    vec_each(key, &keys) {
        sums = idmap__find(&heatmap->cells, *key);
        const struct cell cells[] = {
            cell__number(heatmap->from_ns + (s64)(*key >> 32) * heatmap->slice_ns),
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
