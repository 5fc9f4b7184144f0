#include "correlate/overlap/overlap.h"

#include "query/tracks.h"
#include "result/records/waits.h"

#define MIN_HELD_SLICES 1024
#define MIN_SAMPLED_CHUNKS 4
/* Bounds the work for one request. The waits of its thread still cover a longer one. */
#define MAX_REQUEST_NS (600 * NS_PER_S)

struct slice {
    u64 process;
    s64 time_ns;
    u32 host;
    u64 running[SLICE_WORDS], blocked[SLICE_WORDS], in_flight[SLICE_WORDS];
};

/* A chunk of activity or of requests. */
struct piece {
    s64 first_ns;
    size_t chunk;
    bool is_requests;
};

typedef VEC(struct piece) piece_list;

struct overlap_scan {
    struct overlap *overlap;
    struct session *session;
    const struct filter *filter;
    /* Each host's instants lie on its own clock. This is the time of its instant 0. */
    s64 zero_ns[MAX_HOSTS];
    double scale[MAX_HOSTS]; /* its requests, over those that were read */
    struct idmap slices;     /* only those that a chunk yet to be read may add to */
    struct idmap added;      /* u64[PHASES] for each process; see sum_slice */
    struct tracks *tracks;   /* NULL unless they are wanted */
    struct track *phases[MAX_HOSTS][PHASE_NEITHER];
};

static s64 floor_divide(s64 value, s64 divisor)
{
    return value / divisor - (value % divisor < 0);
}

static struct slice *slice_at(struct overlap_scan *scan, u32 host, u64 process, s64 number)
{
    struct slice *slice = idmap__put(&scan->slices, hash_add(process, number));

    if (slice) {
        slice->process = process;
        slice->host = host;
        slice->time_ns = scan->zero_ns[host] + number * SLICE_NS;
    }
    return slice;
}

static int take_span(void *context, const void *record, u32 host)
{
    const struct thread_span_record *thread = record;
    struct overlap_scan *scan = context;
    const struct task_record *task = spans__task(scan->session, scan->filter, thread->task);
    struct span span = span__clip(span__of(thread->time_ns, thread->duration_ns), scan->filter);

    if (!task || span.end_ns <= span.begin_ns)
        return 0;
    struct process_overlap *process =
        idmap__put(&scan->overlap->processes, process_key(host, task));

    if (!process)
        return fail_memory();
    if (!process->task)
        *process = (struct process_overlap){host, task, span};
    process->task = task__later(process->task, task);
    process->life.begin_ns = MIN(process->life.begin_ns, span.begin_ns);
    process->life.end_ns = MAX(process->life.end_ns, span.end_ns);
    return 0;
}

static void add_words(u64 *words, struct list list)
{
    for (size_t i = 0; i < MIN(list.count, SLICE_WORDS); i++)
        words[i] |= list.items[i];
}

static int take_activity(struct overlap_scan *scan, const struct activity_record *activity,
                         u32 host)
{
    const struct task_record *task = spans__task(scan->session, scan->filter, activity->task);
    struct span span = span__of(activity->time_ns, SLICE_NS);
    s64 number = floor_divide(span.begin_ns - scan->zero_ns[host], SLICE_NS);

    if (!task || span__share(span, scan->filter) <= 0)
        return 0;
    struct slice *slice = slice_at(scan, host, process_key(host, task), number);

    if (!slice)
        return fail_memory();
    add_words(slice->running, activity->running);
    add_words(slice->blocked, activity->blocked);
    return 0;
}

