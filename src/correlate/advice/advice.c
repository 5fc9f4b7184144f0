#include <stdarg.h>
#include <stdio.h>

#include "correlate/advice/activities.h"
#include "query/blame_text.h"

double rule_context__run_ns(const struct rule_context *ctx, u32 host)
{
    struct span run = ctx->account.runs[host];

    return (double)session__recorded_ns(ctx->session, host, run.begin_ns, run.end_ns);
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

long rule_context__add(struct rule_context *ctx, struct finding finding, const char *evidence, ...)
{
    va_list args;

    va_start(args, evidence);
    int size = vasprintf(&finding.evidence, evidence, args);

    va_end(args);
    if (size < 0)
        return fail_memory();
    finding.kind = finding.kind ?: finding.rule->kind;
    if (!vec_push(&ctx->advice->findings, finding))
        return (long)ctx->advice->findings.count - 1;
    free(finding.evidence);
    return -ENOMEM;
}

/* Without lines a function stands for one, and without names a module. */
static u64 habit_key(const struct rule *rule, const struct culprit *culprit)
{
    const struct frame_record *site = rule->by_program ? NULL : stack__site(culprit->stack);
    u64 key = hash_add(task__program_key(culprit->host, culprit->task), (uintptr_t)rule);

    key = rule->by_device ? hash_add(key, (uintptr_t)culprit->disk) : key;
    return site ? hash_add(
                      hash_add(key, (uintptr_t)(*site->function ? site->function : site->module)),
                      site->line)
                : key;
}

long rule_context__add_case(struct rule_context *ctx, const struct rule *rule,
                            struct culprit culprit, double ns, struct habit_totals totals)
{
    struct advice *advice = ctx->advice;
    size_t *place = idmap__put(&ctx->habit_places, habit_key(rule, &culprit));

    if (!place || (!*place && vec_push(&advice->findings,
                                       (struct finding){rule, culprit, .kind = rule->kind})))
        return -ENOMEM;
    *place = *place ?: advice->findings.count;
    struct finding *finding = &advice->findings.items[*place - 1];
    const struct stack *known = finding->culprit.stack;

    finding->totals.count += totals.count;
    finding->totals.bytes += totals.bytes;
    finding->totals.ns += totals.ns;
    finding->totals.amount += totals.amount;
    finding->totals.files += culprit.file && culprit.file->path != finding->last_file;
    finding->last_file = culprit.file ? culprit.file->path : finding->last_file;
    if (ns > finding->largest_ns) {
        finding->largest_ns = ns;
        finding->culprit = culprit;
    }
    finding->culprit.stack = finding->culprit.stack ?: known ?: culprit.stack;
    return (long)*place - 1;
}

void evidence__add_place(struct buffer *text, const struct stack *stack)
{
    const struct frame_record *site = stack__site(stack);

    if (!site)
        return;
    buffer__add_text(text, " at ");
    frame__add_name(text, site);
    if (*site->source && site->line)
        buffer__printf(text, " (%s:%u)", basename(site->source), site->line);
    else if (*site->source)
        buffer__printf(text, " (%s)", basename(site->source));
    stack__add_beside(text, stack);
}

void evidence__add_files(struct buffer *text, const struct finding *finding)
{
    if (finding->totals.files > 1)
        buffer__printf(text, "%s files, most of all ", COUNT(finding->totals.files));
    buffer__add_text(text, finding->culprit.file ? file__name(finding->culprit.file) : "its files");
}

void evidence__add_server(struct buffer *text, const struct disk_record *mount)
{
    buffer__printf(text, "the server of %s", mount->name);
    if (*mount->server)
        buffer__printf(text, " (%s)", mount->server);
}

/* The evidence of all but an incident begins with whom it is about. */
static int tell(struct finding *finding)
{
    const struct culprit *subject = finding->victim.task ? &finding->victim : &finding->culprit;
    struct buffer text = {0};

    if (finding->kind == KIND_INCIDENT)
        return 0;
    if (finding->threads.processes > 1)
        buffer__printf(&text, "%s processes of ", COUNT(finding->threads.processes));
    buffer__add_text(&text, subject->task && *subject->task->process ? task__role(subject->task)
                                                                     : "The workload");
    if (finding->threads.processes == 1 && subject->task && subject->task->pid)
        buffer__printf(&text, " (pid %u)", subject->task->pid);
    buffer__add_text(&text, task__in_container(subject->task).text);
    evidence__add_place(&text, subject->stack);
    buffer__add_text(&text, " ");
    if (finding->rule->tell)
        finding->rule->tell(&text, finding);
    else
        buffer__add_text(&text, finding->evidence);
    buffer__add_text(&text, ".");
    if (finding->threads.count > 1)
        buffer__printf(&text, " Times are summed over %s threads.", COUNT(finding->threads.count));
    free(finding->evidence);
    finding->evidence = text.err ? NULL : strdup(buffer__text(&text));
    buffer__free(&text);
    return finding->evidence ? 0 : fail_memory();
}

static int by_saving(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;

    return COMPARE(x->loose || x->rule->saves_cpu, y->loose || y->rule->saves_cpu) ?: COMPARE(y->saving_ns, x->saving_ns)
           ?: strcmp(x->rule->name, y->rule->name) ?: strcmp(x->evidence, y->evidence);
}

static int rank(struct rule_context *ctx)
{
    struct advice *advice = ctx->advice;
    size_t kept = 0;
    int err = 0;

    vec_each(finding, &advice->findings) {
        if (finding->saving_ns > 0)
            advice->findings.items[kept++] = *finding;
        else
            free(finding->evidence);
    }
    advice->findings.count = kept;
    vec_each(finding, &advice->findings)
        err = err ?: tell(finding);
    if (!err)
        vec_sort(&advice->findings, by_saving);
    return err;
}

static int gather_totals(struct rule_context *ctx)
{
    struct filter everybody = *ctx->filter;

    everybody.pid = 0;
    everybody.process = everybody.cgroup = NULL;
    everybody.containers = FILTER_ALL.containers;
    int err =
        totals__by_disk(ctx->session, &everybody, &ctx->disks)
            ?: totals__by_origin(ctx->session, &everybody, UNGROUPED | ESTIMATED, &ctx->costs);

    /* Only a result that was imported has no such fact. */
    ctx->has_targets = session__fact(ctx->session, 0, "analysis");
    vec_each(cost, &ctx->costs) {
        ctx->has_targets |= origin__is_target(cost->origin);
        ctx->has_mounts |= disk__is_remote(cost->disk);
    }
    return err;
}

int advice__find(struct advice *advice, struct session *session, const struct filter *filter,
                 bool quick)
{
    static int (*const steps[])(struct rule_context *) = {
        gather_totals,
        incidents__find,
        device_rules__find_causes,
        activities__gather,
        peer_rules__find_interleaving,
        metadata_rules__apply,
        remote_rules__apply,
        file_rules__find_patterns,
        slow_server_rule__apply,
        peer_rules__find_stragglers,
        file_rules__find_waits,
        overlap_rule__apply,
        device_rules__find_limits,
        cpu_rule__apply,
        platform_rules__apply,
        savings__compute,
        sampled_lines__find,
        rank,
    };
    struct rule_context ctx = {session, filter, quick, advice, IDMAP(size_t)};

    *advice = (struct advice){0};
    int err = account__open(&ctx.account, session, filter);

    for (size_t i = 0; !err && i < ARRAY_SIZE(steps); i++)
        err = steps[i](&ctx);
    idmap__free(&ctx.habit_places);
    account__free(&ctx.account);
    vec_free(&ctx.activities);
    vec_free(&ctx.remote_claims);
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
    pool__free(&advice->tasks);
}
