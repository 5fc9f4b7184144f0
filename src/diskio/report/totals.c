#include "diskio/report/totals.h"

#include <string.h>

#include "diskio/report/estimates.h"
#include "diskio/report/request_totals.h"

int op_totals__merge(struct op_totals *into, const struct op_totals *from)
{
    u64 sums[sizeof(struct op_counts) / sizeof(u64)], terms[ARRAY_SIZE(sums)];

    memcpy(sums, &into->counts, sizeof(sums));
    memcpy(terms, &from->counts, sizeof(terms));
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
        sums[i] += terms[i];
    memcpy(&into->counts, sums, sizeof(sums));
    return histogram__merge(&into->latency, &from->latency);
}

void cost_sums__add(struct cost_sums *into, const struct cost_sums *from)
{
    into->requests += from->requests;
    into->shared_requests += from->shared_requests;
    into->at_least |= from->at_least;
    into->errors += from->errors;
    into->bytes += from->bytes;
    into->latency_ns += from->latency_ns;
    into->latency_max_ns = MAX(into->latency_max_ns, from->latency_max_ns);
}

int disk_totals__sum(const struct disk_totals *disk, struct op_totals *sum)
{
    int err = 0;

    for (enum op op = 0; !err && op < OP_COUNT; op++)
        err = op_totals__merge(sum, &disk->ops[op]);
    return err;
}

bool disk_totals__has_depth(const struct disk_totals *disk)
{
    u64 requests = 0, untimed = 0;

    for (enum op op = 0; op < OP_COUNT; op++) {
        requests += disk->ops[op].counts.requests;
        untimed += disk->ops[op].counts.untimed + disk->ops[op].counts.lost;
    }
    return depth_is_known(requests, untimed);
}

void disk_totals_list__free(disk_totals_list *list)
{
    vec_each(disk, list) {
        for (enum op op = 0; op < OP_COUNT; op++)
            histogram__free(&disk->ops[op].latency);
    }
    vec_free(list);
}

struct totals_query {
    struct session *session;
    const struct filter *filter;
    u8 *choices;

    disk_totals_list *disks;
    struct idmap disk_places; /* in `disks`, plus 1; by host and slot */

    cost_list *costs;
    struct groups groups; /* a group's number is its place in `costs` */
    int (*take_lost)(struct totals_query *query, u32 host, size_t slot, enum op op,
                     const struct unrecorded_record *record);
};

static enum disk_choice choice_of(const struct totals_query *query, size_t slot)
{
    if (slot)
        return query->choices[slot - 1];
    return query->filter->devices.count ? DISK_LEFT_OUT : DISK_COUNTED;
}

static const struct disk_record *disk_of(const struct totals_query *query, size_t slot)
{
    return slot ? session__disk_at(query->session, slot - 1) : NULL;
}

static bool passes_op(const struct filter *filter, enum op op)
{
    return !filter->ops || (filter->ops >> op & 1);
}

static int visit_unrecorded(void *context, const void *stored, u32 host)
{
    struct totals_query *query = context;
    const struct unrecorded_record *record = stored;
    size_t slot = session__disk_number(query->session, record->disk) + 1;
    enum op op = record->op < OP_COUNT ? record->op : OP_OTHER;

    if (!filter__time(query->filter, record->time_ns) || !passes_op(query->filter, op) ||
        choice_of(query, slot) == DISK_LEFT_OUT)
        return 0;
    return query->take_lost(query, host, slot, op, record);
}

bool filter__admits_lost(const struct filter *filter)
{
    struct filter rest = *filter;

    rest.ops = 0;
    return !(filter__kinds(&rest) & ~(FILTER_DEVICE | FILTER_TIME));
}

static int add_lost(struct totals_query *query)
{
    const struct filter *filter = query->filter;

    if (!filter__admits_lost(filter))
        return 0;
    return session__scan_between(query->session, &unrecorded_type, filter->from_ns, filter->to_ns,
                                 visit_unrecorded, query);
}

