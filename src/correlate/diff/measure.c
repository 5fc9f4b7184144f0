/*
 * One side's block I/O: that of devices from the view `devices`, and the rest from `requests`. A
 * request's time includes its throttle_ns. The histograms of `devices` lack that, so if any request
 * has one, the percentiles of devices come from `requests` too.
 */
#include "correlate/diff/diff.h"
#include "diskio/report/requests.h"
#include "diskio/report/spread_files.h"
#include "query/latencies.h"

#define NO_CHANGE SIZE_MAX

struct change_latencies {
    struct latencies all;
    u64 last_request; /* so that a request with several parts in one file counts once */
};

struct side_sums {
    struct diff *diff;
    enum side side;
    VEC(struct change_latencies) latencies; /* by the change's number */
    struct idmap origins;                   /* struct origin_changes, by origin and operation */
    struct idmap devices;                   /* the change's number, by disk slot and operation */
    u64 request_count;
    bool throttled; /* some request was */
};

struct origin_changes {
    /* 0, which is the total's, until they are found; or NO_CHANGE */
    size_t numbers[DIFF_BLOCK_KINDS];
};

static struct figures *figures_at(const struct side_sums *sums, size_t number)
{
    return &sums->diff->changes.items[number].sides[sums->side];
}

/* NULL when out of memory. */
static struct latencies *latencies_at(struct side_sums *sums, size_t number)
{
    while (sums->latencies.count <= number) {
        if (vec_push(&sums->latencies, (struct change_latencies){0}))
            return NULL;
    }
    return &sums->latencies.items[number].all;
}

#define DEVICE_COLUMNS                                                                             \
    "device,op_number,counted,requests,read_bytes,write_bytes,errors,latency_ns,latencies,"        \
    "throttle_sum_ns"
enum {
    DEV_NAME,
    DEV_OP,
    DEV_COUNTED,
    DEV_REQUESTS,
    DEV_READ_BYTES,
    DEV_WRITE_BYTES,
    DEV_ERRORS,
    DEV_LATENCY,
    DEV_LATENCIES,
    DEV_THROTTLE
};

static int add_totals(struct side_sums *sums, long number, const struct cell *row)
{
    struct latencies *latencies = number < 0 ? NULL : latencies_at(sums, number);

    if (!latencies)
        return fail_memory();
    struct figures *figures = figures_at(sums, number);

    figures->present = true;
    figures->values[DIFF_REQUESTS] += row[DEV_REQUESTS].number;
    figures->values[DIFF_BYTES] += (u64)row[DEV_READ_BYTES].number + row[DEV_WRITE_BYTES].number;
    figures->values[DIFF_ERRORS] += row[DEV_ERRORS].number;
    figures->values[DIFF_TIME] += (u64)row[DEV_LATENCY].number + row[DEV_THROTTLE].number;
    sums->throttled |= row[DEV_THROTTLE].number != 0;
    return latencies__pack(latencies)
               ?: histogram__merge(latencies->many, row[DEV_LATENCIES].object);
}

static int add_to_total(void *context, const struct cell *row)
{
    return row[DEV_COUNTED].number ? add_totals(context, DIFF_TOTAL_CHANGE, row) : 0;
}

static int add_device(void *context, const struct cell *row)
{
    struct side_sums *sums = context;
    struct diff *diff = sums->diff;

    return add_totals(
        sums, diff__find(diff, sums->side, DIFF_DEVICE, row[DEV_NAME].text, row[DEV_OP].number),
        row);
}

#define REQUEST_COLUMNS                                                                            \
    "op_number,counted,errno,latency_ns,parts,part_count,throttle_ns,device,disk_slot"
enum {
    OP,
    COUNTED,
    ERRNO,
    LATENCY,
    PARTS,
    PART_COUNT,
    THROTTLE,
    DEVICE,
    DISK_SLOT
};

static u64 time_of(const struct cell *row)
{
    return row[THROTTLE].number + row[LATENCY].number;
}

