#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "correlate/advice/rule_context.h"
#include "correlate/quality/quality.h"

#define MEDIUM_PERCENT 15
#define HIGH_PERCENT 35

double rule_context__run_ns(const struct rule_context *ctx, u32 host)
{
    s64 from_ns = ctx->filter->from_ns;
    s64 to_ns = session__clip_to_run(ctx->session, host, from_ns, ctx->filter->to_ns);

    return (double)session__recorded_ns(ctx->session, host, from_ns, to_ns);
}

bool rule_context__is_worthwhile(const struct rule_context *ctx, u32 host, double saving_ns)
{
    return saving_ns >= LEAST_SAVING_NS &&
           saving_ns >= LEAST_SAVING_SHARE * rule_context__run_ns(ctx, host);
}

bool rule_context__is_subject(const struct rule_context *ctx, const struct origin *origin)
{
    return (origin__is_target(origin) || !ctx->has_targets) &&
           filter__task(ctx->filter, origin->task);
}

struct culprit cost__culprit(const struct cost *cost)
{
    const struct origin *origin = cost->origin;

    return (struct culprit){cost->host, origin->task, origin->stack, origin->file, cost->disk};
}

static long key_number(struct rule_context *ctx, const struct finding *finding)
{
    const struct culprit *culprit = &finding->culprit;
    const struct frame_record *site = stack__site(culprit->stack);
    const u64 key[] = {
        (uintptr_t)finding->rule,
        culprit->host,
        culprit->task ? (uintptr_t)culprit->task->process : 0,
        site ? (uintptr_t)frame__name(site) : 0,
        site ? site->line : 0,
        (uintptr_t)culprit->disk,
        /* What has no file is about a thread or a device, and stands by itself. */
        culprit->file ? 0 : pool__count(&ctx->finding_keys) + 1,
    };

    return pool__add(&ctx->finding_keys, key, sizeof(key));
}

int rule_context__report(struct rule_context *ctx, struct finding finding, const char *evidence,
                         ...)
{
    struct advice *advice = ctx->advice;
    va_list args;

    if (!(finding.saving_ns > 0))
        return 0;
    long number = key_number(ctx, &finding);

    if (number < 0 || ((size_t)number == advice->findings.count &&
                       vec_push(&advice->findings, (struct finding){finding.rule})))
        return fail_memory();
    struct finding *known = &advice->findings.items[number];

    known->saving_ns += finding.saving_ns;
    known->count += finding.count;
    known->cases++;
    if (finding.saving_ns <= known->largest_ns)
        return 0;
    va_start(args, evidence);
    int size = vasprintf(&finding.evidence, evidence, args);

    va_end(args);
    if (size < 0)
        return fail_memory();
    free(known->evidence);
    known->evidence = finding.evidence;
    known->largest_ns = finding.saving_ns;
    known->culprit = finding.culprit;
    known->loose = finding.loose;
    return 0;
}

static int by_gravity(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;

    if (x->severity != y->severity)
        return COMPARE(y->severity, x->severity);
    if (x->saving_ns != y->saving_ns)
        return COMPARE(y->saving_ns, x->saving_ns);
    return strcmp(x->rule->name, y->rule->name) ?: strcmp(x->evidence, y->evidence);
}

static enum severity severity_of(const struct finding *finding)
{
    if (finding->loose || finding->saving_pct < MEDIUM_PERCENT)
        return SEVERITY_LOW;
    return finding->rule->saves_cpu || finding->saving_pct < HIGH_PERCENT ? SEVERITY_MEDIUM
                                                                          : SEVERITY_HIGH;
}

static void rank(const struct rule_context *ctx)
{
    struct advice *advice = ctx->advice;
    size_t kept = 0;

    vec_each(finding, &advice->findings) {
        double run_ns = rule_context__run_ns(ctx, finding->culprit.host);

        /* Threads wait side by side, so their sum can exceed the run. */
        finding->saving_ns = MIN(finding->saving_ns, run_ns);
        if (finding->count < finding->rule->least_count ||
            !rule_context__is_worthwhile(ctx, finding->culprit.host, finding->saving_ns)) {
            free(finding->evidence);
            continue;
        }
        finding->saving_pct = 100 * finding->saving_ns / run_ns;
        finding->severity = severity_of(finding);
        advice->findings.items[kept++] = *finding;
    }
    advice->findings.count = kept;
    vec_sort(&advice->findings, by_gravity);
}

static int gather_totals(struct rule_context *ctx)
{
    struct filter everybody = *ctx->filter;

    everybody.pid = 0;
    everybody.process = everybody.cgroup = NULL;
    int err = totals__by_disk(ctx->session, &everybody, &ctx->disks);

    if (!err)
        err = totals__by_origin(ctx->session, &everybody,
                                BY_PROCESS | BY_TARGET | BY_CGROUP | BY_STACK | BY_FILE | BY_CAUSE |
                                    BY_OP | BY_DISK,
                                &ctx->costs);
    /* Only a result that was imported has no such fact. */
    ctx->has_targets = session__fact(ctx->session, 0, "analysis");
    vec_each(cost, &ctx->costs)
        ctx->has_targets |= origin__is_target(cost->origin);
    return err;
}

int advice__find(struct advice *advice, struct session *session, const struct filter *filter,
                 bool quick)
{
    static int (*const steps[])(struct rule_context *) = {
        gather_totals,       overlap_rule__apply,   file_rules__apply,
        device_rules__apply, platform_rules__apply,
    };
    struct rule_context ctx = {session, filter, quick, advice};
    int err = 0;

    *advice = (struct advice){0};
    for (size_t i = 0; !err && i < ARRAY_SIZE(steps); i++)
        err = steps[i](&ctx);
    if (!err)
        rank(&ctx);
    pool__free(&ctx.finding_keys);
    disk_totals_list__free(&ctx.disks);
    vec_free(&ctx.costs);
    vec_free(&ctx.sample);
    return err;
}

void advice__free(struct advice *advice)
{
    vec_each(finding, &advice->findings)
        free(finding->evidence);
    vec_free(&advice->findings);
}
