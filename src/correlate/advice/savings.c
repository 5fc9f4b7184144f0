/*
 * From threads' time to wall-clock time. In each bin of the run, a finding saves the least of:
 *   - what its threads have claimed, summed;
 *   - the share of its time that such a thread could shed: its claim, and its sleep for other
 * threads;
 *   - what the busiest thread without the habit leaves of the bin.
 * Findings then share each bin, so that no moment is saved twice.
 */
#include "correlate/advice/activities.h"

#define MEDIUM_PERCENT 15
#define HIGH_PERCENT 35
/* Each costs a pass over all threads and files. */
#define MOST_CANDIDATES 64

struct candidate {
    size_t finding;
    const struct claim *first, *end;
    double claimed_ns;
    double saving_ns[RUN_BINS];
};

enum role {
    BYSTANDER,
    PEER, /* it does the same job in another process, and may spin while it waits for the slowest */
    MEMBER,
};

/* A thread that waits less only joins the queue for a CPU sooner, if that is the longer one. */
static double useful_ns(const struct thread_account *thread, const struct finding *finding,
                        double ns)
{
    if (finding->kind != KIND_HABIT || thread->runnable_ns <= thread->wait_ns)
        return ns;
    return ns - MIN(ns, thread->wait_ns) * thread->runnable_ns /
                    (thread->runnable_ns + thread->running_ns);
}

/* Spreads each claim over its own span, or else over its thread's life. Returns the sum. */
static double spread(const struct rule_context *ctx, const struct candidate *candidate,
                     bool over_life, double *saving_ns)
{
    const struct finding *finding = &ctx->advice->findings.items[candidate->finding];
    struct time_bins bins = account__bins(&ctx->account, finding->culprit.host);
    double claimed_ns[RUN_BINS] = {0}, weighted[RUN_BINS] = {0}, covered_ns[RUN_BINS] = {0},
           sum_ns = 0;

    struct span hull = {0};

    for (const struct claim *claim = candidate->first; claim < candidate->end; claim++) {
        const struct thread_account *thread = &ctx->account.threads.items[claim->thread];
        struct span span = over_life ? thread->life : claim->span;
        double ns = MIN(useful_ns(thread, finding, claim->ns), span__ns(span));

        if (!(ns > 0))
            continue;
        double shed = MIN(ns / span__ns(span) + thread->handoff_ns / MAX(thread->life_ns, 1), 1);

        span__cover(&hull, span);
        bins_each(bin, bins, span) {
            double share = bins__share(bins, bin, span);

            claimed_ns[bin] += share * ns;
            weighted[bin] += share * ns * shed;
            covered_ns[bin] += share * span__ns(span);
        }
    }
    for (size_t bin = 0; bin < RUN_BINS; bin++) {
        double most_ns = MIN(covered_ns[bin], span__overlap_ns(hull, bins__span(bins, bin)));

        saving_ns[bin] =
            claimed_ns[bin] ? MIN(claimed_ns[bin], most_ns * weighted[bin] / claimed_ns[bin]) : 0;
        sum_ns += saving_ns[bin];
    }
    return sum_ns;
}

static void assign_roles(const struct rule_context *ctx, const struct candidate *candidate,
                         u8 *roles)
{
    const struct culprit *culprit = &ctx->advice->findings.items[candidate->finding].culprit;
    const struct frame_record *site = stack__site(culprit->stack);

    memset(roles, BYSTANDER, ctx->account.threads.count);
    vec_each(activity, &ctx->activities) {
        const struct task_record *task = ctx->account.threads.items[activity->thread].task;

        if (!culprit->task || task->process != culprit->task->process ||
            task->pid == culprit->task->pid || activity->kind > SYNCS)
            continue;
        const struct frame_record *own = stack__site(activity->stack);

        if ((culprit->file && activity->file->path == culprit->file->path) ||
            (site && own && own->function == site->function))
            roles[activity->thread] = PEER;
    }
    for (const struct claim *claim = candidate->first; claim < candidate->end; claim++)
        roles[claim->thread] = MEMBER;
}

