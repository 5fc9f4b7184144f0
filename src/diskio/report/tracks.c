/* The tracks of block requests and of writer stalls. */
#include <math.h>

#include "diskio/report/latency_tracks.h"
#include "diskio/report/requests.h"
#include "diskio/report/totals.h"
#include "query/tracks.h"

/* Each worker sums into tracks of its own, which is too much memory beyond this many intervals. */
#define MOST_PARALLEL_INTERVALS 65536

enum quantity {
    QUEUE_DEPTH,
    IOPS,
    READ_BYTES,
    WRITE_BYTES,
    QUANTITY_COUNT,
};

static const struct {
    const char *name, *unit;
} quantities[QUANTITY_COUNT] = {
    {"queue_depth", ""},
    {"iops", "1/s"},
    {"read_bytes", "B/s"},
    {"write_bytes", "B/s"},
};

struct disk_tracks {
    struct track *of[QUANTITY_COUNT];
    u64 requests, untimed;
    struct interval_latencies latencies;
};

struct worker {
    struct tracks tracks;
    struct disk_tracks *disks; /* by slot */
};

static int get_tracks(struct tracks *tracks, u32 host, const struct disk_record *disk,
                      enum quantity first, struct disk_tracks *result)
{
    for (enum quantity i = first; i < QUANTITY_COUNT; i++) {
        result->of[i] = tracks__get(tracks, host, quantities[i].unit, "%s:%s", quantities[i].name,
                                    disk ? disk->name : "unknown");
        if (!result->of[i])
            return -ENOMEM;
    }
    return 0;
}

/* A request counts towards the rates when it completes, as in the kernel's statistics. */
static int add_request(void *context, const struct request *request)
{
    struct worker *worker = context;
    struct disk_tracks *disk = &worker->disks[request->disk_slot];
    s64 end_ns = request__end(request);

    if (!disk->of[0] &&
        get_tracks(&worker->tracks, request->host, request->disk, QUEUE_DEPTH, disk))
        return -ENOMEM;
    disk->requests++;
    disk->untimed += !request->timed;
    tracks__add_level(&worker->tracks, disk->of[QUEUE_DEPTH], request->time_ns, end_ns, 1);
    if (request->record->flags & REQUEST_UNFINISHED)
        return 0;
    tracks__add_amount(&worker->tracks, disk->of[IOPS], end_ns, end_ns, 1);
    if (request->op == OP_READ || request->op == OP_WRITE)
        tracks__add_amount(&worker->tracks,
                           disk->of[request->op == OP_READ ? READ_BYTES : WRITE_BYTES], end_ns,
                           end_ns, (double)request->bytes);
    return request->timed ? interval_latencies__add(&disk->latencies, &worker->tracks, end_ns,
                                                    request->latency_ns)
                          : 0;
}

/* An interval without events is 0 if the host was recording, and unknown if not. */
static void zero_recorded(const struct session *session, const struct tracks *tracks,
                          struct track *track)
{
    for (size_t i = 0; i < tracks->intervals; i++) {
        s64 from_ns = tracks->from_ns + (s64)i * tracks->interval_ns;
        s64 to_ns = from_ns + MIN(tracks->interval_ns, tracks->to_ns - from_ns);

        if (isnan(track->values[i]) && session__recorded_ns(session, track->host, from_ns, to_ns))
            track->values[i] = 0;
    }
}

static int merge_slot(struct session *session, struct tracks *tracks, const struct worker *worker,
                      size_t slot, enum quantity first)
{
    const struct disk_tracks *from = &worker->disks[slot];
    struct disk_tracks into;

    if (!from->of[0])
        return 0;
    if (get_tracks(tracks, from->of[0]->host, slot ? session__disk_at(session, slot - 1) : NULL,
                   first, &into))
        return -ENOMEM;
    for (enum quantity quantity = first; quantity < QUANTITY_COUNT; quantity++) {
        double *sums = into.of[quantity]->values;

        for (size_t i = 0; i < tracks->intervals; i++) {
            double value = from->of[quantity]->values[i];

            sums[i] = isnan(value) ? sums[i] : value + (isnan(sums[i]) ? 0 : sums[i]);
        }
        zero_recorded(session, tracks, into.of[quantity]);
    }
    return 0;
}

