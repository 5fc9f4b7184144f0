/* The rule on programs that take turns at computing and at I/O. */
#include "correlate/advice/activities.h"
#include "correlate/overlap/overlap.h"

/* Of the two together. Below this, the shorter activity is hardly worth hiding. */
#define LEAST_SHARE 0.2
/* A program cannot go on past a sync, which it makes in order to wait. */
#define MOVABLE_KINDS (READ_KINDS | KIND(DIRECT_WRITES) | KIND(FAULTS) | KIND(MISSES))

/* The amount is the time spent computing. */
static void tell_turns(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "took turns at computing, for %s, and at I/O, for %s, most of all on %s",
                   DURATION(finding->totals.amount), DURATION(finding->totals.ns),
                   file__name(finding->culprit.file));
}

static const struct rule no_overlap = {
    "no-overlap",
    "Go asynchronous: start the next transfer before working on the last, with io_uring, AIO or a "
    "thread.",
    tell_turns,
    .least_count = 8,
    .by_program = true,
};

struct turns {
    double movable_ns;
    double running_ns, wait_ns, unclaimed_wait_ns, call_ns;
    double saving_ns, compute_ns;
};

static struct turns *turns_of(struct idmap *processes, const struct thread_account *thread)
{
    return idmap__put(processes, process_key(thread->host, thread->task));
}

static int sum_turns(const struct rule_context *ctx, struct idmap *processes, double *most_ns)
{
    vec_each(thread, &ctx->account.threads) {
        struct turns *turns = turns_of(processes, thread);

        if (!turns)
            return -ENOMEM;
        turns->running_ns += thread->running_ns;
        turns->wait_ns += thread->wait_ns;
        turns->unclaimed_wait_ns +=
            MAX(thread->wait_ns - thread->waits_ns[WAIT_SYNC] - thread->claimed_ns, 0);
    }
    vec_each(activity, &ctx->activities) {
        struct turns *turns = turns_of(processes, &ctx->account.threads.items[activity->thread]);

        if (!turns)
            return -ENOMEM;
        turns->call_ns += activity->kind <= METADATA_CALLS && !activity->async ? activity->ns : 0;
        turns->movable_ns += KIND(activity->kind) & MOVABLE_KINDS ? activity->left_ns : 0;
        *most_ns =
            MAX(*most_ns, MIN(turns->movable_ns, MIN(turns->running_ns, turns->unclaimed_wait_ns)));
    }
    return 0;
}

/* Time on a CPU within the calls is part of the I/O. */
static void judge(struct turns *turns, const struct process_overlap *process)
{
    const u64 *ns = process->phase_ns;
    double io_ns = MIN((double)ns[PHASE_IO_ONLY], MIN(turns->movable_ns, turns->unclaimed_wait_ns));

    turns->compute_ns = (double)ns[PHASE_COMPUTE_ONLY] - MAX(turns->call_ns - turns->wait_ns, 0);
    turns->saving_ns = MIN(turns->compute_ns, io_ns);
    if (turns->saving_ns < LEAST_SHARE * (double)(ns[PHASE_COMPUTE_ONLY] + ns[PHASE_IO_ONLY]) ||
        (double)ns[PHASE_BOTH] > turns->saving_ns / 4)
        turns->saving_ns = 0;
}

static int claim_use(struct rule_context *ctx, const struct file_use *use,
                     UNUSED const struct file_use *by_all, void *processes)
{
    const struct turns *turns =
        turns_of(processes, &ctx->account.threads.items[use->first->thread]);

    if (!turns || !(turns->saving_ns > 0))
        return turns ? 0 : -ENOMEM;
    double share = file_use__sum(use, MOVABLE_KINDS).left_ns / turns->movable_ns;

    return file_use__claim(ctx, use, MOVABLE_KINDS, &no_overlap, share * turns->saving_ns,
                           share * turns->compute_ns);
}

int overlap_rule__apply(struct rule_context *ctx)
{
    struct idmap processes = IDMAP(struct turns);
    const struct process_overlap *process;
    struct overlap overlap = {0};
    double most_ns = 0;
    int err = sum_turns(ctx, &processes, &most_ns);

    if (!err && most_ns >= LEAST_SAVING_NS) {
        err =
            overlap__measure(&overlap, ctx->session, ctx->filter, ctx->quick ? OVERLAP_SAMPLE : 0);
        ctx->advice->sampled_requests |= overlap.estimated;
        idmap_each(process, &overlap.processes) {
            struct turns *turns =
                idmap__find(&processes, process_key(process->host, process->task));

            if (turns)
                judge(turns, process);
        }
        err = err ?: activities__each_use(ctx, claim_use, &processes);
    }
    overlap__free(&overlap);
    idmap__free(&processes);
    return err;
}
