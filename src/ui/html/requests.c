/*
 * The page's block requests. If they are few it holds them all. Otherwise it holds the slowest, a
 * sample of each kind of the rest, and exact sums: by kind and time, and by origin.
 */
#include "correlate/waits/why.h"
#include "diskio/report/buckets.h"
#include "diskio/report/cells.h"
#include "ui/html/heatmap_counts.h"

#define MOST_SLOWEST 10000
#define MOST_SAMPLED 50000
#define MOST_COSTS 20000

/* Of one kind, while it is being sampled. */
struct draw {
    u64 left, wanted;
};

struct keeping {
    struct pack *pack;
    struct census census;
    struct table requests, parts;

    struct idmap slowest; /* how many of the slowest have each identity */
    u64 least_slowness_ns;
    struct draw *draws;
    size_t draw_count;
    u64 visited;
};

static u64 identity_of(const struct request *request)
{
    u64 hash = hash_add(hash_add(request->disk_slot, request->op), request->time_ns);

    return hash_add(hash_add(hash_add(hash, request->record->sector), request->record->bytes),
                    request->latency_ns);
}

static struct cell known(bool is_known, u64 number)
{
    return is_known ? cell__count(number) : (struct cell){0};
}

/* clang-format off */
static const char *const request_names[] = {
    "time_ns", "kind", "sector", "bytes", "throttle_ns", "queue_ns", "device_ns", "status",
    "submitter", "why", "first_part", NULL,
};
/* clang-format on */
static const char *const part_names[] = {"origin", "bytes", "latency_ns", "offset", NULL};

/* Only the slowest have a `why`, since it takes a search for the requests that were ahead. */
static int keep(struct keeping *keeping, const struct request *request, const struct kind *kind,
                const char *why)
{
    const struct request_record *record = request->record;
    const struct task_record *submitter =
        session__task(keeping->pack->query.session, record->submitter);
    const struct cell cells[] = {
        cell__number(request->time_ns),
        cell__number(kind - keeping->census.kinds.items),
        known(request->op != OP_FLUSH, record->sector),
        cell__number(record->bytes),
        cell__count(request->throttle_ns),
        cell__count(request->queue_ns),
        cell__count(request->device_ns),
        cell__text(request__status(request)),
        cell__text(submitter ? submitter->thread : NULL),
        cell__text(why || !(record->flags & REQUEST_ISSUE_UNSEEN) ? why
                                                                  : "queued or in the device"),
        cell__count(keeping->parts.row_count),
    };
    int err = table__add_row(&keeping->requests, cells);

    for (size_t i = 0; !err && i < request->part_count; i++) {
        const struct request_part *part = &request->parts[i];
        const struct cell shares[] = {pack__origin(keeping->pack, part->origin),
                                      cell__count(part->bytes), cell__count(part->latency_ns),
                                      known(part->offset >= 0, part->offset)};

        err = table__add_row(&keeping->parts, shares);
    }
    return err;
}

static int keep_slow(void *context, const struct request *request, const struct ahead *ahead)
{
    struct keeping *keeping = context;
    struct kind *kind = census__kind(&keeping->census, request);
    u64 *twins = idmap__put(&keeping->slowest, identity_of(request));
    struct why why;

    if (!kind || !twins)
        return fail_memory();
    /* `slow` takes a lone --slower-than to include throttling, and so can find more. */
    if ((s64)request->latency_ns < keeping->pack->query.filter.slower_than_ns)
        return 0;
    ++*twins;
    kind->slowest++;
    keeping->least_slowness_ns = request->throttle_ns + request->latency_ns;
    why__explain(&why, request, ahead);
    return keep(keeping, request, kind, why.text);
}

static u64 count_sampled(const struct census *census, u64 quota)
{
    u64 count = 0;

    vec_each(kind, &census->kinds)
        count += MIN(kind->count - kind->slowest, quota);
    return count;
}

