/* A bounded sample of the requests, for what the index cannot tell. */
#include "correlate/advice/rule_context.h"
#include "query/spans.h"

#define QUICK_REQUESTS 65536
#define MOST_REQUESTS 1048576

static u32 rows_in_range(const struct rule_context *ctx, struct chunk_info info)
{
    bool in_range = info.first_ns < ctx->filter->to_ns && info.last_ns >= ctx->filter->from_ns;

    return in_range && !strcmp(info.type, request_type.name) ? info.rows : 0;
}

typedef VEC(size_t) chunk_choice;

/* The first chunk is always taken: only there does a disk that never rests show itself idle. */
static int choose_chunks(const struct rule_context *ctx, const struct reader *reader, u64 most_rows,
                         chunk_choice *chosen, double *weight)
{
    u64 rows = 0, taken = 0, seen = 0;

    for (size_t chunk = 0; chunk < reader__chunk_count(reader); chunk++)
        rows += rows_in_range(ctx, reader__chunk(reader, chunk));
    double share = most_rows && rows > most_rows ? (double)most_rows / (double)rows : 1;

    for (size_t chunk = 0; chunk < reader__chunk_count(reader); chunk++) {
        u32 count = rows_in_range(ctx, reader__chunk(reader, chunk));

        if (count && (double)taken <= share * (double)seen) {
            if (vec_push(chosen, chunk))
                return -ENOMEM;
            taken += count;
        }
        seen += count;
    }
    *weight = taken ? (double)rows / (double)taken : 1;
    return 0;
}

static bool is_in_incident(const struct rule_context *ctx, const struct disk_record *disk,
                           struct span span)
{
    vec_each(finding, &ctx->advice->findings) {
        if (finding->kind != KIND_INCIDENT)
            break;
        /* One server may be behind several mounts. */
        bool concerned = finding->victim.disk == disk ||
                         (disk__is_remote(disk) && disk__is_remote(finding->victim.disk));

        if (concerned && span__overlap_ns(finding->span, span))
            return true;
    }
    return false;
}

static int take_request(struct rule_context *ctx, const struct request_record *request, u32 chunk)
{
    long disk = session__disk_number(ctx->session, request->disk);
    struct span span = request__span(request);
    struct span life = {span.begin_ns - (s64)MIN(request->throttle_ns, (u64)SPAN_LIMIT),
                        span.end_ns};

    if (disk < 0 || request->op >= OP_COUNT || request->flags & REQUEST_BAD_TIME ||
        request__is_for_lock(request) || !filter__time(ctx->filter, span.begin_ns) ||
        is_in_incident(ctx, session__disk_at(ctx->session, disk), life))
        return 0;
    return vec_push(&ctx->sample,
                    (struct sampled_request){
                        span.begin_ns, span.end_ns, MIN(request->throttle_ns, (u64)SPAN_LIMIT),
                        MIN(request->queue_ns, (u64)(span.end_ns - span.begin_ns)),
                        session__origin(ctx->session, request->origin), disk, chunk, request->bytes,
                        request->cpu, request->op,
                        .by_cgroup = request->flags & REQUEST_CGROUP_THROTTLED});
}

static int take_sample(struct rule_context *ctx, u64 most_rows)
{
    struct cursor *cursor = cursor__new();
    chunk_choice chosen = {0};
    int err = cursor ? 0 : fail_memory();

    for (u32 host = 0; !err && host < session__host_count(ctx->session); host++) {
        struct reader *reader = session__reader(ctx->session, host);

        chosen.count = 0;
        err = choose_chunks(ctx, reader, most_rows, &chosen, &ctx->weights[host]);
        ctx->advice->sampled_requests |= ctx->weights[host] > 1;
        for (size_t i = 0; !err && i < chosen.count; i++) {
            const void *records = NULL;
            long count = reader__decode(reader, chosen.items[i], &request_type, cursor, &records);

            err = (int)MIN(count, 0);
            for (long row = 0; !err && row < count; row++)
                err = take_request(ctx, (const struct request_record *)records + row, i);
        }
    }
    vec_free(&chosen);
    cursor__free(cursor);
    return err;
}

static int by_disk_and_time(const void *a, const void *b)
{
    const struct sampled_request *x = a, *y = b;

    return x->disk != y->disk ? COMPARE(x->disk, y->disk) : COMPARE(x->begin_ns, y->begin_ns);
}

static void mark_alone(struct rule_context *ctx)
{
    const struct sampled_request *previous = NULL;
    s64 busy_until_ns = 0;

    vec_each(request, &ctx->sample) {
        if (previous && previous->disk != request->disk)
            previous = NULL;
        /* After a chunk that was skipped, what was in flight is unknown. */
        bool follows_gap =
            ctx->advice->sampled_requests && request->chunk != (previous ? previous->chunk : 0);

        request->alone = !follows_gap && (!previous || request->begin_ns >= busy_until_ns);
        busy_until_ns = previous ? MAX(busy_until_ns, request->end_ns) : request->end_ns;
        previous = request;
    }
}

int rule_context__sample(struct rule_context *ctx, const struct disk_record *disk,
                         struct disk_sample *sample)
{
    long number = session__disk_number(ctx->session, disk->id);

    *sample = (struct disk_sample){0};
    if (!ctx->has_sample) {
        u64 most = ctx->quick ? QUICK_REQUESTS : MOST_REQUESTS;
        int err = take_sample(ctx, most / session__host_count(ctx->session));

        if (err)
            return err;
        vec_sort(&ctx->sample, by_disk_and_time);
        mark_alone(ctx);
        ctx->has_sample = true;
    }
    vec_each(request, &ctx->sample) {
        if (request->disk == number && !sample->count++)
            sample->requests = request;
    }
    sample->weight = ctx->weights[id__host(disk->id)];
    return 0;
}