/* During an incident, others' waits are no work of their own that would go on anyway. */
static void bound_by_others(const struct rule_context *ctx, struct candidate *candidate, u8 *roles)
{
    const struct finding *finding = &ctx->advice->findings.items[candidate->finding];
    struct time_bins bins = account__bins(&ctx->account, finding->culprit.host);

    assign_roles(ctx, candidate, roles);
    vec_each(load, &ctx->account.loads) {
        const struct thread_account *thread = &ctx->account.threads.items[load->thread];

        if (thread->host != finding->culprit.host || roles[load->thread] == MEMBER)
            continue;
        double needed = MAX(1 - thread->claimed_ns / thread__busy_ns(thread), 0);
        double working = roles[load->thread] == PEER
                             ? 0
                             : 1 - (double)thread->spin_samples / MAX(thread->samples, 1);
        double busy_ns = needed * (working * load->running_ns +
                                   (finding->kind == KIND_INCIDENT ? 0 : load->wait_ns));

        candidate->saving_ns[load->bin] =
            MIN(candidate->saving_ns[load->bin],
                MAX(span__ns(bins__span(bins, load->bin)) - busy_ns, 1));
    }
}

static double sum_of(const struct candidate *candidate)
{
    double ns = 0;

    for (size_t bin = 0; bin < RUN_BINS; bin++)
        ns += candidate->saving_ns[bin];
    return ns;
}

static void scale_to(struct candidate *candidate, double most_ns)
{
    double ns = sum_of(candidate);

    for (size_t bin = 0; ns > most_ns && bin < RUN_BINS; bin++)
        candidate->saving_ns[bin] *= most_ns / ns;
}

static void estimate(const struct rule_context *ctx, struct candidate *candidate, u8 *roles)
{
    const struct finding *finding = &ctx->advice->findings.items[candidate->finding];
    struct time_bins bins = account__bins(&ctx->account, finding->culprit.host);
    double over_life_ns[RUN_BINS];

    if (candidate->first == candidate->end) {
        for (size_t bin = 0; bin < RUN_BINS; bin++)
            candidate->saving_ns[bin] = finding->saving_ns * bins__share(bins, bin, bins.span);
    } else {
        spread(ctx, candidate, false, candidate->saving_ns);
        if (finding->kind != KIND_INCIDENT)
            scale_to(candidate, spread(ctx, candidate, true, over_life_ns));
        if (finding->kind != KIND_LIMIT && account__has_ended(&ctx->account, finding->culprit.host))
            bound_by_others(ctx, candidate, roles);
    }
    scale_to(candidate, rule_context__run_ns(ctx, finding->culprit.host));
}

static int count_threads(const struct rule_context *ctx, const struct candidate *candidate,
                         struct habit_threads *sums)
{
    struct idmap processes = IDMAP(bool);
    int err = 0;

    for (const struct claim *claim = candidate->first; !err && claim < candidate->end; claim++) {
        const struct thread_account *thread = &ctx->account.threads.items[claim->thread];

        err = idmap__put(&processes, thread->task->pid) ? 0 : -ENOMEM;
        sums->count++;
        sums->life_ns += thread->life_ns;
        sums->busy_ns += thread__busy_ns(thread);
        sums->claimed_ns += claim->ns;
        sums->span_ns += MIN(span__ns(claim->span), thread->life_ns);
        sums->handoffs += thread->handoffs;
    }
    sums->processes = processes.count;
    idmap__free(&processes);
    return err;
}

static bool may_be_worth_telling(const struct rule_context *ctx, const struct finding *finding,
                                 double ns)
{
    const struct rule *rule = finding->rule;

    if (finding->urgent || finding->kind == KIND_INCIDENT)
        return ns > 0;
    return finding->totals.count >= (double)rule->least_count && ns >= rule->least_ns &&
           ns >= rule->least_share * rule_context__run_ns(ctx, finding->culprit.host) &&
           rule_context__is_worthwhile(ctx, finding->culprit.host, ns);
}

static int by_finding(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    return COMPARE(a->finding, b->finding) ?: COMPARE(a->thread, b->thread);
}

static int largest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return COMPARE(b->claimed_ns, a->claimed_ns) ?: COMPARE(a->finding, b->finding);
}

typedef VEC(struct candidate) candidate_list;

