#include "correlate/overlap.h"

#include "correlate/tracks.h"
#include "result/records/waits.h"

#define MIN_SAMPLED_CHUNKS 4
/* Bounds the work for one request. The waits of its thread still cover a longer one. */
#define MAX_REQUEST_NS (600 * NS_PER_S)

struct slice {
    u64 process;
    s64 time_ns;
    u32 host;
    u64 running[SLICE_WORDS], blocked[SLICE_WORDS], in_flight[SLICE_WORDS];
};

struct measuring {
    struct overlap *overlap;
    struct session *session;
    const struct filter *filter;
    /* Each host's instants lie on its own clock. This is the time of its instant 0. */
    s64 zero_ns[MAX_HOSTS];
    double scale[MAX_HOSTS]; /* its requests, over those that were read */
};

static s64 floor_divide(s64 value, s64 divisor)
{
    return value / divisor - (value % divisor < 0);
}

static struct slice *slice_at(struct measuring *measuring, u32 host, u64 process, s64 number)
{
    struct slice *slice = idmap__put(&measuring->overlap->slices, hash_add(process, number));

    if (slice) {
        slice->process = process;
        slice->host = host;
        slice->time_ns = measuring->zero_ns[host] + number * SLICE_NS;
    }
    return slice;
}

static int take_span(void *context, const void *record, u32 host)
{
    const struct thread_span_record *thread = record;
    struct measuring *measuring = context;
    const struct task_record *task =
        spans__task(measuring->session, measuring->filter, thread->task);
    struct span span =
        span__clip(span__of(thread->time_ns, thread->duration_ns), measuring->filter);

    if (!task || span.end_ns <= span.begin_ns)
        return 0;
    struct process_overlap *process =
        idmap__put(&measuring->overlap->processes, process_key(host, task));

    if (!process)
        return fail_memory();
    if (!process->task)
        *process = (struct process_overlap){host, task, span};
    process->life.begin_ns = MIN(process->life.begin_ns, span.begin_ns);
    process->life.end_ns = MAX(process->life.end_ns, span.end_ns);
    return 0;
}

static void add_words(u64 *words, struct list list)
{
    for (size_t i = 0; i < MIN(list.count, SLICE_WORDS); i++)
        words[i] |= list.items[i];
}

static int take_activity(void *context, const void *record, u32 host)
{
    const struct activity_record *activity = record;
    struct measuring *measuring = context;
    const struct task_record *task =
        spans__task(measuring->session, measuring->filter, activity->task);
    struct span span = span__of(activity->time_ns, SLICE_NS);
    s64 number = floor_divide(span.begin_ns, SLICE_NS);

    measuring->zero_ns[host] = span.begin_ns - number * SLICE_NS;
    if (!task || span__share(span, measuring->filter) <= 0)
        return 0;
    struct slice *slice = slice_at(measuring, host, process_key(host, task), number);

    if (!slice)
        return fail_memory();
    add_words(slice->running, activity->running);
    add_words(slice->blocked, activity->blocked);
    return 0;
}

static int take_request(struct measuring *measuring, const struct request_record *request, u32 host)
{
    struct span span = request__span(request);
    s64 zero_ns = measuring->zero_ns[host];
    s64 first = floor_divide(span.begin_ns - zero_ns, INSTANT_NS) + 1;
    s64 end =
        floor_divide(MIN(span.end_ns, span.begin_ns + MAX_REQUEST_NS) - zero_ns, INSTANT_NS) + 1;

    if (first >= end || request->flags & REQUEST_BAD_TIME)
        return 0;
    const struct origin *origin = session__origin(measuring->session, request->origin);

    if (!origin->task || origin->cause == CAUSE_WRITEBACK || origin->cause == CAUSE_JOURNAL)
        return 0;
    u64 process = process_key(host, origin->task);

    if (!idmap__find(&measuring->overlap->processes, process))
        return 0;
    for (s64 number = floor_divide(first, SLICE_INSTANTS); number * SLICE_INSTANTS < end;
         number++) {
        struct slice *slice = slice_at(measuring, host, process, number);

        if (!slice)
            return fail_memory();
        for (int word = 0; word < SLICE_WORDS; word++)
            slice->in_flight[word] |= instants__mask(number * SLICE_WORDS + word, first, end);
    }
    return 0;
}

/* The chunk's rows if it holds requests that can reach into the filter's range; else 0. */
static u32 request_rows(const struct measuring *measuring, struct chunk_info info)
{
    const struct filter *filter = measuring->filter;
    bool in_range = info.first_ns < filter->to_ns &&
                    span__of(info.last_ns, MAX_REQUEST_NS).end_ns >= filter->from_ns;

    return in_range && !strcmp(info.type, request_type.name) ? info.rows : 0;
}

