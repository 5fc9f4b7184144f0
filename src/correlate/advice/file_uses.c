/* The activities on one file, as rules visit and claim them. */
#include "correlate/advice/activities.h"

/* Fewer calls on a file whose data is used are just its opening and closing. */
#define LEAST_STORM_CALLS_ON_FILE 32

/* From `first` on, while the file is the same; and the process too, if `of_process`. */
static void take_use(const struct rule_context *ctx, struct activity *first, bool of_process,
                     struct file_use *use)
{
    const struct activity *last = ctx->activities.items + ctx->activities.count;
    const struct thread_account *threads = ctx->account.threads.items,
                                *owner = &threads[first->thread];

    *use = (struct file_use){first, first};
    for (; use->end < last && use->end->file->path == first->file->path; use->end++) {
        const struct thread_account *thread = &threads[use->end->thread];

        if (of_process ? !threads__share_process(thread, owner) : thread->host != owner->host)
            break;
        activity__merge(&use->sums[use->end->kind], use->end);
        use->on_device |= use->end->on_device;
        if (use->end->disk && !use->disk)
            use->disk = session__disk_at(ctx->session, use->end->disk - 1);
    }
}

int activities__each_use(struct rule_context *ctx, use_visitor visit, void *context)
{
    const struct activity *last = ctx->activities.items + ctx->activities.count;
    struct file_use by_all = {.end = ctx->activities.items}, use;
    int err = 0;

    while (!err && by_all.end < last) {
        take_use(ctx, by_all.end, false, &by_all);
        /* Calls know no device, but their requests do. */
        if (ctx->filter->devices.count && !by_all.disk)
            continue;
        for (use.end = by_all.first; !err && use.end < by_all.end;) {
            take_use(ctx, use.end, true, &use);
            use.disk = by_all.disk;
            err = visit(ctx, &use, &by_all, context);
        }
    }
    return err;
}

struct activity file_use__sum(const struct file_use *use, u32 kinds)
{
    struct activity sum = {0};

    for (enum activity_kind kind = 0; kind < ACTIVITY_KINDS; kind++) {
        if (kinds & KIND(kind) && use->sums[kind].count)
            activity__merge(&sum, &use->sums[kind]);
    }
    return sum;
}

bool file_use__is_storm(const struct file_use *use, u32 kinds)
{
    const u32 data = READ_KINDS | WRITE_KINDS | KIND(SYNCS) | KIND(FAULTS) | KIND(TOUCHES);
    /* If calls were not recorded, a mount's requests stand for them. */
    double transfers =
        file_use__sum(use, data).count
            ?: disk__is_remote(use->disk)
               ? file_use__sum(use, KIND(MISSES) | KIND(READAHEAD) | KIND(WRITEBACK)).count
               : 0;
    double calls = file_use__sum(use, kinds).count;

    return !transfers || (calls >= LEAST_STORM_CALLS_ON_FILE && calls > transfers);
}

struct culprit activity__culprit(const struct rule_context *ctx, const struct activity *activity)
{
    const struct thread_account *thread = &ctx->account.threads.items[activity->thread];

    return (struct culprit){thread->host, thread->task, activity->stack, activity->file};
}

int activity__claim(struct rule_context *ctx, struct activity *activity, size_t finding, double ns)
{
    ns = MIN(ns, activity->left_ns);
    activity->left_ns -= (float)ns;
    return account__claim(&ctx->account, finding, activity->thread, ns, activity->span);
}

int file_use__claim(struct rule_context *ctx, const struct file_use *use, u32 kinds,
                    const struct rule *rule, double ns, double amount)
{
    double left_ns = 0, count = 0;
    int err = 0;

    for (const struct activity *activity = use->first; activity < use->end; activity++) {
        left_ns += kinds & KIND(activity->kind) ? activity->left_ns : 0;
        count += kinds & KIND(activity->kind) ? activity->count : 0;
    }
    if (!(ns > 0 && left_ns > 0 && count > 0))
        return 0;
    for (struct activity *activity = use->first; !err && activity < use->end; activity++) {
        if (!(kinds & KIND(activity->kind)) || !activity->count)
            continue;
        struct culprit culprit = activity__culprit(ctx, activity);
        double part_ns = MIN(ns / left_ns, 1) * activity->left_ns;

        culprit.disk = use->disk;
        culprit.stack = culprit.stack ?: use->sums[activity->kind].stack;
        long finding = rule_context__add_case(
            ctx, rule, culprit, part_ns,
            (struct habit_totals){activity->count, (double)activity->bytes, activity->left_ns,
                                  amount * activity->count / count});

        err = finding < 0 ? (int)finding : activity__claim(ctx, activity, finding, part_ns);
        if (!err && disk__is_remote(use->disk))
            err = vec_push(&ctx->remote_claims,
                           (struct remote_claim){activity, finding, (float)part_ns});
    }
    return err;
}

void activities__release_rare(struct rule_context *ctx)
{
    vec_each(claim, &ctx->remote_claims) {
        const struct finding *finding = &ctx->advice->findings.items[claim->finding];

        if (finding->totals.count >= (double)finding->rule->least_count)
            continue;
        claim->activity->left_ns += claim->ns;
        ctx->account.threads.items[claim->activity->thread].claimed_ns -= claim->ns;
    }
    ctx->remote_claims.count = 0;
}
