#include "correlate/advice/episode_io.h"

#include "correlate/advice/seen_delays.h"
#include "diskio/report/requests.h"

#define SHORTEST_BIN_NS (5 * NS_PER_MS)
#define MOST_BINS 4096
#define SHORTEST_MARGIN_NS (500 * NS_PER_MS)
#define LONGEST_MARGIN_NS (2 * NS_PER_S)
#define LEAST_LONG_NS (250 * NS_PER_MS)
#define LONG_FACTOR 8 /* over the disk's quicker requests */
#define QUICK_PERCENTILE 10
#define SMALL_REQUEST_BYTES (128 * KIB)
/* Of a slow disk. */
#define WRITE_NS_PER_BYTE 20
#define DISCARD_NS_PER_BYTE 1

struct io_scan {
    struct episode_io *io;
    const struct rule_context *ctx;
    u32 host;
    struct idmap load_places;
    u64 most_held_ns;
    u8 *disk_choices;
};

static double long_request_ns(const struct rule_context *ctx, const struct disk_record *disk)
{
    struct op_totals all = {0};
    double ns = LEAST_LONG_NS;

    vec_each(totals, &ctx->disks) {
        if (totals->disk == disk && !disk_totals__sum(totals, &all) && all.latency.count > 1)
            ns = MAX(ns,
                     LONG_FACTOR * (double)histogram__percentile(&all.latency, QUICK_PERCENTILE));
    }
    histogram__free(&all.latency);
    return ns;
}

static struct disk_activity *disk_of(struct io_scan *scan, const struct disk_record *record)
{
    vec_each(known, &scan->io->disks) {
        if ((*known)->disk == record)
            return *known;
    }
    struct disk_activity *disk =
        calloc(1, sizeof(*disk) + scan->io->bins.count * sizeof(struct disk_bin));

    if (!disk || vec_push(&scan->io->disks, disk)) {
        free(disk);
        return NULL;
    }
    disk->disk = record;
    disk->bins = (struct disk_bin *)(disk + 1);
    disk->long_ns = long_request_ns(scan->ctx, record);
    return disk;
}

static void add_share(float *share, struct time_bins bins, size_t bin, struct span span)
{
    *share = (float)MIN(
        *share + span__overlap_ns(span, bins__span(bins, bin)) / (double)bins__step_ns(bins), 1);
}

static void add_traffic(struct traffic_sums *sums, double count, double bytes, double ns)
{
    sums->count += count;
    sums->bytes += bytes;
    sums->ns += ns;
}

static void note_held(struct io_scan *scan, const struct request *request)
{
    struct episode_io *io = scan->io;
    struct span held = {request->time_ns - (s64)request->throttle_ns, request->time_ns};

    if (!span__overlap_ns(held, io->bins.span) ||
        !rule_context__is_subject(scan->ctx, request->parts[0].origin))
        return;
    bins_each(bin, io->bins, held)
        add_share(&io->held[bin], io->bins, bin, held);
    if (request->throttle_ns > scan->most_held_ns) {
        scan->most_held_ns = request->throttle_ns;
        io->most_held = request->parts[0].origin;
        io->held_disk = request->disk;
    }
}

/* NULL when out of memory. */
static struct origin_load *load_of(struct io_scan *scan, const struct origin *origin,
                                   const struct task_record *submitter,
                                   const struct disk_activity *disk)
{
    struct episode_io *io = scan->io;
    size_t *place = idmap__put(
        &scan->load_places,
        hash_add(hash_add(hash_add(0, (uintptr_t)origin), (uintptr_t)submitter), (uintptr_t)disk));

    if (!place || (!*place && vec_push(&io->loads, (struct origin_load){origin, submitter, disk})))
        return NULL;
    *place = *place ?: io->loads.count;
    return &io->loads.items[*place - 1];
}