static int take_request(struct overlap_scan *scan, const struct request_record *request, u32 host)
{
    struct span span = request__span(request);
    s64 zero_ns = scan->zero_ns[host];
    s64 first = floor_divide(span.begin_ns - zero_ns, INSTANT_NS) + 1;
    s64 end =
        floor_divide(MIN(span.end_ns, span.begin_ns + MAX_REQUEST_NS) - zero_ns, INSTANT_NS) + 1;

    if (first >= end || request->flags & REQUEST_BAD_TIME)
        return 0;
    const struct origin *origin = session__origin(scan->session, request->origin);

    if (!origin->task || origin->cause == CAUSE_WRITEBACK || origin->cause == CAUSE_JOURNAL)
        return 0;
    u64 process = process_key(host, origin->task);

    if (!idmap__find(&scan->overlap->processes, process))
        return 0;
    for (s64 number = floor_divide(first, SLICE_INSTANTS); number * SLICE_INSTANTS < end;
         number++) {
        struct slice *slice = slice_at(scan, host, process, number);

        if (!slice)
            return fail_memory();
        for (int word = 0; word < SLICE_WORDS; word++)
            slice->in_flight[word] |= instants__mask(number * SLICE_WORDS + word, first, end);
    }
    return 0;
}

/* The chunk's rows if it holds requests that can reach into the filter's range; else 0. */
static u32 request_rows(const struct overlap_scan *scan, struct chunk_info info)
{
    const struct filter *filter = scan->filter;
    bool in_range = info.first_ns < filter->to_ns &&
                    span__of(info.last_ns, MAX_REQUEST_NS).end_ns >= filter->from_ns;

    return in_range && !strcmp(info.type, request_type.name) ? info.rows : 0;
}

static int by_time(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;

    return (a->first_ns > b->first_ns) - (a->first_ns < b->first_ns);
}

/*
 * Lists the chunks to read, earliest first: all activity, and every chunk of requests, or evenly
 * spaced ones if there are too many.
 */
static int choose_pieces(struct overlap_scan *scan, u32 host, u64 max_requests, piece_list *pieces)
{
    struct reader *reader = session__reader(scan->session, host);
    u64 chunks = 0, rows = 0, chosen = 0, stride = 1, seen = 0;
    int err = 0;

    for (size_t chunk = 0; chunk < reader__chunk_count(reader); chunk++) {
        u32 count = request_rows(scan, reader__chunk(reader, chunk));

        chunks += count > 0;
        rows += count;
    }
    if (max_requests && rows > max_requests)
        stride = MAX(MIN((rows - 1) / max_requests + 1, chunks / MIN_SAMPLED_CHUNKS), 1);
    for (size_t chunk = 0; !err && chunk < reader__chunk_count(reader); chunk++) {
        struct chunk_info info = reader__chunk(reader, chunk);
        struct piece piece = {info.first_ns, chunk,
                              request_rows(scan, info) && seen++ % stride == stride / 2};

        chosen += piece.is_requests ? info.rows : 0;
        if (piece.is_requests || !strcmp(info.type, activity_type.name))
            err = vec_push(pieces, piece);
    }
    if (pieces->count)
        qsort(pieces->items, pieces->count, sizeof(*pieces->items), by_time);
    scan->scale[host] = stride > 1 && chosen ? (double)rows / (double)chosen : 1;
    scan->overlap->estimated |= stride > 1;
    return err;
}

/* Any activity record tells where the host's instants lie. */
static int take_zero(void *zero_ns, const void *record)
{
    s64 time_ns = span__of(((const struct activity_record *)record)->time_ns, 0).begin_ns;

    *(s64 *)zero_ns = time_ns - floor_divide(time_ns, SLICE_NS) * SLICE_NS;
    return 1;
}

static int take_piece(struct overlap_scan *scan, u32 host, const struct piece *piece,
                      struct cursor *cursor)
{
    const void *records = NULL;
    long count =
        reader__decode(session__reader(scan->session, host), piece->chunk,
                       piece->is_requests ? &request_type : &activity_type, cursor, &records);
    int err = (int)MIN(count, 0);

    for (long row = 0; !err && row < count; row++)
        err = piece->is_requests
                  ? take_request(scan, (const struct request_record *)records + row, host)
                  : take_activity(scan, (const struct activity_record *)records + row, host);
    return err;
}