static int list_candidates(struct rule_context *ctx, candidate_list *candidates)
{
    vec_sort(&ctx->account.claims, by_finding);
    const struct claim *claim = ctx->account.claims.items,
                       *last = claim + ctx->account.claims.count;

    for (size_t number = 0; number < ctx->advice->findings.count; number++) {
        struct finding *finding = &ctx->advice->findings.items[number];
        const struct claim *first = claim;
        double ns = finding->saving_ns;

        for (; claim < last && claim->finding == number; claim++)
            ns += claim->ns;
        if (!may_be_worth_telling(ctx, finding, ns))
            finding->saving_ns = 0;
        else if (vec_push(candidates, (struct candidate){number, first, claim, ns}))
            return -ENOMEM;
    }
    vec_sort(candidates, largest_first);
    ctx->advice->unexamined += candidates->count - MIN(candidates->count, MOST_CANDIDATES);
    for (; candidates->count > MOST_CANDIDATES; candidates->count--)
        ctx->advice->findings.items[candidates->items[candidates->count - 1].finding].saving_ns = 0;
    return 0;
}

static bool competes(const struct finding *finding, u32 host, bool incident)
{
    return finding->culprit.host == host && !finding->rule->saves_cpu && !finding->loose &&
           (finding->kind == KIND_INCIDENT) == incident;
}

/* Incidents are served first. */
static void share_bin(const struct rule_context *ctx, candidate_list *candidates, u32 host,
                      size_t bin)
{
    const struct finding *findings = ctx->advice->findings.items;
    double left_ns = span__ns(bins__span(account__bins(&ctx->account, host), bin));

    for (int incident = 1; incident >= 0; incident--) {
        double ns = 0;

        vec_each(candidate, candidates)
            ns += competes(&findings[candidate->finding], host, incident)
                      ? candidate->saving_ns[bin]
                      : 0;
        vec_each(candidate, candidates) {
            if (ns > left_ns && competes(&findings[candidate->finding], host, incident))
                candidate->saving_ns[bin] *= left_ns / ns;
        }
        left_ns = MAX(left_ns - ns, 0);
    }
}

static void judge(const struct rule_context *ctx, struct finding *finding, double saving_ns)
{
    double run_ns = rule_context__run_ns(ctx, finding->culprit.host);

    finding->saving_ns = MIN(saving_ns, run_ns);
    finding->of_busy_time =
        !account__has_ended(&ctx->account, finding->culprit.host) && finding->threads.busy_ns > 0;
    finding->saving_pct =
        100 * (finding->of_busy_time
                   ? MIN(finding->threads.claimed_ns / finding->threads.busy_ns, 1)
                   : finding->saving_ns / run_ns);
    if (finding->loose || finding->saving_pct < MEDIUM_PERCENT)
        finding->severity = SEVERITY_LOW;
    else
        finding->severity = finding->rule->saves_cpu || finding->saving_pct < HIGH_PERCENT
                                ? SEVERITY_MEDIUM
                                : SEVERITY_HIGH;
    if (finding->kind == KIND_INCIDENT)
        finding->severity = MAX(finding->severity,
                                finding->saving_ns >= NS_PER_S ? SEVERITY_HIGH : SEVERITY_MEDIUM);
}

int savings__compute(struct rule_context *ctx)
{
    u8 *roles = malloc(ctx->account.threads.count + 1);
    candidate_list candidates = {0};
    int err = roles ? list_candidates(ctx, &candidates) : fail_memory();

    if (!err && candidates.count && ctx->account.threads.count > 1)
        err = account__find_spinning(&ctx->account);

    for (size_t i = 0; !err && i < candidates.count; i++) {
        struct candidate *candidate = &candidates.items[i];
        struct finding *finding = &ctx->advice->findings.items[candidate->finding];

        err = count_threads(ctx, candidate, &finding->threads);
        estimate(ctx, candidate, roles);
        if (!may_be_worth_telling(ctx, finding, sum_of(candidate)) ||
            (finding->rule->excuses && finding->rule->excuses(finding)))
            scale_to(candidate, 0);
    }
    for (u32 host = 0; host < session__host_count(ctx->session); host++) {
        for (size_t bin = 0; bin < RUN_BINS; bin++)
            share_bin(ctx, &candidates, host, bin);
    }
    vec_each(candidate, &candidates)
        judge(ctx, &ctx->advice->findings.items[candidate->finding], sum_of(candidate));
    vec_free(&candidates);
    free(roles);
    return err;
}
