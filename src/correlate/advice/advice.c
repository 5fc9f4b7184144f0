#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "correlate/advice/rule_context.h"
#include "correlate/quality/quality.h"

#define MEDIUM_PERCENT 15
#define HIGH_PERCENT 35

double study__run_ns(const struct study *study, u32 host)
{
    s64 from_ns = study->filter->from_ns;
    s64 to_ns = session__clip_to_run(study->session, host, from_ns, study->filter->to_ns);

    return (double)session__recorded_ns(study->session, host, from_ns, to_ns);
}

bool study__is_worthwhile(const struct study *study, u32 host, double saving_ns)
{
    return saving_ns >= LEAST_SAVING_NS &&
           saving_ns >= LEAST_SAVING_SHARE * study__run_ns(study, host);
}

bool study__is_subject(const struct study *study, const struct origin *origin)
{
    return (origin__is_target(origin) || !study->has_targets) &&
           filter__task(study->filter, origin->task);
}

struct culprit cost__culprit(const struct cost *cost)
{
    const struct origin *origin = cost->origin;

    return (struct culprit){cost->host, origin->task, origin->stack, origin->file, cost->disk};
}

static long key_number(struct study *study, const struct finding *finding)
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
        culprit->file ? 0 : pool__count(&study->finding_keys) + 1,
    };

    return pool__add(&study->finding_keys, key, sizeof(key));
}

int study__report(struct study *study, struct finding finding, const char *evidence, ...)
{
    struct advice *advice = study->advice;
    va_list args;

    if (!(finding.saving_ns > 0))
        return 0;
    long number = key_number(study, &finding);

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

static void rank(const struct study *study)
{
    struct advice *advice = study->advice;
    size_t kept = 0;

    vec_each(finding, &advice->findings) {
        double run_ns = study__run_ns(study, finding->culprit.host);

        /* Threads wait side by side, so their sum can exceed the run. */
        finding->saving_ns = MIN(finding->saving_ns, run_ns);
        if (finding->count < finding->rule->least_count ||
            !study__is_worthwhile(study, finding->culprit.host, finding->saving_ns)) {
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

static int gather_totals(struct study *study)
{
    struct filter everybody = *study->filter;

    everybody.pid = 0;
    everybody.process = everybody.cgroup = NULL;
    int err = totals__by_disk(study->session, &everybody, &study->disks);

    if (!err)
        err = totals__by_origin(study->session, &everybody,
                                COST_PROCESS | COST_TARGET | COST_CGROUP | COST_STACK | COST_FILE |
                                    COST_CAUSE | COST_OP | COST_DISK,
                                &study->costs);
    /* Only a result that was imported has no such fact. */
    study->has_targets = session__fact(study->session, 0, "analysis");
    vec_each(cost, &study->costs)
        study->has_targets |= origin__is_target(cost->origin);
    return err;
}

int advice__find(struct advice *advice, struct session *session, const struct filter *filter,
                 bool quick)
{
    static int (*const steps[])(struct study *) = {
        gather_totals,       overlap_rule__apply,   file_rules__apply,
        device_rules__apply, platform_rules__apply,
    };
    struct study study = {session, filter, quick, advice};
    int err = 0;

    *advice = (struct advice){0};
    for (size_t i = 0; !err && i < ARRAY_SIZE(steps); i++)
        err = steps[i](&study);
    if (!err)
        rank(&study);
    pool__free(&study.finding_keys);
    disk_totals_list__free(&study.disks);
    vec_free(&study.costs);
    vec_free(&study.sample);
    return err;
}

void advice__free(struct advice *advice)
{
    vec_each(finding, &advice->findings)
        free(finding->evidence);
    vec_free(&advice->findings);
}