/* Reads every chunk of requests, or evenly spaced ones if there are too many. */
static int take_requests(struct measuring *measuring, u32 host, u64 max_requests)
{
    struct reader *reader = session__reader(measuring->session, host);
    u64 chunks = 0, rows = 0, read = 0, stride = 1, seen = 0;

    for (size_t chunk = 0; chunk < reader__chunk_count(reader); chunk++) {
        u32 count = request_rows(measuring, reader__chunk(reader, chunk));

        chunks += count > 0;
        rows += count;
    }
    if (max_requests && rows > max_requests)
        stride = MAX(MIN((rows - 1) / max_requests + 1, chunks / MIN_SAMPLED_CHUNKS), 1);
    struct cursor *cursor = cursor__new();
    int err = cursor ? 0 : fail_memory();

    for (size_t chunk = 0; !err && chunk < reader__chunk_count(reader); chunk++) {
        const void *records = NULL;

        if (!request_rows(measuring, reader__chunk(reader, chunk)) || seen++ % stride != stride / 2)
            continue;
        long count = reader__decode(reader, chunk, &request_type, cursor, &records);

        err = (int)MIN(count, 0);
        for (long row = 0; !err && row < count; row++, read++)
            err = take_request(measuring, (const struct request_record *)records + row, host);
    }
    cursor__free(cursor);
    measuring->scale[host] = stride > 1 && read ? (double)rows / (double)read : 1;
    measuring->overlap->estimated |= stride > 1;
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

static int sum_processes(struct measuring *measuring)
{
    struct overlap *overlap = measuring->overlap;
    struct idmap added = IDMAP(u64[PHASES]);
    struct process_overlap *process;
    const struct slice *slice;

    idmap_each(slice, &overlap->slices) {
        u64 *added_ns = idmap__put(&added, slice->process);

        if (!added_ns) {
            idmap__free(&added);
            return fail_memory();
        }
        if ((process = idmap__find(&overlap->processes, slice->process)))
            sum_slice(process, added_ns, slice);
    }
    idmap_each(process, &overlap->processes) {
        const u64 *added_ns = idmap__find(&added, idmap__key(process));
        double scale = measuring->scale[process->host];
        u64 *ns = process->phase_ns,
            busy_ns = ns[PHASE_COMPUTE_ONLY] + ns[PHASE_IO_ONLY] + ns[PHASE_BOTH];
        u64 life_ns = session__recorded_ns(measuring->session, process->host,
                                           process->life.begin_ns, process->life.end_ns);

        ns[PHASE_NEITHER] = life_ns - MIN(life_ns, busy_ns);
        if (added_ns) {
            move_time(ns, PHASE_COMPUTE_ONLY, PHASE_BOTH, scale * (double)added_ns[PHASE_BOTH]);
            move_time(ns, PHASE_NEITHER, PHASE_IO_ONLY, scale * (double)added_ns[PHASE_IO_ONLY]);
        }
    }
    idmap__free(&added);
    return 0;
}

int overlap__measure(struct overlap *overlap, struct session *session, const struct filter *filter,
                     u64 max_requests)
{
    struct measuring measuring = {overlap, session, filter};

    *overlap = (struct overlap){IDMAP(struct process_overlap), IDMAP(struct slice)};
    int err = spans__scan(session, &thread_span_type, filter, take_span, &measuring);

    if (err || !overlap->processes.count)
        return err;
    /* All of them, since any one tells where the instants lie. */
    err = session__scan(session, &activity_type, take_activity, &measuring);
    for (u32 host = 0; !err && host < session__host_count(session); host++)
        err = take_requests(&measuring, host, max_requests);
    return err ? err : sum_processes(&measuring);
}

void overlap__free(struct overlap *overlap)
{
    idmap__free(&overlap->processes);
    idmap__free(&overlap->slices);
}

/* Takes the filter's processes as one: `merged` gets a slice for each host and time. */
static int merge_processes(const struct overlap *overlap, struct idmap *merged)
{
    const struct slice *slice;

    idmap_each(slice, &overlap->slices) {
        struct slice *all = idmap__put(merged, hash_add(slice->host, slice->time_ns));

        if (!all)
            return fail_memory();
        all->host = slice->host;
        all->time_ns = slice->time_ns;
        for (int word = 0; word < SLICE_WORDS; word++) {
            all->running[word] |= slice->running[word];
            all->blocked[word] |= slice->blocked[word] | slice->in_flight[word];
        }
    }
    return 0;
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

/* The three shares leave out "neither", which is the rest. */
static int fill_tracks(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct track *phases[MAX_HOSTS][PHASE_NEITHER] = {0};
    struct idmap merged = IDMAP(struct slice);
    const struct slice *slice;
    struct overlap overlap;
    int err = overlap__measure(&overlap, session, filter, 0);

    err = err ? err : merge_processes(&overlap, &merged);
    idmap_each(slice, &merged)
        err = err ? err : draw_slice(tracks, phases[slice->host], slice);
    idmap__free(&merged);
    overlap__free(&overlap);
    return err;
}

const struct track_source overlap_track_source = {fill_tracks};