/* Every kind gets the same quota, the largest that fits, so that rare kinds are kept whole. */
static int plan_draws(struct keeping *keeping)
{
    struct census *census = &keeping->census;
    u64 room = pack__allow(keeping->pack, MOST_SAMPLED), quota = 1;

    for (u64 step = 1ULL << 20; step; step /= 2)
        quota += count_sampled(census, quota + step) <= room ? step : 0;
    keeping->draw_count = census->kinds.count;
    keeping->draws = calloc(keeping->draw_count + 1, sizeof(*keeping->draws));
    if (!keeping->draws)
        return fail_memory();
    for (size_t i = 0; i < keeping->draw_count; i++) {
        u64 left = census->kinds.items[i].count - census->kinds.items[i].slowest;

        keeping->draws[i] = (struct draw){left, MIN(left, quota)};
    }
    return 0;
}

static bool take_from_slowest(struct keeping *keeping, const struct request *request)
{
    u64 *twins = request->throttle_ns + request->latency_ns >= keeping->least_slowness_ns
                     ? idmap__find(&keeping->slowest, identity_of(request))
                     : NULL;

    if (!twins || !*twins)
        return false;
    --*twins;
    return true;
}

/* Selection sampling: each request is as likely as any other of its kind, and the count exact. */
static int draw_request(void *context, const struct request *request)
{
    struct keeping *keeping = context;
    struct kind *kind = census__kind(&keeping->census, request);

    if (!kind)
        return fail_memory();
    size_t number = kind - keeping->census.kinds.items;
    struct draw *draw = &keeping->draws[MIN(number, keeping->draw_count)];

    if (take_from_slowest(keeping, request) || !draw->left)
        return 0;
    if (hash_add(hash_add(1, keeping->visited++), 2) % draw->left-- >= draw->wanted)
        return 0;
    draw->wanted--;
    kind->sampled++;
    return keep(keeping, request, kind, NULL);
}

static int choose_requests(struct keeping *keeping)
{
    const struct query *query = &keeping->pack->query;
    int err = table__name_columns(&keeping->requests, request_names);

    err = err ? err : table__name_columns(&keeping->parts, part_names);
    err = err ? err : census__take(&keeping->census, keeping->pack);
    if (!err)
        err = requests__slowest(query->session, &query->filter,
                                pack__allow(keeping->pack, MOST_SLOWEST), true, keep_slow, keeping);
    err = err ? err : plan_draws(keeping);
    if (!err && keeping->requests.row_count < keeping->census.count)
        err = requests__scan(query->session, &query->filter, REQUESTS_BEGUN, draw_request, keeping,
                             sizeof(*keeping), 1);
    return err;
}

static int list_kinds(const struct census *census, struct table *table)
{
    static const char *const names[] = {"disk",  "op",      "latency", "size",
                                        "count", "slowest", "sampled", NULL};
    int err = table__name_columns(table, names);

    vec_each(kind, &census->kinds) {
        const struct cell cells[] = {
            cell__count(kind->disk_slot), cell__text(op_names[kind->op]),
            cell__number(kind->latency),  cell__number(kind->size),
            cell__count(kind->count),     cell__count(kind->slowest),
            cell__count(kind->sampled),
        };

        err = err ? err : table__add_row(table, cells);
    }
    return err;
}

/* A row for each slot: the first stands for the disks whose definitions are missing. */
static int list_disks(const struct query *query, struct table *table)
{
    static const char *const names[] = {"name", "host", "counted", NULL};
    const struct session *session = query->session;
    u8 *choices = filter__choose_disks(&query->filter, session);
    int err = choices ? table__name_columns(table, names) : fail_memory();

    for (size_t slot = 0; !err && slot <= session__disk_count(session); slot++) {
        const struct disk_record *disk = slot ? session__disk_at(session, slot - 1) : NULL;
        const struct cell cells[] = {
            cell__text(disk ? disk->name : "unknown"),
            cell__text(disk && session__host_count(session) > 1
                           ? session__host_name(session, id__host(disk->id))
                           : NULL),
            cell__number(!slot || choices[slot - 1] == DISK_COUNTED),
        };

        err = table__add_row(table, cells);
    }
    free(choices);
    return err;
}

