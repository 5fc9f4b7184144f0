#include "diskio/report/request_totals.h"

#include <pthread.h>
#include <string.h>

#include "diskio/report/depth.h"
#include "diskio/report/request_filter.h"
#include "result/records/stuck.h"

struct worker {
    struct request_totals *host_totals;
    depth_events *events; /* of the current chunk, by disk slot */
    VEC(size_t) slots;    /* those that have any */
    VEC(struct depth_slice) slices;
} __attribute__((aligned(64)));

struct pass {
    struct worker workers[MAX_WORKERS];
    struct request_filter *request_filters;
    size_t slot_count;
    chunk_list chunks; /* by time */
    s64 from_ns, to_ns;

    pthread_mutex_t lock; /* guards the rest */
    struct depth *depths; /* by disk slot */
    bool *done;           /* by chunk */
    size_t first_undone;
};

struct request_totals *request_totals__new(const struct session *session)
{
    size_t slot_count = session__disk_count(session) + 1;
    struct request_totals *host_totals =
        calloc(1, sizeof(*host_totals) + slot_count * sizeof(struct disk_sums *));

    if (host_totals)
        host_totals->slot_count = slot_count;
    else
        error__set("out of memory");
    return host_totals;
}

struct disk_sums *request_totals__disk(struct request_totals *host_totals, size_t slot)
{
    if (host_totals->disks[slot])
        return host_totals->disks[slot];
    struct disk_sums *disk = host_totals->disks[slot] = calloc(1, sizeof(*disk));

    if (!disk)
        error__set("out of memory");
    for (enum op op = 0; disk && op < OP_COUNT; op++)
        disk->costs[op] = IDMAP(struct cost_sums);
    return disk;
}

void request_totals__free(struct request_totals *host_totals)
{
    for (size_t slot = 0; host_totals && slot < host_totals->slot_count; slot++) {
        for (enum op op = 0; host_totals->disks[slot] && op < OP_COUNT; op++) {
            histogram__free(&host_totals->disks[slot]->ops[op].latency);
            idmap__free(&host_totals->disks[slot]->costs[op]);
        }
        free(host_totals->disks[slot]);
    }
    free(host_totals);
}

static bool is_denial(const struct request *request)
{
    static const u8 answers[] = {ENOENT, EEXIST, ENODATA, ENOSYS, ENOTTY, EOPNOTSUPP,
                                 EACCES, EPERM,  ENOTDIR, EISDIR, EINVAL, ENOTEMPTY,
                                 ERANGE, EAGAIN, EXDEV,   ENXIO};

    return request->record->flags & REQUEST_REMOTE && request->op > OP_WRITE &&
           memchr(answers, request->record->error, sizeof(answers));
}

static void count_request(struct op_counts *counts, const struct request *request)
{
    const struct request_record *record = request->record;

    counts->requests++;
    counts->bytes += request->bytes;
    counts->errors += record->error != 0;
    counts->denials += is_denial(request);
    counts->unfinished += !!(record->flags & REQUEST_UNFINISHED);
    counts->untimed += !request->timed;
    counts->requeues += record->requeues;
    counts->throttle_ns += request->throttle_ns;
    counts->queue_ns += request->queue_ns;
    counts->device_ns += request->device_ns;
    if (request->timed && !request__has_queue_time(request)) {
        counts->queue_unknown++;
        counts->queue_unknown_ns += request->queue_ns;
    }
    if (request->timed && !request__has_device_time(request)) {
        counts->device_unknown++;
        counts->device_unknown_ns += request->device_ns;
    }
    counts->sizes[size_range__of(record->bytes)]++;
}

static int charge_origins(struct idmap *costs, const struct request *request)
{
    for (size_t i = 0; i < request->part_count; i++) {
        const struct request_part *part = &request->parts[i];
        struct cost_sums *sums = idmap__put(costs, part->origin_id);

        if (!sums)
            return -ENOMEM;
        sums->requests += part->largest;
        sums->shared_requests += !part->largest;
        sums->errors += part->largest && request->record->error;
        sums->bytes += part->bytes;
        sums->latency_ns += part->latency_ns;
        sums->latency_max_ns = MAX(sums->latency_max_ns, request->latency_ns);
    }
    return 0;
}

/* A request is in flight once, from allocation to completion, however often it was requeued. */
static int note_flight(const struct pass *pass, struct worker *worker, struct disk_sums *disk,
                       const struct request *request)
{
    s64 start_ns = MAX(request->time_ns, pass->from_ns);
    s64 end_ns = MIN(request__end(request), pass->to_ns);
    depth_events *events = &worker->events[request->disk_slot];

    if (start_ns >= end_ns || pass->request_filters->filter.without_depth)
        return 0;
    if (!events->count && vec_push(&worker->slots, request->disk_slot))
        return -ENOMEM;
    disk->in_flight_ns += end_ns - start_ns;
    return depth_events__add(events, start_ns - pass->from_ns, end_ns - pass->from_ns);
}

