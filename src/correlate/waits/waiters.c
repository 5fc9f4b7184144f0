#include "correlate/waits/waiters.h"

#include "diskio/report/requests.h"
#include "query/spans.h"
#include "result/records/waits.h"

/* How far a completion's time stamp may lie from that of the wake-up that it caused. */
#define SLACK_NS (2 * NS_PER_MS)
/* Waits under one key overlap only if they are different threads'. This many are looked at. */
#define MAX_CANDIDATES 256
/* A thread that wants a tag waits again each time that another takes it first. */
#define MAX_TAG_WAITS 4096

/* The ways in which a request finds waits. A wait is indexed under each that applies to it. */
enum route {
    VIA_SECTOR,  /* the request's completion ended the wait */
    VIA_THREAD,  /* the thread caused or submitted the request */
    VIA_PROCESS, /* a thread reaps its process's requests, or syncs its process's writes */
    VIA_HOST,    /* a sync waits for the journal, whoever filled it */
};

struct index_entry {
    u64 key;
    s64 end_ns;
    const struct wait *wait;
};

typedef VEC(struct span) span_list;

struct waiters {
    struct session *session;
    VEC(struct wait) waits;
    s64 cut_ns[MAX_HOSTS];           /* the last time that the end of recording cut a wait short */
    VEC(struct index_entry) entries; /* by key, then by end */
    const span_list *during; /* while it opens; both their beginnings and their ends ascend */
};

static u64 key_of(enum route route, u32 host, u64 value)
{
    return hash_add(hash_add(route, (u64)host << 8), value);
}

static bool meets_any(const span_list *spans, struct span wait)
{
    size_t low = 0, high = spans->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (spans->items[middle].begin_ns <= wait.end_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low && spans->items[low - 1].end_ns > wait.begin_ns;
}

static int take_wait(void *context, const void *record, u32 host)
{
    const struct wait_record *wait = record;
    struct waiters *waiters = context;
    struct span span = span__of(wait->time_ns, wait->duration_ns);

    if (waiters->during && !meets_any(waiters->during, span))
        return 0;
    return vec_push(&waiters->waits, (struct wait){span.begin_ns, span.end_ns,
                                                   session__task(waiters->session, wait->task),
                                                   session__stack(waiters->session, wait->stack),
                                                   wait->sector, host, wait->kind, wait->flags});
}

static int index_under(struct waiters *waiters, const struct wait *wait, enum route route,
                       u64 value)
{
    return vec_push(&waiters->entries,
                    (struct index_entry){key_of(route, wait->host, value), wait->end_ns, wait});
}

static int index_wait(struct waiters *waiters, const struct wait *wait)
{
    bool syncs = wait->kind == WAIT_SYNC, reaps = wait_kind__is_async(wait->kind);
    int err =
        wait->flags & WAIT_HAS_SECTOR ? index_under(waiters, wait, VIA_SECTOR, wait->sector) : 0;

    if (!err && wait->task && !reaps)
        err = index_under(waiters, wait, VIA_THREAD, wait->task->tid);
    if (!err && wait->task && (reaps || syncs))
        err = index_under(waiters, wait, VIA_PROCESS, wait->task->pid);
    if (wait->flags & WAIT_UNFINISHED)
        waiters->cut_ns[wait->host] = MAX(waiters->cut_ns[wait->host], wait->end_ns);
    return !err && syncs ? index_under(waiters, wait, VIA_HOST, 0) : err;
}

static int by_beginning(const void *left, const void *right)
{
    const struct wait *a = left, *b = right;

    return COMPARE(a->begin_ns, b->begin_ns);
}

static int by_key(const void *left, const void *right)
{
    const struct index_entry *a = left, *b = right;

    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->end_ns, b->end_ns);
}

static int open_during(struct session *session, const span_list *during, struct waiters **opened)
{
    struct waiters *waiters = calloc(1, sizeof(*waiters));

    if (!waiters)
        return fail_memory();
    waiters->session = session;
    waiters->during = during;
    int err = session__scan(session, &wait_type, take_wait, waiters);

    waiters->during = NULL;
    vec_sort(&waiters->waits, by_beginning);
    vec_each(wait, &waiters->waits)
        err = err ? err : index_wait(waiters, wait);
    vec_sort(&waiters->entries, by_key);
    if (err)
        waiters__close(waiters);
    else
        *opened = waiters;
    return err;
}

