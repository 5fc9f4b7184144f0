/*
 * The page's block requests, from the views `slow`, `requests` and `code`. If they are few it holds
 * them all. Otherwise it holds the slowest, a sample of each class of the rest, and exact sums: by
 * class and time, and by origin.
 */
#include "query/buckets.h"
#include "ui/html/heatmap_counts.h"

#define MOST_SLOWEST 10000
#define MOST_SAMPLED 50000
#define MOST_COSTS 20000

/* A request's row. The view's page_columns follow, and then for the slowest their `phases`. */
#define ROW_COLUMNS CLASS_COLUMNS ",id,throttle_ns,queue_ns,device_ns,status"
enum {
    ID = CLASS_COLUMN_COUNT,
    THROTTLE,
    QUEUE,
    DEVICE,
    STATUS,
    LISTED
};

static const char *const drawn_names[] = {
    "time_ns",    "kind",   "bytes", "throttle_ns", "queue_ns", "device_ns",
    "latency_ns", "status", "why",   "first_part",  NULL,
};
static const char *const part_names[] = {"origin", "bytes",   "latency_ns",
                                         "offset", "largest", NULL};

struct request_sample {
    struct page_data *data;
    struct heatmap heatmap;
    struct table requests, parts;
    struct table listed;  /* the page_columns of each of `requests` */
    struct idmap slowest; /* bool, by id */
    u64 visited;
};

/* Only the slowest have a `why`, since it takes a search for the requests that were ahead. */
static int keep(struct request_sample *sample, const struct cell *row, long class, struct cell why)
{
    const struct request_part *parts = row[CLASS_PARTS].object;
    const struct cell cells[] = {
        row[CLASS_TIME],
        cell__number(class),
        row[CLASS_BYTES],
        cell__number(row[THROTTLE].number),
        row[QUEUE],
        row[DEVICE],
        row[CLASS_LATENCY],
        row[STATUS],
        why,
        cell__count(sample->parts.row_count),
    };
    int err =
        table__add_row(&sample->requests, cells) ?: table__add_row(&sample->listed, row + LISTED);

    for (const struct request_part *part = parts;
         !err && part < parts + row[CLASS_PART_COUNT].number; part++) {
        const struct cell shares[] = {page_data__origin(sample->data, part->origin),
                                      cell__count(part->bytes), cell__count(part->latency_ns),
                                      cell__count_if(part->offset >= 0, part->offset),
                                      cell__number(part->largest)};

        err = table__add_row(&sample->parts, shares);
    }
    return err;
}

static int keep_slow(void *context, const struct cell *row)
{
    struct request_sample *sample = context;
    long class = heatmap__class(&sample->heatmap, row);

    if (class < 0 || !idmap__put(&sample->slowest, row[ID].number))
        return fail_memory();
    /* `slow` takes a lone --slower-than to include throttling, and so can find more. */
    if (row[CLASS_LATENCY].number < sample->data->query.filter.slower_than_ns)
        return 0;
    ((struct class_counts *)groups__value(&sample->heatmap.classes, class))->slowest++;
    return keep(sample, row, class, row[LISTED + sample->listed.columns.count]);
}

static u64 count_sampled(const struct groups *classes, u64 quota)
{
    u64 count = 0;

    for (size_t i = 0; i < groups__count(classes); i++)
        count += MIN(((struct class_counts *)groups__value(classes, i))->left, quota);
    return count;
}

/* Every class gets the same quota, the largest that fits, so that rare ones are kept whole. */
static void set_quotas(struct groups *classes, u64 room)
{
    u64 quota = 1;

    for (size_t i = 0; i < groups__count(classes); i++) {
        struct class_counts *counts = groups__value(classes, i);

        counts->left = counts->count - counts->slowest;
    }
    for (u64 step = 1ULL << 20; step; step /= 2)
        quota += count_sampled(classes, quota + step) <= room ? step : 0;
    for (size_t i = 0; i < groups__count(classes); i++) {
        struct class_counts *counts = groups__value(classes, i);

        counts->wanted = MIN(counts->left, quota);
    }
}

