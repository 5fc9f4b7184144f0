#include "correlate/advice/seen_delays.h"

#include <string.h>

#include "base/path.h"
#include "diskio/report/requests.h"

#define LEAST_NORMAL_REQUESTS 16
#define DELAY_FACTOR 2.5
#define LEAST_DELAY_NS (2 * NS_PER_MS)
#define SLOWEST_REQUESTS 16384

struct seen_search {
    struct rule_context *ctx;
    struct idmap normals; /* struct cost_sums, by place */
    struct idmap sleeps;  /* each one's place in `delays`, plus 1 */
    VEC(struct delay) delays;
};

/* Not by stack, which may have been left to chance. */
static u64 place_key(u32 host, const struct origin *origin, enum op op,
                     const struct disk_record *disk)
{
    return hash_add(hash_add(task__program_key(host, origin->task), (uintptr_t)disk),
                    origin->cause * OP_COUNT + op);
}

static double mean_ns(const struct cost_sums *sums)
{
    return MIN((double)sums->latency_ns / (double)sums->requests, MOST_NORMAL_NS);
}

/* A mean is near normal, since while requests are slow there are few of them. */
static int learn(struct seen_search *search, double *least_ns)
{
    const struct cost_sums *normal;

    vec_each(cost, &search->ctx->costs) {
        if (!origin__is_target(cost->origin))
            continue;
        struct cost_sums *sums =
            idmap__put(&search->normals, place_key(cost->host, cost->origin, cost->op, cost->disk));

        if (!sums)
            return -ENOMEM;
        cost_sums__add(sums, &cost->sums);
    }
    *least_ns = MOST_NORMAL_NS;
    idmap_each(normal, &search->normals) {
        if (normal->requests >= LEAST_NORMAL_REQUESTS)
            *least_ns = MIN(*least_ns, mean_ns(normal));
    }
    return 0;
}

static int add(struct seen_search *search, const struct task_record *task, struct delay delay)
{
    long thread = account__thread(&search->ctx->account, delay.host, task);

    delay.thread = thread;
    return error_of(thread) ?: vec_push(&search->delays, delay);
}

/* Writeback and metadata keep a thread waiting where it submits them itself. */
static bool is_awaited(const struct session *session, const struct request *request)
{
    const struct origin *origin = request->parts[0].origin;
    const struct task_record *submitter = session__task(session, request->record->submitter);

    if (request__is_for_lock(request->record))
        return false;
    if (origin->cause == CAUSE_WRITEBACK || origin->cause == CAUSE_METADATA)
        return submitter && submitter->tid == origin->task->tid &&
               (request->op == OP_READ || request->op == OP_METADATA ||
                request->record->flags & REQUEST_SYNC);
    return origin->cause != CAUSE_READAHEAD && origin->cause != CAUSE_JOURNAL;
}

static int take_request(void *context, const struct request *request,
                        UNUSED const struct queued_before *ahead)
{
    struct seen_search *search = context;
    const struct origin *origin = request->parts[0].origin;
    const struct cost_sums *normal =
        idmap__find(&search->normals, place_key(request->host, origin, request->op, request->disk));
    struct span span = {request->time_ns - (s64)request->throttle_ns, request__end(request)};

    if (!request->counted || !origin__is_target(origin) || !normal ||
        normal->requests < LEAST_NORMAL_REQUESTS ||
        !session__is_monitored(search->ctx->session, request->host) ||
        !is_awaited(search->ctx->session, request))
        return 0;
    double size = (double)request->bytes * (double)normal->requests / (double)MAX(normal->bytes, 1);
    double normal_ns = MIN(mean_ns(normal) * MAX(size, 1), MOST_NORMAL_NS), ns = span__ns(span);

    if (ns < DELAY_FACTOR * normal_ns)
        return 0;
    return add(search, origin->task,
               (struct delay){span, ns - normal_ns, ns, normal_ns, origin->stack, NULL,
                              request->host, 0, WAIT_AIO});
}

/* Drivers and locks on memory block threads too. */
static bool is_for_storage(const struct session *session, const struct stuck_record *stuck)
{
    const struct file_record *file = session__file(session, stuck->file);

    return stuck->flags & (STUCK_IN_IOWAIT | STUCK_FROZEN) ||
           (file && *file->path == '/' && !path__is_kernels(file->path));
}

bool seen_delays__is_open_request(const struct rule_context *ctx, const struct stuck_record *stuck,
                                  u32 host)
{
    const struct session *session = ctx->session;
    const struct disk_record *disk = session__disk(session, stuck->disk);
    char text[COMMAND_NAME_BYTES];
    s64 begin_ns, end_ns;

    if (stuck->kind != STUCK_REQUEST || !disk || stuck->flags & STUCK_NO_REQUEST ||
        (session__mark(session, host, MARK_END) && !session__fact(session, host, SAVED_FACT)))
        return false;
    session__span(session, host, &begin_ns, &end_ns);
    /* FUSE keeps that one in flight for as long as somebody else holds the lock. */
    return stuck->time_ns >= end_ns - LAST_SIGHTS_NS && filter__disk(ctx->filter, session, disk) &&
           strcmp(disk__command(disk, stuck->command, text) ?: "", "SETLKW") != 0;
}