/* Frees the workers' latencies for this slot, even if `err` is set. */
static int draw_latencies(struct session *session, struct tracks *tracks, struct worker *workers,
                          u32 count, size_t slot, int err)
{
    struct interval_latencies all = {0};
    u32 host = 0;

    for (u32 i = 0; i < count && workers[i].disks; i++) {
        struct disk_tracks *disk = &workers[i].disks[slot];

        host = disk->of[0] ? disk->of[0]->host : host;
        err = err ? err : interval_latencies__merge(&all, &disk->latencies);
        interval_latencies__free(&disk->latencies);
    }
    if (!err)
        err = interval_latencies__draw(
            &all, tracks, host, slot ? session__disk_at(session, slot - 1)->name : "unknown");
    interval_latencies__free(&all);
    return err;
}

struct lost_scan {
    struct session *session;
    const struct filter *filter;
    struct tracks *tracks;
    u8 *disk_choices;
    struct idmap touched; /* each struct track *, by its address */
};

static int spread_lost(struct lost_scan *scan, struct track *track, s64 found_ns, u64 amount)
{
    struct track **touched = track ? idmap__put(&scan->touched, (uintptr_t)track) : NULL;
    s64 begin_ns, end_ns;

    if (!touched)
        return -ENOMEM;
    *touched = track;
    session__span(scan->session, track->host, &begin_ns, &end_ns);
    end_ns = MIN(MAX(found_ns, begin_ns), end_ns);
    tracks__add_amount(scan->tracks, track, MAX(begin_ns, end_ns - UNRECORDED_INTERVAL_NS), end_ns,
                       (double)amount);
    return 0;
}

static int add_lost(void *context, const void *stored, u32 host)
{
    struct lost_scan *scan = context;
    const struct unrecorded_record *record = stored;
    long number = session__disk_number(scan->session, record->disk);
    enum op op = record->op < OP_COUNT ? record->op : OP_OTHER;
    u32 ops = scan->filter->ops;
    struct disk_tracks into;

    if (!record->lost || (ops && !(ops >> op & 1)) ||
        (number < 0 ? scan->filter->devices.count : scan->disk_choices[number] == DISK_LEFT_OUT))
        return 0;
    const struct disk_record *disk = number < 0 ? NULL : session__disk_at(scan->session, number);
    const u64 amounts[QUANTITY_COUNT] = {
        [IOPS] = record->lost,
        [READ_BYTES] = op == OP_READ ? record->lost_bytes : 0,
        [WRITE_BYTES] = op == OP_WRITE ? record->lost_bytes : 0,
    };
    int err = get_tracks(scan->tracks, host, disk, IOPS, &into);

    for (enum quantity i = IOPS; !err && i < QUANTITY_COUNT; i++)
        err = spread_lost(scan, into.of[i], record->time_ns, amounts[i]);
    if (err)
        return err;
    return spread_lost(
        scan,
        tracks__get(scan->tracks, host, "1/s", "lost_requests:%s", disk ? disk->name : "unknown"),
        record->time_ns, record->lost);
}

/* Lost requests count towards the rates, spread over the stretch before they were found. */
static int fill_lost(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct lost_scan scan = {session, filter, tracks, .touched = IDMAP(struct track *)};
    struct track **track;

    if (!filter__admits_lost(filter))
        return 0;
    if (!(scan.disk_choices = filter__choose_disks(filter, session)))
        return -ENOMEM;
    int err = session__scan_between(session, &unrecorded_type, tracks->from_ns, INT64_MAX, add_lost,
                                    &scan);

    idmap_each(track, &scan.touched)
        zero_recorded(session, tracks, *track);
    idmap__free(&scan.touched);
    free(scan.disk_choices);
    return err;
}