static const char *name_of(const struct origin *origin, enum diff_kind kind)
{
    const struct frame_record *site = kind == DIFF_FUNCTION ? stack__site(origin->stack) : NULL;

    if (kind == DIFF_FUNCTION)
        return site ? frame__name(site) : NULL;
    if (kind == DIFF_FILE || kind == DIFF_DIRECTORY)
        return origin->file ? (kind == DIFF_FILE ? file__name : file__directory)(origin->file)
                            : NULL;
    if (!origin->task)
        return NULL;
    return kind == DIFF_TITLE ? origin->task->title : origin->task->process;
}

/* Sets `number` to that of the origin's change of this kind, or to NO_CHANGE. */
static int find_change(struct side_sums *sums, const struct origin *origin, enum diff_kind kind,
                       enum op op, size_t *number)
{
    struct diff *diff = sums->diff;
    const struct rollup_group *group = NULL;

    if (diff->rolls_up && kind <= DIFF_FILE && file__may_roll_up(origin->file)) {
        const char *path = diff__common_name(diff, sums->side, origin->file->path);

        if (!path)
            return fail_memory();
        group = rollup__find(&diff->rollup, path);
    }
    bool of_group = diff->rolls_up && kind == DIFF_DIRECTORY;

    *number = NO_CHANGE;
    if (of_group && !group)
        return 0;
    long found =
        of_group ? diff__add(diff, (struct change){kind, pool__text(&diff->names, group->glob), op})
                 : diff__find(diff, sums->side, kind, name_of(origin, kind), op);

    if (found < 0)
        return (int)found;
    diff->changes.items[found].rolled_up = group && !of_group;
    *number = found;
    return 0;
}

static int add_part(struct side_sums *sums, size_t number, const struct cell *row,
                    const struct request_part *part, u64 time_ns, u64 times)
{
    struct latencies *latencies = latencies_at(sums, number);
    struct figures *figures = figures_at(sums, number);

    if (!latencies)
        return -ENOMEM;
    figures->present = true;
    figures->values[DIFF_REQUESTS] += times * part->largest;
    figures->values[DIFF_BYTES] +=
        row[OP].number == OP_READ || row[OP].number == OP_WRITE ? times * part->bytes : 0;
    figures->values[DIFF_ERRORS] += times * (part->largest && row[ERRNO].number);
    figures->values[DIFF_TIME] += times * time_ns;
    u64 *last_request = &sums->latencies.items[number].last_request;

    if (!row[LATENCY].kind || *last_request == sums->request_count)
        return 0;
    *last_request = sums->request_count;
    return latencies__add(latencies, time_of(row));
}

static int add_to_devices(struct side_sums *sums, const struct cell *row)
{
    int err = row[COUNTED].number
                  ? latencies__add(&sums->latencies.items[DIFF_TOTAL_CHANGE].all, time_of(row))
                  : 0;

    if (err || !(sums->diff->kinds >> DIFF_DEVICE & 1))
        return err;
    long *number = idmap__put(&sums->devices, row[DISK_SLOT].number * OP_COUNT + row[OP].number);

    if (number && !*number)
        *number = diff__find(sums->diff, sums->side, DIFF_DEVICE, row[DEVICE].text, row[OP].number);
    struct latencies *latencies = number && *number > 0 ? latencies_at(sums, *number) : NULL;

    return latencies ? latencies__add(latencies, time_of(row)) : fail_memory();
}

/* A stack that chance chose counts for those that it passed over. */
static u64 stands_for(const struct origin *origin)
{
    return origin__is_unsampled(origin) ? 0 : MAX(origin->sampling, 1);
}