/* Selection sampling: each request is as likely as any other of its class, and the count exact. */
static int keep_by_chance(void *context, const struct cell *row)
{
    struct request_sample *sample = context;
    long class = heatmap__class(&sample->heatmap, row);

    if (class < 0)
        return (int)class;
    struct class_counts *counts = groups__value(&sample->heatmap.classes, class);

    if (!counts->left || idmap__find(&sample->slowest, row[ID].number))
        return 0;
    if (hash_add(hash_add(1, sample->visited++), 2) % counts->left-- >= counts->wanted)
        return 0;
    counts->wanted--;
    counts->sampled++;
    return keep(sample, row, class, (struct cell){0});
}

static int choose_requests(struct request_sample *sample)
{
    const struct page_data *data = sample->data;
    const struct view *view = view__find("requests");
    struct query slowest = {data->query.session, data->query.filter,
                            .limit = page_data__allow(data, MOST_SLOWEST)};
    struct query all = {data->query.session, data->query.filter, .any_order = true};
    char columns[512], with_phases[sizeof(columns) + 16];
    int err = table__name_columns(&sample->requests, drawn_names);

    err = err ? err : table__name_columns(&sample->parts, part_names);
    err = err ? err : table__take_columns(&sample->listed, view, view->page_columns);
    snprintf(columns, sizeof(columns), "%s,%s", ROW_COLUMNS, view->page_columns);
    snprintf(with_phases, sizeof(with_phases), "%s,phases", columns);
    err = err ? err : heatmap__count(&sample->heatmap, data);
    err = err ? err : view__each("slow", with_phases, &slowest, keep_slow, sample);
    if (err || sample->requests.row_count >= sample->heatmap.count)
        return err;
    set_quotas(&sample->heatmap.classes, page_data__allow(data, MOST_SAMPLED));
    return view__each("requests", columns, &all, keep_by_chance, sample);
}

/* A row for each slot: the first stands for the disks whose definitions are missing. */
static int list_disks(const struct query *query, struct table *table)
{
    static const char *const names[] = {"name", "host", "remote", NULL};
    const struct session *session = query->session;
    int err = table__name_columns(table, names);

    for (size_t slot = 0; !err && slot <= session__disk_count(session); slot++) {
        const struct disk_record *disk = slot ? session__disk_at(session, slot - 1) : NULL;
        const struct cell cells[] = {
            cell__text(disk ? disk->name : "unknown"),
            cell__text(disk && session__host_count(session) > 1
                           ? session__host_name(session, id__host(disk->id))
                           : NULL),
            cell__number(disk && disk->kind != DEVICE_DISK),
        };

        err = table__add_row(table, cells);
    }
    return err;
}

#define COST_COLUMNS "disk_slot,op,counted,origin,requests,shared_requests,bytes,latency_ns"
/* Naming these keeps apart the origins that differ only in them. */
#define FINER_COLUMNS ",title,directory"
enum {
    COST_DISK_SLOT,
    COST_OP,
    COST_COUNTED,
    COST_ORIGIN,
    COST_SUMS,
    COST_COLUMN_COUNT = COST_SUMS + 4
};

struct cost_row {
    struct cell cells[COST_COLUMN_COUNT];
};

struct cost_rows {
    struct page_data *data;
    struct table *table;
    struct groups rest; /* struct cost_row, by disk and operation */
};