/* NULL when out of memory. */
static struct disk_totals *totals_of(struct totals_query *query, u32 host, size_t slot)
{
    size_t *place = idmap__put(&query->disk_places, (u64)host << 32 | slot);

    if (place && !*place) {
        struct disk_totals totals = {
            .host = host,
            .disk = disk_of(query, slot),
            .counted = choice_of(query, slot) == DISK_COUNTED,
        };

        if (vec_push(query->disks, totals))
            return NULL;
        *place = query->disks->count;
    }
    return place ? &query->disks->items[*place - 1] : NULL;
}

static int add_disk(struct totals_query *query, u32 host, size_t slot, const struct disk_sums *disk)
{
    struct disk_totals *totals = totals_of(query, host, slot);
    int err = 0;

    if (!totals)
        return -ENOMEM;
    totals->in_flight_ns = disk->in_flight_ns;
    totals->busy_ns = disk->busy_ns;
    totals->depth_max = disk->depth_max;
    for (enum op op = 0; !err && op < OP_COUNT; op++)
        err = op_totals__merge(&totals->ops[op], &disk->ops[op]);
    return err;
}

static int add_lost_to_disk(struct totals_query *query, u32 host, size_t slot, enum op op,
                            const struct unrecorded_record *record)
{
    struct disk_totals *totals = totals_of(query, host, slot);

    if (!totals)
        return -ENOMEM;
    struct op_counts *counts = &totals->ops[op].counts;

    counts->requests += record->lost;
    counts->lost += record->lost;
    counts->bytes += record->lost_bytes;
    counts->lost_bytes += record->lost_bytes;
    counts->empty_writes += record->empty_writes;
    return 0;
}

typedef int (*disk_taker)(struct totals_query *query, u32 host, size_t slot,
                          const struct disk_sums *disk);

static int sum_up(struct totals_query *query, const struct filter *scanned, disk_taker take)
{
    int err = 0;

    query->choices = filter__choose_disks(query->filter, query->session);
    if (!query->choices)
        return -ENOMEM;
    for (u32 host = 0; !err && host < session__host_count(query->session); host++) {
        const struct request_totals *host_totals = NULL;

        err = request_totals__get(query->session, host, scanned, &host_totals);
        for (size_t slot = 0; !err && slot < host_totals->slot_count; slot++) {
            if (host_totals->disks[slot] && choice_of(query, slot) != DISK_LEFT_OUT)
                err = take(query, host, slot, host_totals->disks[slot]);
        }
    }
    err = err ? err : add_lost(query);
    free(query->choices);
    idmap__free(&query->disk_places);
    groups__free(&query->groups);
    return err;
}

static int by_host_and_name(const void *a, const void *b)
{
    const struct disk_totals *x = a, *y = b;

    if (x->host != y->host || !x->disk || !y->disk)
        return x->host != y->host ? COMPARE(x->host, y->host) : COMPARE(!x->disk, !y->disk);
    return strverscmp(x->disk->name, y->disk->name);
}

int totals__by_disk(struct session *session, const struct filter *filter, disk_totals_list *list)
{
    struct totals_query query = {session, filter, .disks = list, .disk_places = IDMAP(size_t),
                                 .take_lost = add_lost_to_disk};

    *list = (disk_totals_list){0};
    int err = sum_up(&query, filter, add_disk);
    s64 to_ns = 0;

    vec_sort(list, by_host_and_name);
    vec_each(disk, list) {
        if (!err && (disk == list->items || disk->host != disk[-1].host))
            err = request_totals__rates_end(session, disk->host, filter, &to_ns);
        disk->recorded_ns = session__recorded_ns(session, disk->host, filter->from_ns, to_ns);
    }
    return err;
}

