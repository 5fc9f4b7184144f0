/* Bounded parts of a result, for what the index cannot tell. */
#include "correlate/advice/rule_context.h"
#include "query/spans.h"

#define QUICK_REQUESTS 65536
#define MOST_REQUESTS 1048576

static u32 rows_in_range(const struct rule_context *ctx, const struct record_type *type,
                         struct chunk_info info)
{
    bool in_range = info.first_ns < ctx->filter->to_ns && info.last_ns >= ctx->filter->from_ns;

    return in_range && !strcmp(info.type, type->name) ? info.rows : 0;
}

typedef VEC(size_t) chunk_choice;

/* The first chunk is always taken: only there does a disk that never rests show itself idle. */
static int choose_chunks(const struct rule_context *ctx, const struct reader *reader,
                         const struct record_type *type, u64 most_rows, chunk_choice *chosen,
                         double *weight)
{
    u64 rows = 0, taken = 0, seen = 0;

    for (size_t chunk = 0; chunk < reader__chunk_count(reader); chunk++)
        rows += rows_in_range(ctx, type, reader__chunk(reader, chunk));
    double share = most_rows && rows > most_rows ? (double)most_rows / (double)rows : 1;

    for (size_t chunk = 0; chunk < reader__chunk_count(reader); chunk++) {
        u32 count = rows_in_range(ctx, type, reader__chunk(reader, chunk));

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

int rule_context__scan(const struct rule_context *ctx, const struct record_type *type,
                       u64 most_rows, sample_visitor visit, void *context)
{
    struct cursor *cursor = cursor__new();
    chunk_choice chosen = {0};
    int err = cursor ? 0 : fail_memory();

    for (u32 host = 0; !err && host < session__host_count(ctx->session); host++) {
        struct reader *reader = session__reader(ctx->session, host);
        double weight = 1;

        chosen.count = 0;
        err = choose_chunks(ctx, reader, type, most_rows, &chosen, &weight);
        for (size_t i = 0; !err && i < chosen.count; i++) {
            const void *records = NULL;
            long count = reader__decode(reader, chosen.items[i], type, cursor, &records);

            err = (int)MIN(count, 0);
            for (long row = 0; !err && row < count; row++)
                err = visit(context, (const u8 *)records + row * type->size, host, i, weight);
        }
    }
    vec_free(&chosen);
    cursor__free(cursor);
    return err;
}

static int take_request(void *context, const void *record, u32 host, u32 chunk, double weight)
{
    const struct request_record *request = record;
    struct rule_context *ctx = context;
    long disk = session__disk_number(ctx->session, request->disk);
    struct span span = request__span(request);

    ctx->weights[host] = weight;
    ctx->advice->sampled_requests |= weight > 1;
    if (disk < 0 || request->op >= OP_COUNT || request->flags & REQUEST_BAD_TIME ||
        !filter__time(ctx->filter, span.begin_ns))
        return 0;
    return vec_push(&ctx->sample,
                    (struct sampled_request){
                        span.begin_ns, span.end_ns, MIN(request->throttle_ns, (u64)SPAN_LIMIT),
                        MIN(request->queue_ns, (u64)(span.end_ns - span.begin_ns)),
                        session__origin(ctx->session, request->origin), disk, chunk, request->bytes,
                        request->cpu, request->op,
                        .by_cgroup = request->flags & REQUEST_CGROUP_THROTTLED});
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
        int err = rule_context__scan(ctx, &request_type, most / session__host_count(ctx->session),
                                     take_request, ctx);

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