int waiters__open(struct session *session, struct waiters **waiters)
{
    return open_during(session, NULL, waiters);
}

/* From the beginning of its throttled part to its completion. */
static struct span life_of(const struct request_record *request)
{
    struct span span = request__span(request);

    span.begin_ns -= request->throttle_ns < HISTOGRAM_MAX ? (s64)request->throttle_ns : 0;
    return span;
}

static int take_span(void *spans, const struct request *request,
                     UNUSED const struct queued_before *ahead)
{
    return vec_push((span_list *)spans, life_of(request->record));
}

static int earliest_first(const void *left, const void *right)
{
    return COMPARE(((const struct span *)left)->begin_ns, ((const struct span *)right)->begin_ns);
}

int waiters__open_for_slowest(struct session *session, const struct filter *filter, u64 limit,
                              struct waiters **waiters)
{
    span_list spans = {0};

    if (!limit)
        return waiters__open(session, waiters);
    int err = requests__slowest(session, filter, limit, false, take_span, &spans);

    vec_sort(&spans, earliest_first);
    for (size_t i = 1; i < spans.count; i++)
        spans.items[i].end_ns = MAX(spans.items[i].end_ns, spans.items[i - 1].end_ns);
    err = err ? err : open_during(session, &spans, waiters);
    vec_free(&spans);
    return err;
}

void waiters__close(struct waiters *waiters)
{
    if (!waiters)
        return;
    vec_free(&waiters->waits);
    vec_free(&waiters->entries);
    free(waiters);
}

const struct wait *waiters__all(const struct waiters *waiters, size_t *count)
{
    *count = waiters->waits.count;
    return waiters->waits.items;
}

struct search {
    const struct waiters *waiters;
    const struct request_record *request;
    const struct origin *origin;
    const struct task_record *submitter;
    struct span span; /* the request's life */
    void (*visit)(void *context, struct waiter waiter);
    void *context;
};

static bool same_thread(const struct task_record *a, const struct task_record *b)
{
    return a && b && a->tid && a->tid == b->tid;
}

/* The first route that leads from the request to the wait; -1 if it did not wait for the request.
 */
static int route_to(const struct search *search, const struct wait *wait)
{
    const struct task_record *cause = search->origin->task;
    enum cause why = search->origin->cause;
    struct span span = search->span;

    if (wait->begin_ns >= span.end_ns || wait->end_ns < span.begin_ns)
        return -1;
    if (wait->flags & WAIT_HAS_SECTOR && wait->sector == search->request->sector &&
        search->request->bytes && llabs(wait->end_ns - span.end_ns) <= SLACK_NS)
        return VIA_SECTOR;
    if (wait->end_ns < span.end_ns && !(wait->flags & WAIT_UNFINISHED))
        return -1;
    /* Data that a thread dirtied earlier is not what it waits for in a read. */
    bool reads = wait->kind == WAIT_READ || wait_kind__is_async(wait->kind);
    bool deferred = why == CAUSE_WRITEBACK || why == CAUSE_JOURNAL;

    if (reads && deferred)
        return -1;
    if (!wait_kind__is_async(wait->kind) &&
        (same_thread(wait->task, cause) || same_thread(wait->task, search->submitter)))
        return VIA_THREAD;
    if (wait->task && cause && cause->pid && wait->task->pid == cause->pid &&
        (wait->kind == WAIT_SYNC ? why == CAUSE_WRITEBACK : wait_kind__is_async(wait->kind)))
        return VIA_PROCESS;
    return wait->kind == WAIT_SYNC && why == CAUSE_JOURNAL ? VIA_HOST : -1;
}

