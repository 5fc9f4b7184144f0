/* How each file was used: the calls on it, and the requests that they led to. */
#include "correlate/advice/rule_context.h"
#include "query/spans.h"
#include "result/records/call_totals.h"

#define QUICK_TOTALS 65536

struct file_scan {
    struct rule_context *ctx;
    struct groups *uses;
};

/* A place with a stack is preferred: the quick calls of a line are recorded without one. */
static void add_to(struct activity *activity, const struct call_sums *sums, struct culprit culprit)
{
    bool has_stack = culprit.stack, had_stack = activity->culprit.stack;

    call_sums__merge(&activity->sums, sums);
    if (has_stack != had_stack ? has_stack : sums->duration_ns >= activity->culprit_ns) {
        activity->culprit = culprit;
        activity->culprit_ns = sums->duration_ns;
    }
}

static struct activity *activity_of(struct file_use *use, const struct call_total_record *total)
{
    bool direct = total->flags & CALL_DIRECT;

    if (total->flags & CALL_UNCACHED)
        return NULL;
    if (total->call == CALL_READ)
        return direct ? &use->direct_reads : &use->cached_reads;
    if (total->call == CALL_WRITE && total->flags & CALL_SYNCED)
        return &use->synced_writes;
    if (total->call == CALL_WRITE)
        return direct ? &use->direct_writes : &use->cached_writes;
    /* sync_file_range makes nothing durable; it is how a program spreads its writes. */
    bool starts_writeback = total->syscall == SYSCALL_sync_file_range ||
                            total->syscall == SYSCALL_io_uring_sync_file_range;

    return total->call == CALL_SYNC && !starts_writeback ? &use->syncs : NULL;
}

static struct call_sums weigh(struct call_sums sums, double weight)
{
    u64 *const amounts[] = {&sums.count,        &sums.bytes,      &sums.duration_ns,
                            &sums.device_calls, &sums.sequential, &sums.aligned};

    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
        *amounts[i] = (u64)MIN((double)*amounts[i] * weight, (double)SPAN_LIMIT);
    return sums;
}

static int take_total(void *context, const void *record, u32 host, UNUSED u32 chunk, double weight)
{
    const struct call_total_record *total = record;
    const struct file_scan *scan = context;
    const struct rule_context *ctx = scan->ctx;
    struct span span = span__of(total->time_ns, total->span_ns);

    ctx->advice->sampled_calls |= weight > 1;
    if (!call__moves_data(total->call) && total->call != CALL_SYNC && total->call != CALL_MMAP)
        return 0;
    struct group_member member = {host, session__task(ctx->session, total->task),
                                  session__file(ctx->session, total->file),
                                  session__stack(ctx->session, total->stack)};

    if (!member.file || !filter__task(ctx->filter, member.task) ||
        !filter__time(ctx->filter, span.begin_ns + (span.end_ns - span.begin_ns) / 2))
        return 0;
    struct file_use *use = groups__get(scan->uses, &member);

    if (!use)
        return -ENOMEM;
    struct activity *activity = activity_of(use, total);
    struct call_sums sums = weigh(total->sums, weight);

    use->file = member.file;
    use->on_device |= total->flags & CALL_ON_DEVICE;
    use->mapped |= total->call == CALL_MMAP;
    use->bytes_seen += total->call == CALL_READ && activity ? total->sums.bytes : 0;
    if (activity)
        add_to(activity, &sums, (struct culprit){host, member.task, member.stack, member.file});
    return 0;
}

static int take_cost(struct groups *uses, const struct cost *cost)
{
    const struct origin *origin = cost->origin;
    struct group_member member = origin__member(origin, cost->host);
    struct file_use *use = groups__get(uses, &member);
    const struct call_sums sums = {.count = cost->sums.requests,
                                   .bytes = cost->sums.bytes,
                                   .duration_ns = cost->sums.latency_ns,
                                   .max_ns = cost->sums.latency_max_ns};

    if (!use)
        return -ENOMEM;
    use->file = origin->file;
    use->disk = use->disk ? use->disk : cost->disk; /* the costliest comes first */
    use->mapped |= origin->cause == CAUSE_FAULT;
    if (cost->op == OP_READ && origin->cause == CAUSE_READAHEAD)
        add_to(&use->readahead, &sums, cost__culprit(cost));
    else if (cost->op == OP_READ &&
             (origin->cause == CAUSE_CACHE_MISS || origin->cause == CAUSE_FAULT))
        add_to(&use->misses, &sums, cost__culprit(cost));
    return 0;
}

int file_uses__gather(struct groups *uses, struct rule_context *ctx)
{
    int err = rule_context__scan(ctx, &call_total_type, ctx->quick ? QUICK_TOTALS : 0, take_total,
                                 &(struct file_scan){ctx, uses});

    vec_each(cost, &ctx->costs) {
        if (!err && cost->origin->file && rule_context__is_subject(ctx, cost->origin))
            err = take_cost(uses, cost);
    }
    return err;
}