/* Rows past the allowance are joined into rows that have no origin. */
static int add_cost(void *context, const struct cell *cells)
{
    struct cost_rows *costs = context;
    struct cost_row row;

    memcpy(row.cells, cells, sizeof(row.cells));
    if (costs->table->row_count < page_data__allow(costs->data, MOST_COSTS)) {
        row.cells[COST_ORIGIN] = page_data__origin(costs->data, cells[COST_ORIGIN].object);
        return table__add_row(costs->table, row.cells);
    }
    /* The operation is one of op_names, so its address lasts and stands for it. */
    const u64 key[] = {cells[COST_DISK_SLOT].number, (uintptr_t)cells[COST_OP].text,
                       cells[COST_COUNTED].number};
    long number = groups__add_key(&costs->rest, key, sizeof(key));

    if (number < 0)
        return (int)number;
    struct cost_row *joined = groups__value(&costs->rest, number);

    joined->cells[COST_DISK_SLOT] = cells[COST_DISK_SLOT];
    joined->cells[COST_OP] = cells[COST_OP];
    joined->cells[COST_COUNTED] = cells[COST_COUNTED];
    for (size_t i = COST_SUMS; i < COST_COLUMN_COUNT; i++)
        joined->cells[i] = cell__number(joined->cells[i].number + cells[i].number);
    return 0;
}

static int list_costs(struct page_data *data, struct table *table)
{
    static const char *const names[] = {"disk",   "op",    "counted",    "origin", "count",
                                        "shared", "bytes", "latency_ns", NULL};
    struct cost_rows costs = {data, table, GROUPS(0, struct cost_row)};
    /* The view's rows come costliest first as they are, so nothing need hold and sort them. */
    struct query query = {data->query.session, data->query.filter, .any_order = true};
    int err = table__name_columns(table, names)
                  ?: view__each("code", COST_COLUMNS FINER_COLUMNS, &query, add_cost, &costs);

    for (size_t i = 0; !err && i < groups__count(&costs.rest); i++)
        err = table__add_row(table, groups__value(&costs.rest, i));
    groups__free(&costs.rest);
    return err;
}

static int list_buckets(enum axis axis, struct table *table)
{
    static const char *const names[] = {"low", "high", "label", NULL};
    int err = table__name_columns(table, names);

    for (size_t bucket = 0; !err && bucket < axis__buckets(axis) - (axis == AXIS_LATENCY);
         bucket++) {
        struct units_text label = axis__range_text(axis, bucket, bucket + 1);
        const struct cell cells[] = {cell__count(axis__bound(axis, bucket)),
                                     cell__count(axis__bound(axis, bucket + 1)),
                                     cell__text(label.text)};

        err = table__add_row(table, cells);
    }
    return err;
}

/* Adds a table that has just been filled, with the result `err`, and empties it. */
static int add_filled(struct page_data *data, const char *name, struct table *table, int err)
{
    if (!err)
        page_data__add_table(data, name, table);
    table__free(table);
    *table = (struct table){0};
    return err;
}

int page_data__add_requests(struct page_data *data)
{
    struct request_sample sample = {data, .slowest = IDMAP(bool)};
    const struct heatmap *heatmap = &sample.heatmap;
    struct table table = {0};
    int err = choose_requests(&sample);
    bool whole = sample.requests.row_count == heatmap->count;

    page_data__begin_member(data, "slice_ns");
    buffer__add_number(&data->json, whole ? 0 : heatmap->slice_ns);
    page_data__begin_member(data, "stack_caveat");
    page_data__add_text(data,
                        session__has_sampled_stacks(data->query.session) ? ESTIMATES_REMARK : NULL);
    if (!err)
        page_data__add_listing(data, "request_facts", &sample.listed);
    err = add_filled(data, "requests", &sample.requests, err);
    err = add_filled(data, "parts", &sample.parts, err);
    err = err ? err : add_filled(data, "kinds", &table, heatmap__list_classes(heatmap, &table));
    err = err ? err : add_filled(data, "disks", &table, list_disks(&data->query, &table));
    err = err ? err : add_filled(data, "costs", &table, list_costs(data, &table));
    err = err ? err : add_filled(data, "latency", &table, list_buckets(AXIS_LATENCY, &table));
    err = err ? err : add_filled(data, "size", &table, list_buckets(AXIS_SIZE, &table));
    if (!err && !whole)
        err = add_filled(data, "cells", &table, heatmap__list_cells(heatmap, &table));
    heatmap__free(&sample.heatmap);
    table__free(&sample.listed);
    idmap__free(&sample.slowest);
    return err;
}
