/* The rule on a server that is slow all along. */
#include "correlate/advice/activities.h"

#define FAIR_REQUEST_NS NS_PER_MS
#define WAITING_KINDS (KIND(MISSES + 1) - 1)

/* The amount is the slow requests. */
static void tell_slowness(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "waited %s for ", DURATION(finding->threads.claimed_ns));
    evidence__add_server(text, finding->culprit.disk);
    buffer__printf(text, ", which took %s or more over each of %s requests for ",
                   DURATION(SLOW_REQUEST_NS), COUNT(finding->totals.amount));
    evidence__add_files(text, finding);
}

static bool has_few_requests(const struct finding *finding)
{
    return finding->totals.amount < LEAST_SLOW_REQUESTS - 0.5;
}

static const struct rule slow_server = {
    "slow-server",
    "Look at the server of this file system, and at the network to it. If it is far away, keep "
    "more requests in flight, or work on a local copy.",
    tell_slowness,
    .least_ns = 250 * NS_PER_MS,
    .excuses = has_few_requests,
    .by_program = true,
    .by_device = true,
};

/* Of one process on one file. */
struct slow_requests {
    double count, excess_ns;
};

static u64 use_key(u32 host, const struct task_record *task, const struct file_record *file)
{
    return hash_add(task__process_key(host, task), (uintptr_t)file->path);
}

/* Where data flows at a fair pace, requests take long because they are large or many. */
static bool may_be_slow(const struct rule_context *ctx, const struct disk_totals *totals)
{
    double bytes = (double)(totals->ops[OP_READ].counts.bytes + totals->ops[OP_WRITE].counts.bytes);
    double slow_ns = 0;

    if (!disk__is_remote(totals->disk) || !totals->counted ||
        bytes * SLOW_SERVER_NS_PER_BYTE >= (double)totals->busy_ns)
        return false;
    vec_each(cost, &ctx->costs) {
        if (cost->disk == totals->disk && cost->sums.latency_max_ns >= SLOW_REQUEST_NS)
            slow_ns += (double)cost->sums.latency_ns;
    }
    return rule_context__is_worthwhile(ctx, totals->host, slow_ns);
}

static int sum_slow_requests(struct rule_context *ctx, const struct disk_totals *totals,
                             struct idmap *uses)
{
    struct disk_sample sample;
    int err = rule_context__sample(ctx, totals->disk, &sample);

    for (size_t i = 0; !err && i < sample.count; i++) {
        const struct sampled_request *request = &sample.requests[i];
        const struct origin *origin = request->origin;
        double ns = (double)(request->end_ns - request->begin_ns);

        if (ns < SLOW_REQUEST_NS || !origin->task || !origin->file)
            continue;
        struct slow_requests *slow =
            idmap__put(uses, use_key(totals->host, origin->task, origin->file));

        if (!slow)
            return -ENOMEM;
        slow->count += sample.weight;
        slow->excess_ns += sample.weight * (ns - FAIR_REQUEST_NS);
    }
    return err;
}

static int claim_use(struct rule_context *ctx, const struct file_use *use,
                     UNUSED const struct file_use *by_all, void *uses)
{
    const struct thread_account *thread = &ctx->account.threads.items[use->first->thread];
    const struct slow_requests *slow =
        idmap__find(uses, use_key(thread->host, thread->task, use->first->file));

    if (!slow || !disk__is_remote(use->disk))
        return 0;
    return file_use__claim(ctx, use, WAITING_KINDS, &slow_server, slow->excess_ns, slow->count);
}

int slow_server_rule__apply(struct rule_context *ctx)
{
    struct idmap uses = IDMAP(struct slow_requests);
    int err = 0;

    vec_each(totals, &ctx->disks) {
        if (!err && may_be_slow(ctx, totals))
            err = sum_slow_requests(ctx, totals, &uses);
    }
    if (!err && uses.count) {
        activities__release_rare(ctx);
        err = activities__each_use(ctx, claim_use, &uses);
    }
    idmap__free(&uses);
    return err;
}