/* The instants of one word of a slice that lie within a span. */
static u64 instants_within(const struct slice *slice, int word, struct span span)
{
    return instants__mask(word, -floor_divide(slice->time_ns - span.begin_ns, INSTANT_NS),
                          -floor_divide(slice->time_ns - span.end_ns, INSTANT_NS));
}

static u64 time_of(u64 instants)
{
    return __builtin_popcountll(instants) * INSTANT_NS;
}

/* Sums up what the threads show. The requests alone show the rest, which goes to `added`. */
static void sum_slice(struct process_overlap *process, u64 *added_ns, const struct slice *slice)
{
    for (int word = 0; word < SLICE_WORDS; word++) {
        u64 alive = instants_within(slice, word, process->life);
        u64 running = slice->running[word] & alive, blocked = slice->blocked[word] & alive;
        u64 unawaited = slice->in_flight[word] & alive & ~blocked;

        process->blocked_ns += time_of(blocked);
        process->phase_ns[PHASE_COMPUTE_ONLY] += time_of(running & ~blocked);
        process->phase_ns[PHASE_IO_ONLY] += time_of(blocked & ~running);
        process->phase_ns[PHASE_BOTH] += time_of(running & blocked);
        added_ns[PHASE_BOTH] += time_of(unawaited & running);
        added_ns[PHASE_IO_ONLY] += time_of(unawaited & ~running);
    }
}

static void move_time(u64 *phase_ns, enum phase from, enum phase to, double ns)
{
    u64 moved = (u64)MIN(ns, (double)phase_ns[from]);

    phase_ns[from] -= moved;
    phase_ns[to] += moved;
}

static int draw_slice(struct tracks *tracks, struct track **phases, const struct slice *slice)
{
    static const char *const names[] = {"compute_only", "io_only", "compute_and_io"};

    for (int phase = 0; phase < PHASE_NEITHER; phase++) {
        if (!phases[phase]) {
            phases[phase] = tracks__get(tracks, slice->host, "%", "%s", names[phase]);
            if (!phases[phase])
                return fail_memory();
            tracks__zero(tracks, phases[phase]);
        }
        for (int word = 0; word < SLICE_WORDS; word++) {
            u64 running = slice->running[word], io = slice->blocked[word];
            u64 bits = (phase == PHASE_IO_ONLY ? ~running : running) &
                       (phase == PHASE_COMPUTE_ONLY ? ~io : io);

            for (; bits; bits &= bits - 1) {
                s64 at_ns = slice->time_ns + (word * 64LL + __builtin_ctzll(bits)) * INSTANT_NS;

                tracks__add_level(tracks, phases[phase], at_ns, at_ns + INSTANT_NS, 100);
            }
        }
    }
    return 0;
}

/* The tracks take the filter's processes as one: `merged` has a slice for each time. */
static int merge_slice(struct idmap *merged, const struct slice *slice)
{
    struct slice *all = idmap__put(merged, slice->time_ns);

    if (!all)
        return fail_memory();
    all->host = slice->host;
    all->time_ns = slice->time_ns;
    for (int word = 0; word < SLICE_WORDS; word++) {
        all->running[word] |= slice->running[word];
        all->blocked[word] |= slice->blocked[word] | slice->in_flight[word];
    }
    return 0;
}

static int count_slice(struct overlap_scan *scan, const struct slice *slice)
{
    struct process_overlap *process = idmap__find(&scan->overlap->processes, slice->process);
    u64 *added_ns = idmap__put(&scan->added, slice->process);

    if (!added_ns)
        return fail_memory();
    if (process)
        sum_slice(process, added_ns, slice);
    return 0;
}

static int keep_slice(struct idmap *kept, const struct slice *slice)
{
    struct slice *copy = idmap__put(kept, idmap__key(slice));

    if (!copy)
        return fail_memory();
    *copy = *slice;
    return 0;
}

