/* Rules on threads and processes that do one job together. */
#include <math.h>

#include "correlate/advice/activities.h"

#define SMALL_STRIDED_BYTES (64 * KIB)
#define LEAST_STRIDED_WRITES 16
#define LEAST_PEERS 3
#define STRAGGLER_FACTOR 2

static void tell_interleaving(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text,
                   "spent %s in %s writes of %s each, which take turns with other writers' in ",
                   DURATION(finding->totals.ns), COUNT(finding->totals.count),
                   SIZE(finding->totals.bytes / finding->totals.count));
    evidence__add_files(text, finding);
}

static const struct rule interleaved_writes = {
    "interleaved-writes",
    "Give each writer large stretches of the file: gather the pieces first, as collective MPI-IO "
    "does.",
    tell_interleaving,
    .least_count = 100,
};

static bool writes_in_strides(const struct activity *activity)
{
    return KIND(activity->kind) & WRITE_KINDS && activity->count >= LEAST_STRIDED_WRITES &&
           activity->strided > activity->count / 2 &&
           (double)activity->bytes / activity->count <= SMALL_STRIDED_BYTES;
}

static bool is_interleaved(const struct file_use *by_all)
{
    const struct activity *first = NULL;

    for (const struct activity *activity = by_all->first; activity < by_all->end; activity++) {
        if (!writes_in_strides(activity))
            continue;
        if (first && first->thread != activity->thread && first->low < activity->high &&
            activity->low < first->high)
            return true;
        first = activity;
    }
    return false;
}

static int check_interleaving(struct rule_context *ctx, const struct file_use *use,
                              const struct file_use *by_all, void *context)
{
    bool *interleaved = context;
    struct activity writes = file_use__sum(use, WRITE_KINDS);

    if (use->first == by_all->first)
        *interleaved = is_interleaved(by_all);
    if (!*interleaved || writes.strided <= writes.count / 2)
        return 0;
    return file_use__claim(ctx, use, WRITE_KINDS, &interleaved_writes, INFINITY, 0);
}

int peer_rules__find_interleaving(struct rule_context *ctx)
{
    return activities__each_use(ctx, check_interleaving, &(bool){false});
}

static const struct rule straggler = {
    "straggler",
    "Give each process an equal share of the I/O, on equally fast storage.",
};

/* A process's unclaimed time in file I/O. Its job is the function where most of that goes. */
struct worker {
    const struct thread_account *thread;
    const struct activity *largest;
    const char *job;
    struct span life;
    double ns, bytes;
};

static int by_job_and_time(const void *left, const void *right)
{
    const struct worker *a = left, *b = right;

    return strcmp(a->thread->task->process, b->thread->task->process) ?: strcmp(a->job, b->job) ?: COMPARE(b->ns, a->ns) ?: COMPARE(a->thread, b->thread);
}

static int report_straggler(struct rule_context *ctx, const struct worker *slowest, size_t count)
{
    const struct worker *usual = slowest + count / 2;
    struct finding finding = {&straggler, activity__culprit(ctx, slowest->largest)};
    double all_ns = slowest->ns;
    size_t beside = 0;

    for (size_t i = 1; i < count; i++) {
        beside += span__overlap_ns(slowest[i].life, slowest->life) > span__ns(slowest[i].life) / 2;
        all_ns += slowest[i].ns;
    }
    if (beside < count - 1 || slowest->ns < STRAGGLER_FACTOR * slowest[1].ns ||
        !rule_context__is_worthwhile(ctx, finding.culprit.host, slowest->ns))
        return 0;
    long number = rule_context__add(
        ctx, finding,
        "spent %s on %s of file I/O, most of all on %s; the other %s processes "
        "spent about %s on %s each",
        DURATION(slowest->ns), SIZE(slowest->bytes), file__name(slowest->largest->file),
        COUNT(count - 1), DURATION(usual->ns), SIZE(usual->bytes));
    double share = 1 - all_ns / (double)count / slowest->ns;
    int err = error_of(number);

    vec_each(activity, &ctx->activities) {
        if (!err &&
            threads__share_process(&ctx->account.threads.items[activity->thread], slowest->thread))
            err = activity__claim(ctx, activity, number, share * activity->left_ns);
    }
    return err;
}

/* A server's processes serve whoever asks, and share no work. */
static int sum_workers(const struct rule_context *ctx, struct idmap *workers)
{
    vec_each(activity, &ctx->activities) {
        const struct thread_account *thread = &ctx->account.threads.items[activity->thread];

        if (!activity->on_device || !activity->left_ns || !thread->timed ||
            !account__has_ended(&ctx->account, thread->host))
            continue;
        struct worker *worker = idmap__put(workers, task__process_key(thread->host, thread->task));

        if (!worker)
            return -ENOMEM;
        worker->thread = thread;
        worker->ns += activity->left_ns;
        worker->bytes += (double)activity->bytes;
        span__cover(&worker->life, thread->life);
        if (!worker->largest || activity->left_ns > worker->largest->left_ns)
            worker->largest = activity;
    }
    return 0;
}

int peer_rules__find_stragglers(struct rule_context *ctx)
{
    struct idmap sums = IDMAP(struct worker);
    VEC(struct worker) workers = {0};
    struct worker *worker;
    int err = ctx->filter->devices.count ? 0 : sum_workers(ctx, &sums);

    idmap_each(worker, &sums) {
        const struct frame_record *site =
            worker->largest ? stack__site(worker->largest->stack) : NULL;

        worker->job = site ? frame__name(site) : NULL;
        if (!err && site)
            err = vec_push(&workers, *worker);
    }
    vec_sort(&workers, by_job_and_time);
    for (size_t first = 0, end = 0; !err && first < workers.count; first = end) {
        const struct worker *slowest = &workers.items[first];

        while (end < workers.count && workers.items[end].job == slowest->job &&
               !strcmp(workers.items[end].thread->task->process, slowest->thread->task->process))
            end++;
        if (end - first >= LEAST_PEERS)
            err = report_straggler(ctx, slowest, end - first);
    }
    vec_free(&workers);
    idmap__free(&sums);
    return err;
}
