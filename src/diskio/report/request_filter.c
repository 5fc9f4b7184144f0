#include "diskio/report/request_filter.h"

#include <string.h>

#include "query/definitions.h"
#include "query/histogram.h"

struct origin_match {
    const struct origin *origin;
    bool passes, own;
};

struct request_filter *request_filters__new(struct session *session, const struct filter *filter,
                                            enum request_span span)
{
    struct request_filter *request_filters =
        aligned_alloc(_Alignof(struct request_filter), MAX_WORKERS * sizeof(*request_filters));
    u8 *disk_choices = filter__choose_disks(filter, session);

    if (!request_filters || !disk_choices) {
        free(request_filters);
        free(disk_choices);
        error__set("out of memory");
        return NULL;
    }
    bool has_servers = false;

    for (size_t i = 0; i < session__disk_count(session); i++)
        has_servers |= session__disk_at(session, i)->server_pid != 0;
    for (size_t i = 0; i < MAX_WORKERS; i++)
        request_filters[i] = (struct request_filter){session,
                                                     *filter,
                                                     span,
                                                     .disk_choices = disk_choices,
                                                     .has_servers = has_servers,
                                                     .origin_matches = IDMAP(struct origin_match)};
    return request_filters;
}

int request_filters__free(struct request_filter *request_filters, int err)
{
    if (!request_filters)
        return err;
    if (err >= 0)
        err = definitions__status(session__definitions(request_filters->session));
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        cursor__free(request_filters[i].cursor);
        idmap__free(&request_filters[i].origin_matches);
        vec_free(&request_filters[i].parts);
    }
    free(request_filters->disk_choices);
    free(request_filters);
    return err;
}

/* A clock that ran backwards leaves a difference that has wrapped. */
static void check_times(const struct request_record *record, struct request *request)
{
    request->time_ns = MIN(MAX(record->time_ns, -MAX_TIME_NS), MAX_TIME_NS);
    request->timed = !(record->flags & REQUEST_BAD_TIME) &&
                     (record->queue_ns | record->device_ns) < HISTOGRAM_MAX / 2;
    request->queue_ns = request->timed ? record->queue_ns : 0;
    request->device_ns = request->timed ? record->device_ns : 0;
    request->throttle_ns =
        request->timed && record->throttle_ns < HISTOGRAM_MAX ? record->throttle_ns : 0;
    request->latency_ns = request->queue_ns + request->device_ns;
}

static bool passes_own_fields(const struct request_filter *request_filter,
                              const struct request *request)
{
    const struct filter *filter = &request_filter->filter;
    s64 first_ns = filter->by_completion ? request__end(request) : request->time_ns;
    s64 last_ns = request_filter->span == REQUESTS_BEGUN ? first_ns : request__end(request);
    s64 latency_ns = (s64)request->latency_ns;

    return first_ns < filter->to_ns && last_ns >= filter->from_ns &&
           (!filter->ops || (filter->ops >> request->op & 1)) &&
           request->record->bytes >= filter->min_bytes &&
           request->record->bytes <= filter->max_bytes && latency_ns >= filter->slower_than_ns &&
           latency_ns < filter->faster_than_ns &&
           (request->timed || filter->faster_than_ns == INT64_MAX);
}

static bool passes_disk(struct request_filter *request_filter, struct request *request)
{
    if (request->record->disk != request_filter->last_disk) {
        request_filter->last_disk = request->record->disk;
        request_filter->last_disk_slot =
            session__disk_number(request_filter->session, request_filter->last_disk) + 1;
    }
    size_t slot = request->disk_slot = request_filter->last_disk_slot;

    request->disk = slot ? session__disk_at(request_filter->session, slot - 1) : NULL;
    request->counted = !slot || request_filter->disk_choices[slot - 1] == DISK_COUNTED;
    return slot ? request_filter->disk_choices[slot - 1] != DISK_LEFT_OUT
                : !request_filter->filter.devices.count;
}