static int add_cost(struct pack *pack, struct table *table, const struct cost *cost)
{
    long disk = cost->disk ? session__disk_number(pack->query.session, cost->disk->id) : -1;
    const struct cell cells[] = {
        cell__number(disk + 1),           cell__text(op_names[cost->op]),
        pack__origin(pack, cost->origin), cell__count(cost->sums.requests),
        cell__count(cost->sums.bytes),    cell__count(cost->sums.latency_ns),
    };

    return table__add_row(table, cells);
}

/* The `code` view's rows. Those past the allowance are joined into rows that have no origin. */
static int list_costs(struct pack *pack, struct table *table)
{
    static const char *const names[] = {"disk",  "op",         "origin", "count",
                                        "bytes", "latency_ns", NULL};
    struct idmap rest = IDMAP(struct cost);
    struct cost *joined;
    cost_list costs;
    int err = totals__by_origin(pack->query.session, &pack->query.filter,
                                COST_PROCESS | COST_STACK | COST_FILE | COST_CAUSE | COST_OP |
                                    COST_DISK | COST_EVERY_LAYER,
                                &costs);

    err = err ? err : table__name_columns(table, names);
    for (size_t i = 0; !err && i < costs.count; i++) {
        const struct cost *cost = &costs.items[i];

        if (i < pack__allow(pack, MOST_COSTS)) {
            err = add_cost(pack, table, cost);
        } else if ((joined = idmap__put(&rest, hash_add((uintptr_t)cost->disk, cost->op)))) {
            joined->disk = cost->disk;
            joined->op = cost->op;
            cost_sums__add(&joined->sums, &cost->sums);
        } else {
            err = fail_memory();
        }
    }
    idmap_each(joined, &rest)
        err = err ? err : add_cost(pack, table, joined);
    idmap__free(&rest);
    vec_free(&costs);
    return err;
}

static int list_buckets(enum metric metric, struct table *table)
{
    static const char *const names[] = {"low", "high", "label", NULL};
    int err = table__name_columns(table, names);

    for (size_t bucket = 0; !err && bucket < metric__buckets(metric) - (metric == METRIC_LATENCY);
         bucket++) {
        struct units_text label = metric__range_text(metric, bucket, bucket + 1);
        const struct cell cells[] = {cell__count(metric__bound(metric, bucket)),
                                     cell__count(metric__bound(metric, bucket + 1)),
                                     cell__text(label.text)};

        err = table__add_row(table, cells);
    }
    return err;
}

/* Adds a table that has just been filled, with the result `err`, and empties it. */
static int add_filled(struct pack *pack, const char *name, struct table *table, int err)
{
    if (!err)
        pack__add_table(pack, name, table);
    table__free(table);
    *table = (struct table){0};
    return err;
}

int pack__add_requests(struct pack *pack)
{
    struct keeping keeping = {pack, .slowest = IDMAP(u64)};
    const struct census *census = &keeping.census;
    struct table table = {0};
    int err = choose_requests(&keeping);
    bool whole = keeping.requests.row_count == census->count;

    pack__begin_member(pack, "slice_ns");
    buffer__add_number(&pack->json, whole ? 0 : census->slice_ns);
    err = add_filled(pack, "requests", &keeping.requests, err);
    err = add_filled(pack, "parts", &keeping.parts, err);
    err = err ? err : add_filled(pack, "kinds", &table, list_kinds(census, &table));
    err = err ? err : add_filled(pack, "disks", &table, list_disks(&pack->query, &table));
    err = err ? err : add_filled(pack, "costs", &table, list_costs(pack, &table));
    err = err ? err : add_filled(pack, "latency", &table, list_buckets(METRIC_LATENCY, &table));
    err = err ? err : add_filled(pack, "size", &table, list_buckets(METRIC_SIZE, &table));
    if (!err && !whole)
        err = add_filled(pack, "cells", &table, census__list_cells(census, &table));
    census__free(&keeping.census);
    idmap__free(&keeping.slowest);
    free(keeping.draws);
    return err;
}
