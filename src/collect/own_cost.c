#include "collect/own_cost.h"

#include <unistd.h>

#include "base/clock.h"
#include "platform/file_worker.h"
#include "probe/probe.h"
#include "result/records/core.h"

/* Reading the first symbols, or a short burst of I/O, may use this long a stretch's allowance. */
#define CREDIT_NS (5 * NS_PER_S)
/* Beyond one stack in 64 there is nothing left to save. */
#define MOST_SHIFT 6
#define SHIFT_STEP 2
/* Of the ceiling. Below this there is room for twice the stacks. */
#define ROOMY_SHARE 0.75
#define SHORTEST_STRETCH_NS (100 * NS_PER_MS)

struct ceiling ceiling__make(double percent, long cpus)
{
    double share = percent < 100 ? percent / 100 * (double)cpus : 0;

    return (struct ceiling){share, share * CREDIT_NS};
}

bool ceiling__judge(struct ceiling *ceiling, s64 cost_ns, s64 elapsed_ns)
{
    double allowed_ns = ceiling->share * (double)elapsed_ns;
    double credit_ns = ceiling->credit_ns + allowed_ns - (double)cost_ns;
    bool kept = credit_ns >= 0 || ceiling->shift < MOST_SHIFT;

    if (credit_ns < 0)
        ceiling->shift = MIN(ceiling->shift + SHIFT_STEP, MOST_SHIFT);
    else if (ceiling->shift && (double)cost_ns < ROOMY_SHARE * allowed_ns)
        ceiling->shift--;
    ceiling->credit_ns = MIN(MAX(credit_ns, 0), ceiling->share * CREDIT_NS);
    return kept;
}

static struct cost_reading read_cost(const struct collector_env *env, struct cost_reading last)
{
    s64 hook_ns = env->probe ? probe__hook_ns(env->probe) : 0;

    return (struct cost_reading){clock__now(),
                                 clock__read(CLOCK_PROCESS_CPUTIME_ID) + file_worker__cpu_ns(),
                                 MAX(hook_ns, last.hook_ns)};
}

void own_cost__start(struct own_cost *cost, const struct collector_env *env)
{
    struct cost_reading now = read_cost(env, (struct cost_reading){0});

    *cost = (struct own_cost){env, now, now};
    if (collect_options__is_lean(env->options) && env->probe)
        cost->ceiling = ceiling__make(env->options->max_cost_pct, sysconf(_SC_NPROCESSORS_ONLN));
}

void own_cost__keep_ceiling(struct own_cost *cost)
{
    const struct collector_env *env = cost->env;
    struct cost_reading last = cost->judged;

    if (!cost->ceiling.share || clock__now() - last.time_ns < SHORTEST_STRETCH_NS)
        return;
    struct cost_reading now = cost->judged = read_cost(env, last);
    bool kept =
        ceiling__judge(&cost->ceiling, now.thread_ns - last.thread_ns + now.hook_ns - last.hook_ns,
                       now.time_ns - last.time_ns);

    probe__sample_stacks(env->probe, cost->ceiling.shift);
    if (cost->ceiling.shift && !cost->told_of_sampling)
        record__note(env->writer, NOTE_INFO, "--max-cost",
                     "platio passed %g%% of the machine's CPU, and began to sample the stacks of "
                     "quick I/O",
                     env->options->max_cost_pct);
    if (!kept && !cost->told_of_excess)
        record__note(
            env->writer, NOTE_WARNING, "--max-cost",
            "platio passed %g%% of the machine's CPU even with the fewest stacks, since it "
            "records every request; --device narrows that",
            env->options->max_cost_pct);
    cost->told_of_sampling |= cost->ceiling.shift != 0;
    cost->told_of_excess |= !kept;
}

void own_cost__write(struct own_cost *cost)
{
    struct cost_reading now = read_cost(cost->env, cost->written);

    record__tally(cost->env->writer, OWN_THREAD_TALLY, now.thread_ns - cost->written.thread_ns);
    record__tally(cost->env->writer, OWN_HOOK_TALLY, now.hook_ns - cost->written.hook_ns);
    cost->written = now;
}