static const struct origin_match *judge_origin(struct request_filter *request_filter, u64 id)
{
    struct origin_match *match = idmap__put(&request_filter->origin_matches, id);

    if (match && !match->origin) {
        const struct origin *origin = session__origin(request_filter->session, id);
        struct filter with_own = request_filter->filter;

        with_own.with_own = true;
        *match = (struct origin_match){origin, filter__origin(&with_own, origin),
                                       origin->task && (origin->task->flags & TASK_OWN)};
    }
    return match;
}

static s64 checked_offset(u64 offset)
{
    return offset > INT64_MAX ? -1 : (s64)offset;
}

/*
 * Bytes that no listed origin claims get an unknown one; claims beyond the request's size are
 * scaled down. Origins without bytes, as of a flush, share its time equally.
 */
static size_t split(const struct request *request, struct request_part *parts)
{
    const struct request_record *record = request->record;
    size_t count = record->part_origins.count, largest = 0;
    u64 total = 0, before = 0;

    for (size_t i = 0; i < count; i++) {
        parts[i] = (struct request_part){
            .origin_id = record->part_origins.items[i],
            .bytes = MIN(record->part_bytes.items[i], UINT32_MAX),
            .offset = checked_offset(
                (i < record->part_offsets.count ? record->part_offsets.items[i] : 0) - 1),
        };
        total += parts[i].bytes;
    }
    if (total < record->bytes) {
        parts[count++] = (struct request_part){.bytes = record->bytes - total, .offset = -1};
        total = record->bytes;
    }
    for (size_t i = 1; i < count; i++) {
        if (parts[i].bytes > parts[largest].bytes ||
            (parts[i].bytes == parts[largest].bytes && parts[i].origin_id == record->origin &&
             parts[largest].origin_id != record->origin))
            largest = i;
    }
    parts[largest].largest = true;
    for (size_t i = 0; i < count; i++) {
        u64 weight = total ? parts[i].bytes : 1, weights = total ? total : count;

        parts[i].bytes = exact_share(record->bytes, before, weight, weights);
        parts[i].latency_ns = exact_share(request->latency_ns, before, weight, weights);
        before += weight;
    }
    return count;
}

static size_t list_parts(const struct request *request, struct request_part *parts)
{
    const struct request_record *record = request->record;

    if (record->part_origins.count && record->part_origins.count == record->part_bytes.count)
        return split(request, parts);
    parts[0] = (struct request_part){
        .origin_id = record->origin,
        .bytes = record->bytes,
        .latency_ns = request->latency_ns,
        .offset = record->flags & REQUEST_HAS_OFFSET ? checked_offset(request__offset(record)) : -1,
        .largest = true,
    };
    return 1;
}

static int judge_parts(struct request_filter *request_filter, struct request *request)
{
    if (vec_reserve(&request_filter->parts, request->record->part_origins.count + 1))
        return -ENOMEM;
    struct request_part *parts = request_filter->parts.items;
    size_t count = list_parts(request, parts), kept = 0;
    bool all_own = true;

    request->bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct origin_match *match = judge_origin(request_filter, parts[i].origin_id);
        struct request_part part = parts[i];

        if (!match)
            return -ENOMEM;
        all_own &= match->own;
        if (!match->passes)
            continue;
        part.origin = match->origin;
        request->bytes += part.bytes;
        bool leads = kept && !parts[0].largest && (part.largest || part.bytes > parts[0].bytes);

        if (leads)
            parts[kept] = parts[0];
        parts[leads ? 0 : kept] = part;
        kept++;
    }
    request->parts = parts;
    request->part_count = kept;
    if (!kept)
        return REQUEST_REJECTED;
    request->repeats_mount =
        request_filter->has_servers &&
        filter__repeats_mount(&request_filter->filter, request_filter->session,
                              request_filter->disk_choices, request->disk, parts[0].origin->task);
    if (request->repeats_mount && request_filter->filter.without_servers)
        return REQUEST_REJECTED;
    return all_own && !request_filter->filter.with_own ? REQUEST_OWN : REQUEST_ACCEPTED;
}

