/*
 * Requests are stored as they complete, so putting them in order of allocation is a merge of
 * sorted chunks. A chunk joins the merge at its first request. When many are open at once, as
 * where each holds one very slow request, each keeps only its next few rows, and is decoded again
 * for the rest.
 */
#include "diskio/report/request_filter.h"

/* About 40 MB. As much again may be lent to chunks that have used up their share. */
#define BUDGET_ROWS (1 << 18)
#define LEAST_ROWS 16
#define MOST_AT_ONCE 8

struct run {
    struct request_chunk *chunk;
    held_requests rows; /* in order */
    size_t next;        /* in `rows` */
    size_t allowed, borrowed;
    bool has_more;             /* beyond `rows` */
    struct held_request after; /* once there was more: the last that has been visited */
    bool resumed;
};

struct merge {
    struct request_filter *request_filters;
    struct run *runs; /* by the time of their first requests */
    size_t count, opened;
    struct run *loading;
    VEC(struct run *) heap; /* the open runs, with the earliest next row on top */
    size_t lent;
};

static int by_time(const void *a, const void *b)
{
    const struct held_request *x = a, *y = b;

    return x->time_ns != y->time_ns ? COMPARE(x->time_ns, y->time_ns) : COMPARE(x->id, y->id);
}

static const struct held_request *head(const struct run *run)
{
    return &run->rows.items[run->next];
}

static void sift_down(struct merge *merge, size_t at)
{
    struct run **heap = merge->heap.items;

    for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
        struct run *parent = heap[at];

        if (child + 1 < merge->heap.count && by_time(head(heap[child + 1]), head(heap[child])) < 0)
            child++;
        if (by_time(head(parent), head(heap[child])) <= 0)
            break;
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static int push(struct merge *merge, struct run *run)
{
    size_t at = merge->heap.count;

    if (vec_push(&merge->heap, run))
        return -ENOMEM;
    for (; at && by_time(head(run), head(merge->heap.items[(at - 1) / 2])) < 0; at = (at - 1) / 2)
        merge->heap.items[at] = merge->heap.items[(at - 1) / 2];
    merge->heap.items[at] = run;
    return 0;
}

static void trim(struct run *run)
{
    run->has_more = run->rows.count > run->allowed;
    if (!run->has_more)
        return;
    held_requests__cut(&run->rows, run->allowed);

    struct held_request *smaller = reallocarray(run->rows.items, run->allowed, sizeof(*smaller));

    if (smaller) {
        run->rows.items = smaller;
        run->rows.capacity = run->allowed;
    }
}

static int load(struct request_filter *request_filter, struct run *run)
{
    const struct request_record *records = NULL;
    long rows = request_filter__decode(request_filter, run->chunk, &records);
    int err = (int)MIN(rows, 0);

    for (long row = 0; err >= 0 && row < rows; row++) {
        struct request request;

        err = request_filter__test(request_filter, &records[row],
                                   request_chunk__id(run->chunk, row), &request);
        if (err != REQUEST_ACCEPTED)
            continue;
        struct held_request key = held_request__key(&request);

        if (!run->resumed || by_time(&key, &run->after) > 0)
            err = held_requests__add(&run->rows, key, &records[row]);
    }
    vec_sort(&run->rows, by_time);
    run->next = 0;
    trim(run);
    return MIN(err, 0);
}

static int load_job(void *context, u32 worker, size_t number)
{
    struct merge *merge = context;

    return load(&merge->request_filters[worker], &merge->loading[number]);
}

static size_t fair_share(size_t open_runs)
{
    return MAX(BUDGET_ROWS / open_runs, LEAST_ROWS);
}

/* A filter that has passed little so far leaves room to open a chunk on every core. */
static int open_next_runs(struct merge *merge)
{
    u32 workers = parallel__workers();
    size_t count = merge->heap.count ? MOST_AT_ONCE : MAX(workers, MOST_AT_ONCE);

    count = MIN(merge->opened ? count : 2, merge->count - merge->opened);
    merge->loading = merge->runs + merge->opened;
    merge->opened += count;
    for (size_t i = 0; i < count; i++)
        merge->loading[i].allowed = fair_share(merge->heap.count + count);
    int err = parallel__run(count, workers, load_job, merge);

    for (size_t i = 0; !err && i < count; i++)
        err = merge->loading[i].rows.count ? push(merge, &merge->loading[i]) : 0;
    return err;
}

/* Steps past the top run's row. */
static int advance(struct merge *merge)
{
    struct run *run = merge->heap.items[0];
    int err = 0;

    if (++run->next == run->rows.count) {
        run->after = run->rows.items[run->next - 1];
        run->resumed = true;
        held_requests__free(&run->rows);
        merge->lent -= run->borrowed;
        run->borrowed = run->has_more ? (BUDGET_ROWS - merge->lent) / 8 : 0;
        merge->lent += run->borrowed;
        run->allowed = fair_share(merge->heap.count) + run->borrowed;
        err = run->has_more ? load(merge->request_filters, run) : 0;
        if (!run->rows.count)
            merge->heap.items[0] = merge->heap.items[--merge->heap.count];
    }
    sift_down(merge, 0);
    return err;
}

static int run_merge(struct merge *merge, request_visitor visit, void *context)
{
    int status = 0;

    while (!status && (merge->heap.count || merge->opened < merge->count)) {
        const struct held_request *next = merge->heap.count ? head(merge->heap.items[0]) : NULL;
        struct request request;

        if (!next || (merge->opened < merge->count &&
                      merge->runs[merge->opened].chunk->first_ns <= next->time_ns)) {
            status = open_next_runs(merge);
            continue;
        }
        status = request_filter__restore(merge->request_filters, next, &request);
        status = status ? status : visit(context, &request);
        status = status ? status : advance(merge);
    }
    return status;
}

int requests__by_time(struct session *session, const struct filter *filter, request_visitor visit,
                      void *context)
{
    struct merge merge = {.request_filters = request_filters__new(session, filter, REQUESTS_BEGUN)};
    chunk_list chunks = {0};
    int err = merge.request_filters
                  ? session__select_chunks(session, filter, REQUESTS_BEGUN, &chunks)
                  : -ENOMEM;

    if (!err && !(merge.runs = calloc(chunks.count + 1, sizeof(*merge.runs))))
        err = fail_memory();
    if (!err) {
        vec_sort(&chunks, request_chunk__by_time);
        for (; merge.count < chunks.count; merge.count++)
            merge.runs[merge.count].chunk = chunks.items[merge.count];
        err = run_merge(&merge, visit, context);
    }
    for (size_t i = 0; i < merge.count; i++)
        held_requests__free(&merge.runs[i].rows);
    free(merge.runs);
    vec_free(&merge.heap);
    vec_free(&chunks);
    return request_filters__free(merge.request_filters, err);
}
