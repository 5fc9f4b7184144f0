/* The rule on threads that wait for a CPU. */
#include "correlate/advice/rule_context.h"

#define LEAST_RUNNABLE_SHARE 0.3

/* The amount is the time spent waiting for storage. */
static void tell_starvation(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "waited %s for a CPU, and only %s for storage",
                   DURATION(finding->totals.ns), DURATION(finding->totals.amount));
}

static const struct rule cpu_starved = {
    "cpu-starved",
    "Storage is not the limit. Give it more CPUs, raise cpu.max, or move other work away; more "
    "threads will not help.",
    tell_starvation,
    KIND_LIMIT,
    .least_ns = 250 * NS_PER_MS,
    .least_share = LEAST_RUNNABLE_SHARE,
    .by_program = true,
};

int cpu_rule__apply(struct rule_context *ctx)
{
    for (size_t i = 0; !ctx->filter->devices.count && i < ctx->account.threads.count; i++) {
        const struct thread_account *thread = &ctx->account.threads.items[i];

        if (thread->runnable_ns <= thread->wait_ns ||
            thread->runnable_ns < LEAST_RUNNABLE_SHARE * thread->life_ns)
            continue;
        /* CPU time that a habit wastes was waited for too. */
        double wasted = MAX(thread->claimed_ns - thread->wait_ns, 0) /
                        (thread->running_ns + thread->runnable_ns);
        double ns = thread->runnable_ns * (1 - wasted);
        long number = rule_context__add_case(
            ctx, &cpu_starved, (struct culprit){thread->host, thread->task}, ns,
            (struct habit_totals){.ns = thread->runnable_ns, .amount = thread->wait_ns});
        int err = error_of(number) ?: account__claim(&ctx->account, number, i, ns, thread->life);

        if (err)
            return err;
    }
    return 0;
}
