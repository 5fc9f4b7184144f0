/*
 * The chunk index bounds each chunk's slowest request. Chunks are searched from the highest bound
 * down, until the bound falls below what has been found, so that a short list decodes about as
 * many chunks as it has rows, however large the result. A long list takes several passes.
 */
#include <pthread.h>

#include "diskio/report/queued_before.h"
#include "diskio/report/request_totals.h"

#define PASS_ROWS (1 << 18) /* twice this is held, which is about 80 MB */

struct pass {
    chunk_list chunks;
    struct request_filter *request_filters;
    u64 least_ns;
    size_t wanted;
    bool resumed;
    struct held_request after; /* the last of the previous pass */

    pthread_mutex_t lock; /* guards the rest */
    held_requests best;
    bool full;
    struct held_request bar; /* once full: the last that would be listed */
};

static int by_slowness(const void *a, const void *b)
{
    const struct held_request *x = a, *y = b;

    if (x->slowness_ns != y->slowness_ns)
        return COMPARE(y->slowness_ns, x->slowness_ns);
    return x->time_ns != y->time_ns ? COMPARE(x->time_ns, y->time_ns) : COMPARE(x->id, y->id);
}

static int by_bound(const void *a, const void *b)
{
    const struct request_chunk *x = *(struct request_chunk *const *)a;
    const struct request_chunk *y = *(struct request_chunk *const *)b;

    return x->slowest_ns != y->slowest_ns ? COMPARE(y->slowest_ns, x->slowest_ns)
                                          : request_chunk__by_time(a, b);
}

/* Keeps the `wanted` slowest. If there are that many, returns true and sets `bar`. */
static bool cut(held_requests *list, size_t wanted, struct held_request *bar)
{
    vec_sort(list, by_slowness);
    held_requests__cut(list, wanted);
    if (list->count < wanted)
        return false;
    *bar = list->items[wanted - 1];
    return true;
}

static int find_candidates(const struct pass *pass, struct request_filter *request_filter,
                           struct request_chunk *chunk, bool full, struct held_request bar,
                           held_requests *found)
{
    const struct request_record *records = NULL;
    long rows = request_filter__decode(request_filter, chunk, &records);
    int err = (int)MIN(rows, 0);

    for (long row = 0; err >= 0 && row < rows; row++) {
        const struct request_record *record = &records[row];
        struct request request;

        if (full && record->throttle_ns + record->queue_ns + record->device_ns < bar.slowness_ns &&
            record->throttle_ns <= INT64_MAX)
            continue;
        err = request_filter__test(request_filter, record, request_chunk__id(chunk, row), &request);
        if (err != REQUEST_ACCEPTED)
            continue;
        struct held_request key = held_request__key(&request);

        if (key.slowness_ns < pass->least_ns || (full && by_slowness(&key, &bar) > 0) ||
            (pass->resumed && by_slowness(&key, &pass->after) <= 0))
            continue;
        err = held_requests__add(found, key, record);
        if (found->count >= 2 * pass->wanted)
            full = cut(found, pass->wanted, &bar);
    }
    return MIN(err, 0);
}

static int search_chunk(void *context, u32 worker, size_t number)
{
    struct pass *pass = context;
    struct request_chunk *chunk = pass->chunks.items[number];
    held_requests found = {0};

    pthread_mutex_lock(&pass->lock);
    bool full = pass->full;
    struct held_request bar = pass->bar;

    pthread_mutex_unlock(&pass->lock);
    if (full && (chunk->slowest_ns < bar.slowness_ns ||
                 (chunk->slowest_ns == bar.slowness_ns && chunk->first_ns > bar.time_ns)))
        return 1;
    int err = find_candidates(pass, &pass->request_filters[worker], chunk, full, bar, &found);

    pthread_mutex_lock(&pass->lock);
    if (!err && !(err = vec_append(&pass->best, found.items, found.count)))
        found.count = 0;
    /* Cutting early raises the bar early, which is worth a sort while the list is short. */
    if (pass->best.count >= pass->wanted + (pass->wanted > 1024 ? pass->wanted : 0))
        pass->full = cut(&pass->best, pass->wanted, &pass->bar);
    pthread_mutex_unlock(&pass->lock);
    held_requests__free(&found);
    return err;
}

static int visit_best(struct pass *pass, bool with_ahead, slow_visitor visit, void *context)
{
    struct queued_before *ahead = with_ahead ? calloc(pass->best.count + 1, sizeof(*ahead)) : NULL;
    int status = 0;

    if (with_ahead)
        status = ahead ? queued_before__find(pass->request_filters->session, &pass->best, ahead)
                       : fail_memory();
    for (size_t i = 0; !status && i < pass->best.count; i++) {
        struct request request;

        status = request_filter__restore(pass->request_filters, &pass->best.items[i], &request);
        if (!status)
            status = visit(context, &request, ahead && request.timed ? &ahead[i] : NULL);
    }
    free(ahead);
    return status;
}

int requests__slowest(struct session *session, const struct filter *filter, u64 limit,
                      bool with_ahead, slow_visitor visit, void *context)
{
    struct filter rest = *filter;
    struct pass pass = {.lock = PTHREAD_MUTEX_INITIALIZER};

    /* With both bounds it is a histogram's bucket, which is one of latency_ns alone. */
    if (filter->faster_than_ns == INT64_MAX) {
        pass.least_ns = MAX(filter->slower_than_ns, 0);
        rest.slower_than_ns = 0;
    }
    pass.request_filters = request_filters__new(session, &rest, REQUESTS_BEGUN);
    int status = pass.request_filters ? request_totals__prepare(session, filter) : -ENOMEM;

    if (!status)
        status = session__select_chunks(session, filter, REQUESTS_BEGUN, &pass.chunks);
    for (u64 left = limit ? limit : UINT64_MAX; !status && left;) {
        pass.wanted = MIN(left, PASS_ROWS);
        pass.full = false;
        vec_sort(&pass.chunks, by_bound);
        status = parallel__run(pass.chunks.count, parallel__workers(), search_chunk, &pass);
        pass.resumed = cut(&pass.best, pass.wanted, &pass.after);
        left = pass.resumed ? left - pass.wanted : 0;
        status = status ? status : visit_best(&pass, with_ahead, visit, context);
        held_requests__cut(&pass.best, 0);
    }
    held_requests__free(&pass.best);
    vec_free(&pass.chunks);
    return request_filters__free(pass.request_filters, status);
}
