/* The rule on programs that take turns at computing and at I/O. */
#include "correlate/advice/rule_context.h"
#include "correlate/overlap/overlap.h"

/* Of the two together. Below this, the shorter activity is hardly worth hiding. */
#define LEAST_SHARE 0.2

static const struct rule no_overlap = {
    "no-overlap",
    "Go asynchronous: start the next transfer before working on the last, with io_uring, AIO or "
    "a thread.",
};

static bool is_of(const struct cost *cost, const struct process_overlap *process)
{
    const struct task_record *task = cost->origin->task;

    return task && cost->host == process->host && task->pid == process->task->pid &&
           task->process == process->task->process;
}

static int check_process(struct rule_context *ctx, const struct process_overlap *process)
{
    const u64 *ns = process->phase_ns;
    double saving_ns = (double)overlap__saving_ns(process);

    if (saving_ns < LEAST_SHARE * (double)(ns[PHASE_COMPUTE_ONLY] + ns[PHASE_IO_ONLY]) ||
        (double)ns[PHASE_BOTH] > saving_ns / 4)
        return 0;
    vec_each(cost, &ctx->costs) {
        if (is_of(cost, process))
            return rule_context__report(
                ctx, (struct finding){&no_overlap, cost__culprit(cost), saving_ns},
                "computed for %s and waited %s for I/O%s%s, but did both at once for only %s",
                DURATION(ns[PHASE_COMPUTE_ONLY]), DURATION(ns[PHASE_IO_ONLY]),
                cost->origin->file ? ", most of all on " : "",
                cost->origin->file ? cost->origin->file->path : "", DURATION(ns[PHASE_BOTH]));
    }
    return 0;
}

int overlap_rule__apply(struct rule_context *ctx)
{
    const struct process_overlap *process;
    struct overlap overlap;

    if (!ctx->costs.count)
        return 0;
    int err =
        overlap__measure(&overlap, ctx->session, ctx->filter, ctx->quick ? OVERLAP_SAMPLE : 0);

    ctx->advice->sampled_requests |= overlap.estimated;
    idmap_each(process, &overlap.processes)
        err = err ? err : check_process(ctx, process);
    overlap__free(&overlap);
    return err;
}