static int group_cost(struct totals_query *query, struct cost cost)
{
    if (query->groups.by & UNGROUPED)
        return vec_push(query->costs, cost);
    struct group_member member = origin__member(cost.origin, cost.host);

    member.disk = cost.disk;
    member.op = cost.op;
    long number = groups__add(&query->groups, &member);

    if (number < 0 || (size_t)number == query->costs->count)
        return number < 0 ? (int)number : vec_push(query->costs, cost);
    struct cost *known = &query->costs->items[number];

    cost_sums__add(&known->sums, &cost.sums);
    known->read_bytes += cost.read_bytes;
    known->write_bytes += cost.write_bytes;
    known->estimated |= cost.estimated;
    if (cost.longest_ns > known->longest_ns) {
        known->origin = cost.origin;
        known->disk = cost.disk;
        known->counted = cost.counted;
        known->op = cost.op;
        known->longest_ns = cost.longest_ns;
    }
    return 0;
}

static bool is_listed(const struct totals_query *query, const struct cost *cost)
{
    return cost->counted || query->groups.by & (EVERY_LAYER | UNGROUPED);
}

static int add_cost(struct totals_query *query, size_t slot, struct cost cost)
{
    if (choice_of(query, slot) != DISK_COUNTED && !(query->groups.by & EVERY_LAYER))
        return 0;
    cost.disk = disk_of(query, slot);
    cost.counted = (!query->choices || choice_of(query, slot) == DISK_COUNTED) &&
                   !filter__repeats_mount(query->filter, query->session, query->choices, cost.disk,
                                          cost.origin->task);
    if (!is_listed(query, &cost))
        return 0;
    cost.read_bytes = cost.op == OP_READ ? cost.sums.bytes : 0;
    cost.write_bytes = cost.op == OP_WRITE ? cost.sums.bytes : 0;
    cost.longest_ns = cost.sums.latency_ns;
    return group_cost(query, cost);
}

struct listed_sums {
    u64 id;
    const struct cost_sums *sums;
};

static int by_id(const void *a, const void *b)
{
    return COMPARE(((const struct listed_sums *)a)->id, ((const struct listed_sums *)b)->id);
}

/* In order of id, so that the answer does not depend on how threads shared the work. */
static int add_disk_costs(struct totals_query *query, u32 host, size_t slot,
                          const struct disk_sums *disk)
{
    struct filter with_own = *query->filter;
    VEC(struct listed_sums) listed = {0};
    int err = 0;

    with_own.with_own = true;
    for (enum op op = 0; !err && op < OP_COUNT; op++) {
        const struct cost_sums *sums;

        if (!passes_op(query->filter, op) || (err = vec_reserve(&listed, disk->costs[op].count)))
            continue;
        listed.count = 0;
        idmap_each(sums, &disk->costs[op])
            listed.items[listed.count++] = (struct listed_sums){idmap__key(sums), sums};
        vec_sort(&listed, by_id);
        vec_each(item, &listed) {
            const struct origin *origin = session__origin(query->session, item->id);

            if (!err && filter__origin(&with_own, origin))
                err = add_cost(query, slot, (struct cost){host, origin, NULL, op, *item->sums});
        }
    }
    vec_free(&listed);
    return err;
}

static int add_lost_cost(struct totals_query *query, u32 host, size_t slot, enum op op,
                         const struct unrecorded_record *record)
{
    struct cost cost = {host, session__origin(query->session, 0), NULL, op,
                        .sums = {.requests = record->lost, .bytes = record->lost_bytes}};

    return record->lost || record->lost_bytes ? add_cost(query, slot, cost) : 0;
}

static int by_latency(const void *a, const void *b)
{
    const struct cost_sums *x = &((const struct cost *)a)->sums,
                           *y = &((const struct cost *)b)->sums;

    return x->latency_ns != y->latency_ns ? COMPARE(y->latency_ns, x->latency_ns)
                                          : COMPARE(y->bytes, x->bytes);
}

typedef int (*cost_lister)(struct session *session, const struct filter *filter, u32 keys,
                           cost_list *list);