static int take_record(const struct pass *pass, struct worker *worker,
                       struct request_filter *request_filter, const struct request_record *record,
                       u64 id)
{
    struct request request;
    int selection = request_filter__test(request_filter, record, id, &request);

    if (selection <= REQUEST_REJECTED)
        return selection;
    struct disk_sums *disk = request_totals__disk(worker->host_totals, request.disk_slot);

    if (!disk)
        return -ENOMEM;
    struct op_totals *totals = &disk->ops[request.op];

    /* One that began before the time range is not counted in it, but keeps the disk busy. */
    if (!request_filter->filter.by_completion && request.time_ns < request_filter->filter.from_ns)
        return selection == REQUEST_OWN ? 0 : note_flight(pass, worker, disk, &request);
    if (selection == REQUEST_OWN) {
        totals->counts.own_requests++;
        totals->counts.own_bytes += request.bytes;
        return 0;
    }
    count_request(&totals->counts, &request);
    if (request.time_ns > pass->to_ns) {
        totals->counts.late_requests++;
        totals->counts.late_bytes += request.bytes;
    }
    if (request.timed && histogram__add(&totals->latency, request.latency_ns))
        return -ENOMEM;
    int err = charge_origins(&disk->costs[request.op], &request);

    return err ? err : note_flight(pass, worker, disk, &request);
}

/* Leaves a slice, which may be empty, for each of the worker's slots. */
static int hand_in_events(struct pass *pass, struct worker *worker, size_t chunk)
{
    pass->done[chunk] = true;
    while (pass->done[pass->first_undone] && pass->first_undone + 1 < pass->chunks.count)
        pass->first_undone++;
    s64 settled_ns = MAX(pass->chunks.items[pass->first_undone]->first_ns, pass->from_ns);
    int err = vec_reserve(&worker->slices, worker->slots.count);

    for (size_t i = 0; !err && i < worker->slots.count; i++) {
        depth_events *events = &worker->events[worker->slots.items[i]];
        struct depth *depth = &pass->depths[worker->slots.items[i]];
        struct depth_slice *slice = &worker->slices.items[worker->slices.count++];

        *slice = (struct depth_slice){0};
        err = vec_append(&depth->pending, events->items, events->count);
        events->count = 0;
        if (!err && depth__is_due(depth))
            err = depth__cut(depth, settled_ns - pass->from_ns, slice);
    }
    return err;
}

static int sum_chunk(void *context, u32 worker_number, size_t number)
{
    struct pass *pass = context;
    struct worker *worker = &pass->workers[worker_number];
    struct request_filter *request_filter = &pass->request_filters[worker_number];
    struct request_chunk *chunk = pass->chunks.items[number];
    const struct request_record *records = NULL;

    if (!worker->host_totals) {
        worker->host_totals = request_totals__new(request_filter->session);
        worker->events = calloc(pass->slot_count, sizeof(*worker->events));
    }
    if (!worker->host_totals || !worker->events)
        return fail_memory();
    long rows = request_filter__decode(request_filter, chunk, &records);
    int err = (int)MIN(rows, 0);

    for (long row = 0; !err && row < rows; row++)
        err =
            take_record(pass, worker, request_filter, &records[row], request_chunk__id(chunk, row));
    pthread_mutex_lock(&pass->lock);
    err = err ? err : hand_in_events(pass, worker, number);
    pthread_mutex_unlock(&pass->lock);
    for (size_t i = 0; i < worker->slices.count; i++) {
        struct disk_sums *disk = worker->host_totals->disks[worker->slots.items[i]];
        int measured =
            depth_slice__measure(&worker->slices.items[i], &disk->depth_max, &disk->busy_ns);

        err = err ? err : measured;
    }
    worker->slices.count = worker->slots.count = 0;
    return err;
}

static int merge_disk(struct disk_sums *into, const struct disk_sums *from)
{
    into->in_flight_ns += from->in_flight_ns;
    into->busy_ns += from->busy_ns;
    into->depth_max = MAX(into->depth_max, from->depth_max);
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct cost_sums *sums;

        if (op_totals__merge(&into->ops[op], &from->ops[op]))
            return -ENOMEM;
        idmap_each(sums, &from->costs[op]) {
            struct cost_sums *merged = idmap__put(&into->costs[op], idmap__key(sums));

            if (!merged)
                return -ENOMEM;
            cost_sums__add(merged, sums);
        }
    }
    return 0;
}

static int finish_disk(struct pass *pass, struct request_totals *host_totals, size_t slot)
{
    struct depth_slice slice;
    int err = 0;

    for (const struct worker *worker = pass->workers; !err && worker < pass->workers + MAX_WORKERS;
         worker++) {
        if (worker->host_totals && worker->host_totals->disks[slot])
            err = request_totals__disk(host_totals, slot)
                      ? merge_disk(host_totals->disks[slot], worker->host_totals->disks[slot])
                      : -ENOMEM;
    }
    struct disk_sums *disk = host_totals->disks[slot];

    if (err || !disk)
        return err;
    err = depth__cut(&pass->depths[slot], pass->to_ns - pass->from_ns + 1, &slice);
    return err ? err : depth_slice__measure(&slice, &disk->depth_max, &disk->busy_ns);
}