/* Sums up or draws, and then forgets, the slices that end by `horizon_ns`. */
static int settle(struct overlap_scan *scan, s64 horizon_ns)
{
    struct idmap kept = IDMAP(struct slice), merged = IDMAP(struct slice);
    const struct slice *slice;
    int err = 0;

    idmap_each(slice, &scan->slices) {
        if (slice->time_ns + SLICE_NS > horizon_ns)
            err = keep_slice(&kept, slice);
        else
            err = scan->tracks ? merge_slice(&merged, slice) : count_slice(scan, slice);
        if (err)
            break;
    }
    idmap_each(slice, &merged)
        err = err ? err : draw_slice(scan->tracks, scan->phases[slice->host], slice);
    idmap__free(&merged);
    idmap__free(&scan->slices);
    scan->slices = kept;
    return err;
}

/* No record reaches back before its own time, so what precedes the next chunk is final. */
static int sweep_host(struct overlap_scan *scan, u32 host, u64 max_requests)
{
    struct cursor *cursor = cursor__new();
    size_t most_held = MIN_HELD_SLICES;
    piece_list pieces = {0};
    int err = cursor ? choose_pieces(scan, host, max_requests, &pieces) : fail_memory();

    if (!err)
        err = reader__scan(session__reader(scan->session, host), &activity_type, take_zero,
                           &scan->zero_ns[host]);
    err = MIN(err, 0);
    for (size_t i = 0; !err && i < pieces.count; i++) {
        if (scan->slices.count > most_held) {
            err = settle(scan, pieces.items[i].first_ns);
            most_held = MAX(2 * scan->slices.count, MIN_HELD_SLICES);
        }
        err = err ? err : take_piece(scan, host, &pieces.items[i], cursor);
    }
    vec_free(&pieces);
    cursor__free(cursor);
    return err ? err : settle(scan, INT64_MAX);
}

static void sum_processes(struct overlap_scan *scan)
{
    struct process_overlap *process;

    idmap_each(process, &scan->overlap->processes) {
        const u64 *added_ns = idmap__find(&scan->added, idmap__key(process));
        double scale = scan->scale[process->host];
        u64 *ns = process->phase_ns,
            busy_ns = ns[PHASE_COMPUTE_ONLY] + ns[PHASE_IO_ONLY] + ns[PHASE_BOTH];
        u64 life_ns = session__recorded_ns(scan->session, process->host, process->life.begin_ns,
                                           process->life.end_ns);

        ns[PHASE_NEITHER] = life_ns - MIN(life_ns, busy_ns);
        if (added_ns) {
            move_time(ns, PHASE_COMPUTE_ONLY, PHASE_BOTH, scale * (double)added_ns[PHASE_BOTH]);
            move_time(ns, PHASE_NEITHER, PHASE_IO_ONLY, scale * (double)added_ns[PHASE_IO_ONLY]);
        }
    }
}

static int measure(struct overlap_scan *scan, u64 max_requests)
{
    struct session *session = scan->session;

    *scan->overlap = (struct overlap){IDMAP(struct process_overlap)};
    scan->slices = IDMAP(struct slice);
    scan->added = IDMAP(u64[PHASES]);
    int err = spans__scan(session, &thread_span_type, scan->filter, take_span, scan);

    if (err || !scan->overlap->processes.count)
        return err;
    for (u32 host = 0; !err && host < session__host_count(session); host++)
        err = sweep_host(scan, host, max_requests);
    if (!err)
        sum_processes(scan);
    idmap__free(&scan->slices);
    idmap__free(&scan->added);
    return err;
}

int overlap__measure(struct overlap *overlap, struct session *session, const struct filter *filter,
                     u64 max_requests)
{
    return measure(&(struct overlap_scan){overlap, session, filter}, max_requests);
}

void overlap__free(struct overlap *overlap)
{
    idmap__free(&overlap->processes);
}

/* The three shares leave out "neither", which is the rest. */
static int fill_tracks(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct overlap overlap;
    int err = measure(&(struct overlap_scan){&overlap, session, filter, .tracks = tracks}, 0);

    overlap__free(&overlap);
    return err;
}

const struct track_source overlap_track_source = {TRACKS_THREADS + 1, fill_tracks};