/* A function can be looked for only once what was not sampled has been shared out. */
static int estimate(cost_lister lister, struct session *session, const struct filter *filter,
                    u32 keys, cost_list *list)
{
    struct totals_query query = {session, filter, .costs = list, .groups = {keys}};
    struct filter any_function = *filter;
    cost_list all = {0};

    any_function.function = NULL;
    *list = (cost_list){0};
    int err = lister(session, &any_function, UNGROUPED | (keys & EVERY_LAYER), &all)
                  ?: estimates__spread(&all, keys & UNGROUPED      ? BY_THREAD | BY_FILE
                                             : keys & ACROSS_FILES ? keys & ~BY_FILE_NAME
                                                                   : keys);

    vec_each(cost, &all) {
        if (!err && is_listed(&query, cost) &&
            (filter__stack(filter, cost->origin->stack) ||
             filter__stack(filter, cost->origin->kernel_stack)))
            err = group_cost(&query, *cost);
    }
    vec_free(&all);
    groups__free(&query.groups);
    vec_sort(list, by_latency);
    return err;
}

int totals__by_origin(struct session *session, const struct filter *filter, u32 keys,
                      cost_list *list)
{
    if (keys & ESTIMATED && session__has_sampled_stacks(session))
        return estimate(totals__by_origin, session, filter, keys, list);
    struct totals_query query = {session, filter, .costs = list, .groups = {keys},
                                 .take_lost = add_lost_cost};
    struct filter scanned = *filter;

    /* The unfiltered totals hold each origin and operation apart, so they serve those filters. */
    scanned.ops = scanned.causes = scanned.pid = 0;
    scanned.process = scanned.file_glob = scanned.function = scanned.cgroup = NULL;
    scanned.containers = FILTER_ALL.containers;
    if (filter__kinds(&scanned) & ~FILTER_DEVICE || filter->with_own)
        scanned = *filter;
    *list = (cost_list){0};
    int err = sum_up(&query, &scanned, add_disk_costs);

    vec_sort(list, by_latency);
    return err;
}

static int add_stall(void *context, const void *record, u32 host)
{
    struct totals_query *query = context;
    const struct filter *filter = query->filter;
    const struct stall_record *stall = record;
    s64 ns = (s64)MIN(stall->duration_ns, HISTOGRAM_MAX);
    struct cost cost = {host, session__origin(query->session, stall->origin),
                        .sums = {.requests = 1, .latency_ns = ns, .latency_max_ns = ns}};
    bool passes = filter__time(filter, stall->time_ns) && ns >= filter->slower_than_ns &&
                  ns < filter->faster_than_ns && filter__origin(filter, cost.origin);

    return passes ? add_cost(query, 0, cost) : 0;
}

static int add_dirty(void *context, const void *record, u32 host)
{
    struct totals_query *query = context;
    const struct dirty_record *dirty = record;
    struct cost cost = {host, session__origin(query->session, dirty->origin),
                        .sums = {.bytes = dirty->bytes, .at_least = dirty->at_least}};

    return filter__origin(query->filter, cost.origin) ? add_cost(query, 0, cost) : 0;
}

static int sum_records(struct totals_query *query, const struct record_type *type,
                       session_visitor add)
{
    *query->costs = (cost_list){0};
    query->groups.by |= EVERY_LAYER;
    int err = session__scan(query->session, type, add, query);

    vec_sort(query->costs, by_latency);
    groups__free(&query->groups);
    return err;
}

int totals__stalls(struct session *session, const struct filter *filter, u32 keys, cost_list *list)
{
    return sum_records(&(struct totals_query){session, filter, .costs = list, .groups = {keys}},
                       &stall_type, add_stall);
}

int totals__dirty(struct session *session, const struct filter *filter, u32 keys, cost_list *list)
{
    if (keys & ESTIMATED && session__has_sampled_stacks(session))
        return estimate(totals__dirty, session, filter, keys, list);
    return sum_records(&(struct totals_query){session, filter, .costs = list, .groups = {keys}},
                       &dirty_type, add_dirty);
}