static int add_loads(struct io_scan *scan, const struct request *request,
                     const struct disk_activity *disk, struct span span, enum period period)
{
    const struct task_record *submitter =
        session__task(scan->ctx->session, request->record->submitter);

    for (const struct request_part *part = request->parts;
         part < request->parts + request->part_count; part++) {
        struct origin_load *load = load_of(scan, part->origin, submitter, disk);

        if (!load)
            return -ENOMEM;
        add_traffic(&load->sums[period], part->largest, (double)part->bytes,
                    (double)part->latency_ns);
        if (period == IN_EPISODE) {
            load->read_bytes += request->op == OP_READ ? (double)part->bytes : 0;
            span__cover(&load->active, span);
        }
    }
    return 0;
}

static int take_request(void *context, const struct request *request)
{
    struct io_scan *scan = context;
    struct time_bins bins = scan->io->bins;
    bool by_cgroup = request->record->flags & REQUEST_CGROUP_THROTTLED;

    if (request->host != scan->host || !request->timed || !request->disk)
        return 0;
    if (by_cgroup)
        note_held(scan, request);
    struct disk_activity *disk = disk_of(scan, request->disk);
    struct span span = {request->time_ns - (by_cgroup ? 0 : (s64)request->throttle_ns),
                        request__end(request)};
    enum period period = span.end_ns <= bins.span.begin_ns   ? BEFORE_EPISODE
                         : span.begin_ns >= bins.span.end_ns ? AFTER_EPISODE
                                                             : IN_EPISODE;

    if (!disk)
        return fail_memory();
    disk->is_layer = !request->counted;
    if (request__is_for_lock(request->record))
        return 0;
    add_traffic(&disk->sums[period], 1, (double)request->bytes, span__ns(span));
    add_traffic(&(period == IN_EPISODE
                      ? disk->inside
                      : disk->outside)[request->op][size_range__of(request->bytes)],
                1, (double)request->bytes, span__ns(span));
    if (period != AFTER_EPISODE && request->op != OP_READ)
        disk->drain_ns += (double)request->bytes *
                          (request->op == OP_WRITE ? WRITE_NS_PER_BYTE : DISCARD_NS_PER_BYTE);
    if (period == IN_EPISODE) {
        bool stuck = (double)request->device_ns >= disk->long_ns &&
                     (double)request->bytes <= SMALL_REQUEST_BYTES && request->op != OP_FLUSH;

        bins_each(bin, bins, span) {
            add_share(&disk->bins[bin].in_flight, bins, bin, span);
            disk->bins[bin].longest_ns = MAX(disk->bins[bin].longest_ns, (float)span__ns(span));
            /* A close on a remote mount sends what was written. */
            if (request->op == OP_FLUSH || request->op == OP_DISCARD ||
                request->record->syscall == SYSCALL_close)
                add_share(&disk->bins[bin].draining, bins, bin, span);
            if (stuck)
                add_share(&disk->bins[bin].stuck, bins, bin, span);
        }
        struct disk_bin *last = &disk->bins[bins__at(bins, span.end_ns)];

        last->completions++;
        last->quick_completions += span__ns(span) < disk->long_ns / LONG_FACTOR;
    }
    return add_loads(scan, request, disk, span, period);
}

/* It may have been seen many times, and may have a record too, so its shares are not added up. */
static int take_open_request(void *context, const void *record, u32 host)
{
    const struct stuck_record *stuck = record;
    struct io_scan *scan = context;
    const struct session *session = scan->ctx->session;
    struct time_bins bins = scan->io->bins;
    struct span span = stuck__span(stuck);

    if (host != scan->host || !span__overlap_ns(span, bins.span) ||
        !seen_delays__is_open_request(scan->ctx, stuck, host))
        return 0;
    struct disk_activity *disk = disk_of(scan, session__disk(session, stuck->disk));

    if (!disk)
        return fail_memory();
    disk->is_layer = scan->disk_choices[session__disk_number(session, stuck->disk)] != DISK_COUNTED;
    bins_each(index, bins, span) {
        struct disk_bin *bin = &disk->bins[index];
        float share = 0;

        add_share(&share, bins, index, span);
        bin->in_flight = MAX(bin->in_flight, share);
        bin->longest_ns = MAX(bin->longest_ns, (float)span__ns(span));
        if (stuck->op == OP_FLUSH || stuck->op == OP_DISCARD)
            bin->draining = MAX(bin->draining, share);
        else if ((double)stuck->bytes <= SMALL_REQUEST_BYTES && span__ns(span) >= disk->long_ns)
            bin->stuck = MAX(bin->stuck, share);
    }
    const struct origin *origin = session__origin(session, stuck->origin);

    if (!origin)
        return 0;
    struct origin_load *load = load_of(scan, origin, NULL, disk);

    if (!load)
        return -ENOMEM;
    /* It has moved nothing, but tells which disk its thread waits for. */
    load->sums[IN_EPISODE].ns = MAX(load->sums[IN_EPISODE].ns, span__ns(span));
    span__cover(&load->active, span);
    return 0;
}