static int pass__free(struct pass *pass, int err)
{
    for (struct worker *worker = pass->workers; worker < pass->workers + MAX_WORKERS; worker++) {
        for (size_t slot = 0; worker->events && slot < pass->slot_count; slot++)
            vec_free(&worker->events[slot]);
        free(worker->events);
        vec_free(&worker->slots);
        vec_free(&worker->slices);
        request_totals__free(worker->host_totals);
    }
    for (size_t slot = 0; pass->depths && slot < pass->slot_count; slot++)
        vec_free(&pass->depths[slot].pending);
    free(pass->depths);
    free(pass->done);
    vec_free(&pass->chunks);
    return request_filters__free(pass->request_filters, err);
}

struct flush_search {
    u32 host;
    s64 end_ns;
};

static int extend_to_write(void *context, const struct request *request)
{
    struct flush_search *search = context;

    for (size_t i = 0; request->host == search->host && i < request->part_count; i++) {
        if (origin__is_target(request->parts[i].origin))
            search->end_ns = MAX(search->end_ns, request__end(request));
    }
    return 0;
}

int request_totals__rates_end(struct session *session, u32 host, const struct filter *filter,
                              s64 *to_ns)
{
    struct filter writes = FILTER_ALL;
    s64 begin_ns;

    *to_ns = session__clip_to_run(session, host, filter->from_ns, filter->to_ns);
    session__span(session, host, &begin_ns, &writes.from_ns);
    if (!session__fact(session, host, "flush") || *to_ns == filter->to_ns)
        return 0;
    struct flush_search search = {host, writes.from_ns};

    writes.ops = 1 << OP_WRITE | 1 << OP_FLUSH;
    int err = requests__scan(session, &writes, REQUESTS_BEGUN, extend_to_write, &search,
                             sizeof(search), 1);

    if (filter->from_ns < search.end_ns)
        *to_ns = MIN(filter->to_ns, MIN(search.end_ns, session__end(session)));
    return err;
}

struct snapshot_scan {
    struct pass *pass;
    struct request_totals *host_totals;
    u32 host;
};

static int add_still_in_flight(void *context, const void *record, u32 host)
{
    const struct snapshot_scan *scan = context;
    const struct stuck_record *stuck = record;
    struct pass *pass = scan->pass;
    const struct session *session = pass->request_filters->session;
    const struct filter *filter = &pass->request_filters->filter;
    u64 span_ns = pass->to_ns - pass->from_ns, flight_ns = MIN(stuck->age_ns + 1, span_ns);

    if (host != scan->host || stuck->time_ns != filter->to_ns - 1 || stuck->kind != STUCK_REQUEST ||
        stuck->flags & STUCK_NO_REQUEST ||
        !filter__origin(filter, session__origin(session, stuck->origin)))
        return 0;
    size_t slot = session__disk_number(session, stuck->disk) + 1;
    struct disk_sums *disk = request_totals__disk(scan->host_totals, slot);
    int err = disk ? 0 : -ENOMEM;

    for (u32 i = 0; !err && i < stuck->count; i++) {
        disk->in_flight_ns += flight_ns;
        err = depth_events__add(&pass->depths[slot].pending, span_ns - flight_ns, span_ns);
    }
    return err;
}

int request_totals__scan(struct session *session, u32 host, const struct filter *filter,
                         struct request_totals **result)
{
    s64 to_ns;
    int err = request_totals__rates_end(session, host, filter, &to_ns);

    if (err)
        return err;
    struct request_totals *host_totals = request_totals__new(session);
    struct pass pass = {
        .request_filters = request_filters__new(session, filter, REQUESTS_IN_FLIGHT),
        .slot_count = session__disk_count(session) + 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };

    err = chunk_index__select(session__chunk_index(session, host), filter, REQUESTS_IN_FLIGHT,
                              &pass.chunks);
    session__span(session, host, &pass.from_ns, &pass.to_ns);
    pass.from_ns = MAX(pass.from_ns, MIN(filter->from_ns, to_ns));
    pass.to_ns = MAX(pass.from_ns, to_ns);
    pass.depths = calloc(pass.slot_count, sizeof(*pass.depths));
    pass.done = calloc(pass.chunks.count + 1, sizeof(*pass.done));
    if (!host_totals || !pass.request_filters || !pass.depths || !pass.done)
        err = fail_memory();
    /* A range by completion lacks the requests that outlast it. A snapshot at its end has them. */
    if (!err && filter->by_completion)
        err = session__scan_between(session, &stuck_type, filter->to_ns - 1, filter->to_ns,
                                    add_still_in_flight,
                                    &(struct snapshot_scan){&pass, host_totals, host});
    vec_sort(&pass.chunks, request_chunk__by_time);
    err = err ? err : parallel__run(pass.chunks.count, parallel__workers(), sum_chunk, &pass);
    for (size_t slot = 0; !err && slot < pass.slot_count; slot++)
        err = finish_disk(&pass, host_totals, slot);
    err = pass__free(&pass, err);
    if (err)
        request_totals__free(host_totals);
    else
        *result = host_totals;
    return err;
}