static size_t first_at_or_after(const struct waiters *waiters, struct index_entry wanted)
{
    size_t low = 0, high = waiters->entries.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (by_key(&waiters->entries.items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static u64 time_within(const struct wait *wait, struct span span)
{
    return MAX(MIN(wait->end_ns, span.end_ns) - MAX(wait->begin_ns, span.begin_ns), 0);
}

static void visit_route(const struct search *search, enum route route, u64 value)
{
    const struct waiters *waiters = search->waiters;
    struct span span = search->span;
    s64 cut_ns = waiters->cut_ns[id__host(search->request->disk)];
    /* Requests are followed for longer than waits are. */
    bool unfinished = search->request->flags & REQUEST_UNFINISHED ||
                      (span.begin_ns < cut_ns && cut_ns < span.end_ns);
    struct index_entry wanted = {key_of(route, id__host(search->request->disk), value),
                                 unfinished ? span.begin_ns
                                            : span.end_ns - (route == VIA_SECTOR ? SLACK_NS : 0)};
    size_t first = first_at_or_after(waiters, wanted);
    size_t end = MIN(waiters->entries.count, first + MAX_CANDIDATES);

    for (size_t i = first; i < end && waiters->entries.items[i].key == wanted.key; i++) {
        const struct wait *wait = waiters->entries.items[i].wait;

        if (route == VIA_THREAD && wait->begin_ns >= span.end_ns)
            break;
        if (route_to(search, wait) != (int)route)
            continue;
        search->visit(search->context,
                      (struct waiter){wait, time_within(wait, span),
                                      route == VIA_SECTOR ? BASIS_EXACT : BASIS_INFERRED});
    }
}

/* Until a request has its tag, its submitter does nothing else: each wait of that time is for it.
 */
static void follow_tag_waits(const struct search *search)
{
    const struct waiters *waiters = search->waiters;
    struct span throttled = {search->span.begin_ns, request__span(search->request).begin_ns};
    struct index_entry wanted = {
        key_of(VIA_THREAD, id__host(search->request->disk), search->submitter->tid),
        throttled.begin_ns + 1};
    size_t first = first_at_or_after(waiters, wanted);
    size_t end = MIN(waiters->entries.count, first + MAX_TAG_WAITS);

    for (size_t i = first; i < end && waiters->entries.items[i].key == wanted.key; i++) {
        const struct wait *wait = waiters->entries.items[i].wait;

        if (wait->begin_ns >= throttled.end_ns)
            break;
        if (same_thread(wait->task, search->submitter) && route_to(search, wait) < 0)
            search->visit(search->context, (struct waiter){wait, time_within(wait, search->span),
                                                           BASIS_INFERRED, .for_tag = true});
    }
}

void waiters__each(const struct waiters *waiters, const struct request_record *request,
                   void (*visit)(void *context, struct waiter waiter), void *context)
{
    if (!waiters->waits.count || request->flags & REQUEST_BAD_TIME)
        return;
    struct search search = {
        .waiters = waiters,
        .request = request,
        .origin = session__origin(waiters->session, request->origin),
        .submitter = session__task(waiters->session, request->submitter),
        .span = life_of(request),
        .visit = visit,
        .context = context,
    };
    const struct task_record *cause = search.origin->task;

    visit_route(&search, VIA_SECTOR, request->sector);
    if (cause) {
        visit_route(&search, VIA_THREAD, cause->tid);
        visit_route(&search, VIA_PROCESS, cause->pid);
    }
    if (search.submitter && !same_thread(search.submitter, cause))
        visit_route(&search, VIA_THREAD, search.submitter->tid);
    if (search.origin->cause == CAUSE_JOURNAL)
        visit_route(&search, VIA_HOST, 0);
    if (search.submitter && request__tag_wait_ns(request))
        follow_tag_waits(&search);
}

static void keep_best(struct waiter *best, struct waiter waiter)
{
    if (!best->wait || (waiter.basis == best->basis ? waiter.wait_ns > best->wait_ns
                                                    : waiter.basis == BASIS_EXACT))
        *best = waiter;
}

struct choice {
    const struct task_record *submitter; /* NULL unless it waited for a tag */
    struct waiter of_submitter, of_others;
    u64 submitter_ns;
};

static void weigh(void *context, struct waiter waiter)
{
    struct choice *choice = context;
    bool submitted = same_thread(waiter.wait->task, choice->submitter);

    keep_best(submitted ? &choice->of_submitter : &choice->of_others, waiter);
    choice->submitter_ns += submitted ? waiter.wait_ns : 0;
}

struct waiter waiters__find(const struct waiters *waiters, const struct request_record *request)
{
    struct choice choice = {
        request__tag_wait_ns(request) ? session__task(waiters->session, request->submitter) : NULL};

    waiters__each(waiters, request, weigh, &choice);
    struct waiter best = choice.of_submitter;

    best.wait_ns = choice.submitter_ns;
    if (choice.of_others.wait)
        keep_best(&best, choice.of_others);
    return best;
}