bool disk_activity__next_silence(const struct disk_activity *disk, struct time_bins bins,
                                 size_t *first, size_t *end)
{
    for (*first = *end; *first < bins.count; *first = ++*end) {
        double least_ns = MIN(disk->long_ns, SURE_SILENCE_NS);

        while (*end < bins.count && !disk->bins[*end].completions &&
               disk->bins[*end].in_flight > 1 - IDLE_SHARE)
            ++*end;
        if (disk->bins[*first].draining > 0.5)
            least_ns += disk->drain_ns;
        if ((double)(*end - *first) * (double)bins__step_ns(bins) >= least_ns)
            return true;
    }
    return false;
}

/* As a suspended volume does: no request beneath it took half as long as one of its silences. */
static bool stalled_by_itself(const struct episode_io *io, const struct disk_activity *layer)
{
    for (size_t first, end = 0; disk_activity__next_silence(layer, io->bins, &first, &end);) {
        double beneath_ns = 0;

        vec_each(disk, &io->disks) {
            for (size_t bin = first; !(*disk)->is_layer && bin < end; bin++)
                beneath_ns = MAX(beneath_ns, (*disk)->bins[bin].longest_ns);
        }
        if (2 * beneath_ns < (double)(end - first) * (double)bins__step_ns(io->bins) &&
            io->held[(first + end) / 2] <= 0.5)
            return true;
    }
    return false;
}

static void drop_disk(struct episode_io *io, size_t index)
{
    struct disk_activity *disk = io->disks.items[index];
    size_t kept = 0;

    vec_each(load, &io->loads) {
        if (load->disk != disk)
            io->loads.items[kept++] = *load;
    }
    io->loads.count = kept;
    io->disks.items[index] = io->disks.items[--io->disks.count];
    free(disk);
}

/* Their delays have their reason on the disks beneath. */
static void drop_passive_layers(struct episode_io *io)
{
    for (size_t i = io->disks.count; i--;) {
        if (io->disks.items[i]->is_layer && !stalled_by_itself(io, io->disks.items[i]))
            drop_disk(io, i);
    }
}

/* A call that stands in for requests may be any number of them. */
static void mark_silent_servers(struct episode_io *io)
{
    vec_each(disk, &io->disks) {
        if (!disk__is_remote((*disk)->disk) || !mount__shows_traffic((*disk)->disk))
            continue;
        for (size_t bin, end = 0; disk_activity__next_silence(*disk, io->bins, &bin, &end);) {
            while (bin < end)
                (*disk)->bins[bin++].silent = true;
        }
    }
}

static u64 call_key(u32 thread, const struct stack *stack)
{
    return hash_add(hash_add(0, thread), (uintptr_t)stack);
}

static int take_call(void *context, const void *record, u32 host)
{
    const struct call_record *call = record;
    struct io_scan *scan = context;
    const struct session *session = scan->ctx->session;
    double ns = span__overlap_ns(span__of(call->time_ns, call->duration_ns), scan->io->bins.span);

    if (host != scan->host || ns < NS_PER_MS)
        return 0;
    long thread =
        account__find_thread(&scan->ctx->account, host, session__task(session, call->task));

    if (thread < 0)
        return 0;
    struct slow_call *longest =
        idmap__put(&scan->io->calls, call_key(thread, session__stack(session, call->stack)));

    if (longest && ns > longest->ns)
        *longest =
            (struct slow_call){session__file(session, call->file),
                               ns,
                               call->syscall == SYSCALL_sync || call->syscall == SYSCALL_syncfs,
                               !(call->flags & CALL_ON_DEVICE) &&
                                   (call__moves_data(call->call) || call->call == CALL_SYNC),
                               call->call != CALL_SYNC && call->call != CALL_CLOSE &&
                                   (double)call->size <= SMALL_REQUEST_BYTES,
                               call->call == CALL_LOCK && !(call->flags & CALL_NEVER_QUEUES)};
    return longest ? 0 : -ENOMEM;
}