static int add_request(void *context, const struct cell *row)
{
    struct side_sums *sums = context;
    int err = sums->throttled && row[LATENCY].kind ? add_to_devices(sums, row) : 0;
    u64 before_ns = 0;

    sums->request_count++;
    for (size_t i = 0; !err && row[COUNTED].number && i < (size_t)row[PART_COUNT].number; i++) {
        const struct request_part *part = (const struct request_part *)row[PARTS].object + i;
        struct origin_changes *known =
            idmap__put(&sums->origins, (u64)(uintptr_t)part->origin * OP_COUNT + row[OP].number);
        u64 weight = row[LATENCY].number ? part->latency_ns : !i;
        u64 time_ns = part->latency_ns + exact_share(row[THROTTLE].number, before_ns, weight,
                                                     MAX(row[LATENCY].number, 1));

        if (!known)
            return fail_memory();
        before_ns += weight;
        for (enum diff_kind kind = DIFF_DIRECTORY; !err && kind < DIFF_BLOCK_KINDS; kind++) {
            size_t *number = &known->numbers[kind];
            u64 times = kind == DIFF_FUNCTION ? stands_for(part->origin) : 1;

            if (!(sums->diff->kinds >> kind & 1) || !times)
                continue;
            if (!*number)
                err = find_change(sums, part->origin, kind, row[OP].number, number);
            if (!err && *number != NO_CHANGE)
                err = add_part(sums, *number, row, part, time_ns, times);
        }
    }
    return err;
}

static int set_percentiles(struct figures *figures, struct latencies *latencies)
{
    int err = latencies__pack(latencies);

    if (err)
        return err;
    figures->timed = latencies->many->count;
    figures->values[DIFF_P50] = histogram__percentile(latencies->many, 50);
    figures->values[DIFF_P90] = histogram__percentile(latencies->many, 90);
    figures->values[DIFF_P99] = histogram__percentile(latencies->many, 99);
    figures->values[DIFF_MAX] = latencies->many->max;
    return 0;
}

static void forget_latencies(struct side_sums *sums)
{
    vec_each(latencies, &sums->latencies)
        latencies__free(&latencies->all);
    vec_free(&sums->latencies);
}

static int weigh_files(struct diff *diff, enum side side)
{
    const struct query *query = &diff->queries[side];
    cost_list files;
    int err = totals__by_origin(query->session, &query->filter, BY_FILE, &files);

    vec_each(cost, &files) {
        if (err || !file__may_roll_up(cost->origin->file))
            continue;
        const char *path = diff__common_name(diff, side, cost->origin->file->path);

        err = path ? rollup__add(&diff->rollup, path, cost->sums.latency_ns) : fail_memory();
    }
    vec_free(&files);
    return err;
}

int diff__roll_up(struct diff *diff)
{
    diff->rollup = ROLLUP_INIT;
    if (!diff->rolls_up)
        return 0;
    return weigh_files(diff, BEFORE) ?: weigh_files(diff, AFTER) ?: rollup__settle(&diff->rollup);
}

int diff__measure(struct diff *diff, enum side side)
{
    struct query query = {diff->queries[side].session, diff->queries[side].filter,
                          .any_order = true};
    struct side_sums sums = {diff, side, .origins = IDMAP(struct origin_changes),
                             .devices = IDMAP(long)};
    u32 by_origin = (1 << DIFF_BLOCK_KINDS) - (1 << DIFF_DIRECTORY);
    long total = diff__find(diff, side, DIFF_TOTAL, NULL, OP_COUNT);
    struct query once = {query.session, filter__across_devices(&query.filter, query.session),
                         .any_order = true};
    int err =
        total < 0 ? (int)total : view__each("devices", DEVICE_COLUMNS, &once, add_to_total, &sums);

    if (!err && diff->kinds >> DIFF_DEVICE & 1)
        err = view__each("devices", DEVICE_COLUMNS, &query, add_device, &sums);
    if (sums.throttled)
        forget_latencies(&sums);
    if (!err && !latencies_at(&sums, DIFF_TOTAL_CHANGE))
        err = -ENOMEM;
    if (!err && (sums.throttled || diff->kinds & by_origin))
        err = view__each("requests", REQUEST_COLUMNS, &query, add_request, &sums);
    for (size_t i = 0; !err && i < sums.latencies.count; i++)
        err = set_percentiles(figures_at(&sums, i), &sums.latencies.items[i].all);
    forget_latencies(&sums);
    idmap__free(&sums.origins);
    idmap__free(&sums.devices);
    return err;
}
