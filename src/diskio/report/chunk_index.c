#include "diskio/report/chunk_index.h"

#include <string.h>

#include "diskio/report/request_totals.h"

static void forget_totals(struct chunk_index *chunk_index)
{
    request_totals__free(chunk_index->whole);
    request_totals__free(chunk_index->filtered);
    free(chunk_index->filter_key);
    chunk_index->whole = chunk_index->filtered = NULL;
    chunk_index->filter_key = NULL;
}

static s64 clamp_time(s64 ns)
{
    return MIN(MAX(ns, -MAX_TIME_NS), MAX_TIME_NS);
}

/* Takes in the reader's new chunks, and forgets the totals if there are any. */
static int update(void *cache, struct reader *reader, u32 host)
{
    struct chunk_index *chunk_index = cache;

    if (chunk_index->chunks_seen && chunk_index->chunks_seen < reader__chunk_count(reader))
        chunk_index->has_grown = true;
    for (; chunk_index->chunks_seen < reader__chunk_count(reader); chunk_index->chunks_seen++) {
        struct chunk_info info = reader__chunk(reader, chunk_index->chunks_seen);
        struct request_chunk chunk = {
            .host = host,
            .number = chunk_index->chunks_seen,
            .first_ns = clamp_time(info.first_ns),
            .last_ns = clamp_time(info.last_ns),
            .end_ns = INT64_MAX,
            .slowest_ns = UINT64_MAX,
        };

        forget_totals(chunk_index);
        if (!strcmp(info.type, request_type.name) && vec_push(&chunk_index->chunks, chunk))
            return -ENOMEM;
        chunk_index->rows += info.rows;
    }
    return 0;
}

static void free_cache(void *cache)
{
    struct chunk_index *chunk_index = cache;

    forget_totals(chunk_index);
    vec_free(&chunk_index->chunks);
}

const struct host_cache chunk_index_host_cache = {sizeof(struct chunk_index), update, free_cache};

struct chunk_index *session__chunk_index(struct session *session, u32 host)
{
    return session__cache(session, host, &chunk_index_host_cache);
}

int chunk_index__select(struct chunk_index *chunk_index, const struct filter *filter,
                        enum request_span span, chunk_list *chunks)
{
    vec_each(chunk, &chunk_index->chunks) {
        s64 last_ns =
            span == REQUESTS_BEGUN && !filter->by_completion ? chunk->last_ns : chunk->end_ns;

        if (chunk->first_ns >= filter->to_ns || last_ns < filter->from_ns ||
            chunk->slowest_ns < (u64)MAX(filter->slower_than_ns, 0))
            continue;
        if (vec_push(chunks, chunk))
            return -ENOMEM;
    }
    return 0;
}

int session__select_chunks(struct session *session, const struct filter *filter,
                           enum request_span span, chunk_list *chunks)
{
    int err = 0;

    for (u32 host = 0; !err && host < session__host_count(session); host++) {
        request_totals__read_index(session, host);
        err = chunk_index__select(session__chunk_index(session, host), filter, span, chunks);
    }
    return err;
}

int request_chunk__by_time(const void *a, const void *b)
{
    const struct request_chunk *x = *(struct request_chunk *const *)a;
    const struct request_chunk *y = *(struct request_chunk *const *)b;

    if (x->first_ns != y->first_ns)
        return COMPARE(x->first_ns, y->first_ns);
    return x->host != y->host ? COMPARE(x->host, y->host) : COMPARE(x->number, y->number);
}