/* `monitor` has no calls, but sees the file of a blocked thread. */
static int take_sight(void *context, const void *record, u32 host)
{
    const struct stuck_record *stuck = record;
    struct io_scan *scan = context;
    const struct session *session = scan->ctx->session;
    double ns = span__overlap_ns(stuck__span(stuck), scan->io->bins.span);
    long thread =
        account__find_thread(&scan->ctx->account, host, session__task(session, stuck->task));

    if (host != scan->host || stuck->kind != STUCK_THREAD || thread < 0 || !ns ||
        !session__is_monitored(session, host))
        return 0;
    struct slow_call *longest =
        idmap__put(&scan->io->calls, call_key(thread, session__stack(session, stuck->stack)));

    if (longest && ns > longest->ns)
        *longest = (struct slow_call){session__file(session, stuck->file), ns,
                                      stuck->wait_kind == WAIT_SYNC && !stuck->file};
    return longest ? 0 : -ENOMEM;
}

const struct slow_call *episode_io__call(const struct episode_io *io, const struct delay *delay)
{
    static const struct slow_call unknown;

    return idmap__find(&io->calls, call_key(delay->thread, delay->stack)) ?: &unknown;
}

int episode_io__read(struct episode_io *io, const struct rule_context *ctx,
                     const struct episode *episode)
{
    struct span span = episode->span;
    s64 length_ns = span.end_ns - span.begin_ns,
        margin_ns = MIN(MAX(length_ns, SHORTEST_MARGIN_NS), LONGEST_MARGIN_NS), begin_ns, end_ns;
    struct io_scan scan = {io, ctx, episode->first->host, IDMAP(size_t)};
    struct filter around = FILTER_ALL;

    session__span(ctx->session, scan.host, &begin_ns, &end_ns);
    around.devices = ctx->filter->devices;
    around.from_ns = span.begin_ns - margin_ns;
    around.to_ns = span.end_ns + margin_ns;
    around.with_own = true;
    *io = (struct episode_io){{span, MIN(length_ns / SHORTEST_BIN_NS + 1, MOST_BINS)},
                              .calls = IDMAP(struct slow_call)};
    io->periods_ns[BEFORE_EPISODE] =
        (double)session__recorded_ns(ctx->session, scan.host, around.from_ns, span.begin_ns);
    io->periods_ns[IN_EPISODE] = span__ns(span);
    io->periods_ns[AFTER_EPISODE] = (double)session__recorded_ns(
        ctx->session, scan.host, span.end_ns, MAX(MIN(around.to_ns, end_ns), span.end_ns));
    io->held = calloc(io->bins.count, sizeof(*io->held));
    scan.disk_choices = filter__choose_disks(&around, ctx->session);
    int err = io->held && scan.disk_choices
                  ? requests__scan(ctx->session, &around, REQUESTS_IN_FLIGHT, take_request, &scan,
                                   sizeof(scan), 1)
                  : fail_memory();

    err = err
              ?: session__scan_between(ctx->session, &stuck_type,
                                       MAX(span.begin_ns, end_ns - LAST_SIGHTS_NS), INT64_MAX,
                                       take_open_request, &scan);
    idmap__free(&scan.load_places);
    free(scan.disk_choices);
    if (!err) {
        drop_passive_layers(io);
        mark_silent_servers(io);
    }
    err = err
              ?: session__scan_between(ctx->session, &stuck_type, span.begin_ns, around.to_ns,
                                       take_sight, &scan);
    return err
               ?: session__scan_between(ctx->session, &call_type, around.from_ns, span.end_ns,
                                        take_call, &scan);
}

void episode_io__free(struct episode_io *io)
{
    vec_each(disk, &io->disks)
        free(*disk);
    vec_free(&io->disks);
    vec_free(&io->loads);
    idmap__free(&io->calls);
    free(io->held);
}