static int fill_block(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct worker workers[MAX_WORKERS] = {0};
    u32 count = tracks->intervals > MOST_PARALLEL_INTERVALS ? 1 : parallel__workers();
    size_t slots = session__disk_count(session) + 1;
    int err = 0;

    for (u32 i = 0; i < count; i++) {
        workers[i].tracks =
            (struct tracks){tracks->from_ns, tracks->to_ns, tracks->interval_ns, tracks->intervals};
        if (!(workers[i].disks = calloc(slots, sizeof(struct disk_tracks))))
            err = fail_memory();
    }
    if (!err)
        err = requests__scan(session, filter, REQUESTS_IN_FLIGHT, add_request, workers,
                             sizeof(*workers), count);
    for (size_t slot = 0; slot < slots; slot++) {
        u64 requests = 0, untimed = 0;

        for (u32 i = 0; !err && i < count; i++) {
            requests += workers[i].disks[slot].requests;
            untimed += workers[i].disks[slot].untimed;
        }
        for (u32 i = 0; !err && i < count; i++)
            err = merge_slot(session, tracks, &workers[i], slot,
                             depth_is_known(requests, untimed) ? QUEUE_DEPTH : IOPS);
        err = draw_latencies(session, tracks, workers, count, slot, err);
    }
    for (u32 i = 0; i < count; i++) {
        tracks__free(&workers[i].tracks);
        free(workers[i].disks);
    }
    return err ?: fill_lost(session, filter, tracks);
}

static int extend_to_request(void *context, const struct request *request)
{
    s64 *end_ns = context;
    bool unfinished = request->record->flags & REQUEST_UNFINISHED;

    *end_ns = MAX(*end_ns, (unfinished ? request->time_ns : request__end(request)) + 1);
    return 0;
}

/* Other filters are left out, so that timelines of one result can be laid side by side. */
static int extend_block(struct session *session, const struct filter *filter, s64 *end_ns)
{
    struct filter late = FILTER_ALL;
    s64 ends_ns[MAX_WORKERS] = {0};

    late.from_ns = *end_ns;
    late.with_own = filter->with_own;
    int err = requests__scan(session, &late, REQUESTS_IN_FLIGHT, extend_to_request, ends_ns,
                             sizeof(*ends_ns), parallel__workers());

    for (size_t i = 0; i < MAX_WORKERS; i++)
        *end_ns = MAX(*end_ns, ends_ns[i]);
    return err;
}

const struct track_source block_track_source = {TRACKS_IO + 2, fill_block, extend_block};

struct stall_scan {
    struct session *session;
    const struct filter *filter;
    struct tracks *tracks;
};

static int add_stall(void *context, const void *record, u32 host)
{
    const struct stall_scan *scan = context;
    const struct stall_record *stall = record;
    s64 end_ns;

    if (!filter__origin(scan->filter, session__origin(scan->session, stall->origin)) ||
        __builtin_add_overflow(stall->time_ns, stall->duration_ns, &end_ns))
        return 0;
    struct track *track = tracks__get(scan->tracks, host, "", "stalled_writers");

    if (track)
        tracks__add_level(scan->tracks, track, stall->time_ns, end_ns, 1);
    return track ? 0 : -ENOMEM;
}

static int fill_stalls(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    size_t first = tracks->list.count;
    int err = session__scan_between(session, &stall_type, INT64_MIN, tracks->to_ns, add_stall,
                                    &(struct stall_scan){session, filter, tracks});

    for (size_t i = first; i < tracks->list.count; i++)
        zero_recorded(session, tracks, tracks->list.items[i]);
    return err;
}

const struct track_source stalls_track_source = {TRACKS_IO + 3, fill_stalls};