int request_filter__test(struct request_filter *request_filter, const struct request_record *record,
                         u64 id, struct request *request)
{
    request->record = record;
    request->id = id;
    request->host = id__host(id);
    request->op = record->op < OP_COUNT ? record->op : OP_OTHER;
    bool has_sector = request->op != OP_FLUSH && !(record->flags & REQUEST_REMOTE);

    request->sector = has_sector && record->sector <= INT64_MAX ? (s64)record->sector : -1;
    check_times(record, request);
    if (!passes_own_fields(request_filter, request) || !passes_disk(request_filter, request))
        return REQUEST_REJECTED;
    return judge_parts(request_filter, request);
}

long request_filter__decode(struct request_filter *request_filter, struct request_chunk *chunk,
                            const struct request_record **records)
{
    const void *decoded = NULL;

    if (!request_filter->cursor && !(request_filter->cursor = cursor__new()))
        return -ENOMEM;
    long rows = reader__decode(session__reader(request_filter->session, chunk->host), chunk->number,
                               &request_type, request_filter->cursor, &decoded);

    *records = decoded;
    if (rows < 0 || chunk->slowest_ns != UINT64_MAX)
        return rows;
    s64 end_ns = chunk->first_ns;
    u64 slowest_ns = 0;

    for (long row = 0; row < rows; row++) {
        struct request request;

        check_times(&(*records)[row], &request);
        end_ns = MAX(end_ns, request__end(&request));
        slowest_ns = MAX(slowest_ns, request.throttle_ns + request.latency_ns);
    }
    chunk->end_ns = end_ns;
    chunk->slowest_ns = slowest_ns;
    return rows;
}

int request_filter__visit(struct request_filter *request_filter, struct request_chunk *chunk,
                          request_visitor visit, void *context)
{
    const struct request_record *records = NULL;
    long rows = request_filter__decode(request_filter, chunk, &records);
    int status = (int)MIN(rows, 0);

    for (long row = 0; !status && row < rows; row++) {
        struct request request;
        int selection = request_filter__test(request_filter, &records[row],
                                             request_chunk__id(chunk, row), &request);

        status = selection == REQUEST_ACCEPTED ? visit(context, &request) : MIN(selection, 0);
    }
    return status;
}

struct held_request held_request__key(const struct request *request)
{
    return (struct held_request){
        .time_ns = request->time_ns,
        .latency_ns = request->latency_ns,
        .slowness_ns = request->throttle_ns + request->latency_ns,
        .id = request->id,
    };
}

/* The three lists share one block, which the first points at. */
int held_requests__add(held_requests *list, struct held_request key,
                       const struct request_record *record)
{
    struct list *lists[] = {&key.record.part_origins, &key.record.part_bytes,
                            &key.record.part_offsets};
    size_t words =
        record->part_origins.count + record->part_bytes.count + record->part_offsets.count;

    if (vec_reserve(list, list->count + 1))
        return -ENOMEM;
    u64 *block = words ? malloc(words * sizeof(u64)) : NULL;

    if (words && !block)
        return fail_memory();
    key.record = *record;
    key.record.part_origins.items = block ? record->part_origins.items : NULL;
    for (size_t i = 0; block && i < ARRAY_SIZE(lists); block += lists[i++]->count) {
        vec__copy(block, lists[i]->items, lists[i]->count * sizeof(u64));
        lists[i]->items = block;
    }
    list->items[list->count++] = key;
    return 0;
}

void held_requests__cut(held_requests *list, size_t count)
{
    while (list->count > count)
        free((void *)list->items[--list->count].record.part_origins.items);
}

void held_requests__free(held_requests *list)
{
    held_requests__cut(list, 0);
    vec_free(list);
}

int request_filter__restore(struct request_filter *request_filter, const struct held_request *held,
                            struct request *request)
{
    int selection = request_filter__test(request_filter, &held->record, held->id, request);

    return MIN(selection, 0);
}