/* Each sight of one wait has the same key, and the last one holds. */
static int add_sight(struct seen_search *search, u64 key, const struct task_record *task,
                     struct delay delay)
{
    size_t *place = idmap__put(&search->sleeps, hash_add(key, delay.span.begin_ns));

    if (!place)
        return -ENOMEM;
    if (!*place) {
        *place = search->delays.count + 1;
        return add(search, task, delay);
    }
    struct delay *known = &search->delays.items[*place - 1];

    delay.thread = known->thread;
    if (delay.span.end_ns > known->span.end_ns)
        *known = delay;
    return 0;
}

/* Its thread may wait out of sight, as in io_getevents. */
static int take_open_request(struct seen_search *search, const struct stuck_record *stuck, u32 host)
{
    const struct origin *origin = session__origin(search->ctx->session, stuck->origin);
    struct span span = stuck__span(stuck);

    if (!origin || !origin__is_target(origin) || origin->cause != CAUSE_DIRECT)
        return 0;
    return add_sight(search, hash_add(hash_add(0, stuck->origin), stuck->sector), origin->task,
                     (struct delay){span, span__ns(span), span__ns(span), .stack = origin->stack,
                                    .host = host, .kind = WAIT_AIO});
}

static int take_sight(void *context, const void *record, u32 host)
{
    const struct stuck_record *stuck = record;
    struct seen_search *search = context;
    const struct session *session = search->ctx->session;
    const struct task_record *task = session__task(session, stuck->task);
    struct span span = stuck__span(stuck);

    if (!session__is_monitored(session, host))
        return 0;
    if (seen_delays__is_open_request(search->ctx, stuck, host))
        return take_open_request(search, stuck, host);
    if (stuck->kind != STUCK_THREAD || !task || !is_for_storage(session, stuck))
        return 0;
    return add_sight(search, hash_add(0, stuck->task), task,
                     (struct delay){span, span__ns(span), span__ns(span),
                                    .stack = session__stack(session, stuck->stack), .host = host,
                                    .kind = stuck->wait_kind,
                                    .flags = (stuck->flags & STUCK_IN_IOWAIT ? 0 : WAIT_UNMARKED) |
                                             (stuck->flags & STUCK_FROZEN ? WAIT_FROZEN : 0)});
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct delay *a = left, *b = right;

    return COMPARE(a->thread, b->thread) ?: COMPARE(a->span.begin_ns, b->span.begin_ns);
}

/* A request knows best when a sleep began and ended, and the sleep where the thread was. */
static void absorb(struct delay *delay, const struct delay *later)
{
    double more_ns = (double)MAX(later->span.end_ns - delay->span.end_ns, 0);

    delay->excess_ns += later->excess_ns * more_ns / MAX(span__ns(later->span), 1);
    delay->longest_ns = MAX(delay->longest_ns, later->longest_ns);
    delay->normal_ns = delay->normal_ns ?: later->normal_ns;
    span__cover(&delay->span, later->span);
    if (later->kind != WAIT_AIO) {
        delay->kind = later->kind;
        delay->flags = later->flags;
    }
    if (later->stack && (!delay->stack || later->kind != WAIT_AIO))
        delay->stack = later->stack;
}

/* Requests in flight side by side delay their thread once. */
static int visit_all(struct seen_search *search, delay_visitor visit, void *context)
{
    const struct delay *next = search->delays.items, *end = next + search->delays.count;
    int err = 0;

    while (!err && next < end) {
        struct delay delay = *next++;

        for (;
             next < end && next->thread == delay.thread && next->span.begin_ns < delay.span.end_ns;
             next++)
            absorb(&delay, next);
        err = visit(context, search->ctx->account.threads.items[delay.thread].task, delay);
    }
    return err;
}

int seen_delays__find(struct rule_context *ctx, delay_visitor visit, void *context)
{
    struct seen_search search = {ctx, IDMAP(struct cost_sums), IDMAP(size_t)};
    struct filter slow = *ctx->filter;
    bool any = false;
    double least_ns = 0;

    for (u32 host = 0; host < session__host_count(ctx->session); host++)
        any |= session__is_monitored(ctx->session, host);
    if (!any)
        return 0;
    int err = learn(&search, &least_ns);

    slow.slower_than_ns = MAX((s64)(DELAY_FACTOR * least_ns), LEAST_DELAY_NS);
    err = err ?: requests__slowest(ctx->session, &slow, SLOWEST_REQUESTS, false, take_request, &search)
              ?: session__scan(ctx->session, &stuck_type, take_sight, &search);
    vec_sort(&search.delays, by_thread_and_time);
    err = err ?: visit_all(&search, visit, context);
    idmap__free(&search.normals);
    idmap__free(&search.sleeps);
    vec_free(&search.delays);
    return err;
}
