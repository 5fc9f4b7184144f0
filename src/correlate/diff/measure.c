/* One side's figures: those of devices from the index, and the rest from a pass over requests. */
#include "correlate/diff/diff.h"
#include "diskio/report/requests.h"
#include "diskio/report/totals.h"

/* A histogram takes kilobytes, and most files have a few requests. */
#define FEW_LATENCIES 256

struct latencies {
    VEC(u64) few;
    struct histogram *many;
    u64 last_request; /* so that a request with several parts in one file counts once */
};

struct measuring {
    struct diff *diff;
    enum side side;
    VEC(struct latencies) latencies; /* by the change's number */
    struct idmap origins;            /* struct origin_changes, by origin and operation */
    u64 request_count;
};

struct origin_changes {
    size_t numbers[DIFF_KINDS]; /* 0, which is the total's, until they are found */
};

static struct figures *figures_at(const struct measuring *measuring, size_t number)
{
    return &measuring->diff->changes.items[number].sides[measuring->side];
}

/* NULL when out of memory. */
static struct latencies *latencies_at(struct measuring *measuring, size_t number)
{
    while (measuring->latencies.count <= number) {
        if (vec_push(&measuring->latencies, (struct latencies){0}))
            return NULL;
    }
    return &measuring->latencies.items[number];
}

static int latencies__pack(struct latencies *latencies)
{
    int err = 0;

    if (!latencies->many && !(latencies->many = calloc(1, sizeof(*latencies->many))))
        return fail_memory();
    vec_each(value, &latencies->few)
        err = err ? err : histogram__add(latencies->many, *value);
    vec_free(&latencies->few);
    return err;
}

static int latencies__add(struct latencies *latencies, u64 value)
{
    if (latencies->many)
        return histogram__add(latencies->many, value);
    return vec_push(&latencies->few, value)
               ?: (latencies->few.count < FEW_LATENCIES ? 0 : latencies__pack(latencies));
}

static void latencies__free(struct latencies *latencies)
{
    if (latencies->many)
        histogram__free(latencies->many);
    free(latencies->many);
    vec_free(&latencies->few);
}

static int add_totals(struct measuring *measuring, long number, enum op op,
                      const struct op_totals *totals)
{
    struct latencies *latencies = number < 0 ? NULL : latencies_at(measuring, number);

    if (!latencies)
        return fail_memory();
    struct figures *figures = figures_at(measuring, number);

    figures->present = true;
    figures->values[DIFF_REQUESTS] += totals->counts.requests;
    figures->values[DIFF_BYTES] += op == OP_READ || op == OP_WRITE ? totals->counts.bytes : 0;
    figures->values[DIFF_ERRORS] += totals->counts.errors;
    figures->values[DIFF_TIME] += totals->counts.queue_ns + totals->counts.device_ns;
    return latencies__pack(latencies) ?: histogram__merge(latencies->many, &totals->latency);
}

static int measure_disks(struct measuring *measuring, const struct query *query)
{
    struct diff *diff = measuring->diff;
    long total = diff__find(diff, measuring->side, DIFF_TOTAL, NULL, OP_COUNT);
    disk_totals_list disks = {0};
    int err = total < 0 ? (int)total : totals__by_disk(query->session, &query->filter, &disks);

    vec_each(disk, &disks) {
        const char *name = disk->disk ? disk->disk->name : NULL;

        for (enum op op = 0; !err && op < OP_COUNT; op++) {
            if (!disk->ops[op].counts.requests)
                continue;
            if (disk->counted)
                err = add_totals(measuring, total, op, &disk->ops[op]);
            if (!err && diff->kinds >> DIFF_DEVICE & 1)
                err =
                    add_totals(measuring, diff__find(diff, measuring->side, DIFF_DEVICE, name, op),
                               op, &disk->ops[op]);
        }
    }
    disk_totals_list__free(&disks);
    return err;
}

static const char *name_of(const struct origin *origin, enum diff_kind kind)
{
    const struct frame_record *site = kind == DIFF_FUNCTION ? stack__site(origin->stack) : NULL;

    if (kind == DIFF_FUNCTION)
        return site ? frame__name(site) : NULL;
    if (kind == DIFF_FILE)
        return origin->file ? origin->file->path : NULL;
    return origin->task ? origin->task->process : NULL;
}

static int add_part(struct measuring *measuring, size_t number, const struct request *request,
                    const struct request_part *part)
{
    struct latencies *latencies = latencies_at(measuring, number);
    struct figures *figures = figures_at(measuring, number);

    if (!latencies)
        return -ENOMEM;
    figures->present = true;
    figures->values[DIFF_REQUESTS] += part->largest;
    figures->values[DIFF_BYTES] +=
        request->op == OP_READ || request->op == OP_WRITE ? part->bytes : 0;
    figures->values[DIFF_ERRORS] += part->largest && request->record->error;
    figures->values[DIFF_TIME] += part->latency_ns;
    if (!request->timed || latencies->last_request == measuring->request_count)
        return 0;
    latencies->last_request = measuring->request_count;
    return latencies__add(latencies, request->latency_ns);
}

static int add_request(void *context, const struct request *request)
{
    struct measuring *measuring = context;
    int err = 0;

    measuring->request_count++;
    for (size_t i = 0; !err && request->counted && i < request->part_count; i++) {
        const struct request_part *part = &request->parts[i];
        struct origin_changes *known =
            idmap__put(&measuring->origins, (u64)(uintptr_t)part->origin * OP_COUNT + request->op);

        if (!known)
            return fail_memory();
        for (enum diff_kind kind = DIFF_FILE; !err && kind < DIFF_KINDS; kind++) {
            if (!(measuring->diff->kinds >> kind & 1))
                continue;
            long number = (long)known->numbers[kind]
                              ?: diff__find(measuring->diff, measuring->side, kind,
                                            name_of(part->origin, kind), request->op);

            if (number < 0)
                return (int)number;
            known->numbers[kind] = number;
            err = add_part(measuring, number, request, part);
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

int diff__measure(struct diff *diff, enum side side)
{
    const struct query *query = &diff->queries[side];
    struct measuring measuring = {diff, side, .origins = IDMAP(struct origin_changes)};
    int err = measure_disks(&measuring, query);

    if (!err && diff->kinds >> DIFF_FILE)
        err = requests__scan(query->session, &query->filter, REQUESTS_BEGUN, add_request,
                             &measuring, sizeof(measuring), 1);
    for (size_t i = 0; i < measuring.latencies.count; i++) {
        if (!err)
            err = set_percentiles(figures_at(&measuring, i), &measuring.latencies.items[i]);
        latencies__free(&measuring.latencies.items[i]);
    }
    vec_free(&measuring.latencies);
    idmap__free(&measuring.origins);
    return err;
}
