/* A line that makes many quick calls is often sampled in them, though the calls have no stacks. */
#include "correlate/advice/rule_context.h"
#include "result/records/samples.h"

#define LEAST_SAMPLES 3

struct sampled_line {
    const struct stack *stack;
    u64 count;
};

struct line_search {
    const struct rule_context *ctx;
    const struct finding *finding;
    struct idmap lines; /* by their frames */
};

static bool is_in_call(const struct stack *stack, const char *const *calls)
{
    for (; *calls; calls++) {
        if (strstr(stack->frames[0]->function, *calls))
            return true;
    }
    return false;
}

static int take_sample(void *context, const void *record, u32 host)
{
    const struct sample_record *sample = record;
    struct line_search *search = context;
    const struct culprit *culprit = &search->finding->culprit;
    const struct task_record *task = session__task(search->ctx->session, sample->task);
    const struct stack *stack = session__stack(search->ctx->session, sample->stack);

    if (host != culprit->host || !task || task->process != culprit->task->process ||
        !sample->kernel_stack || !stack || !stack->depth ||
        (search->finding->threads.processes == 1 && task->pid != culprit->task->pid) ||
        !filter__time(search->ctx->filter, sample->time_ns) ||
        !is_in_call(stack, search->finding->rule->calls))
        return 0;
    struct sampled_line *line = idmap__put(&search->lines, (uintptr_t)stack__site(stack));

    if (line)
        *line = (struct sampled_line){stack, line->count + 1};
    return line ? 0 : -ENOMEM;
}

static int find_line(const struct rule_context *ctx, struct finding *finding)
{
    struct line_search search = {ctx, finding, IDMAP(struct sampled_line)};
    const struct sampled_line *line, *best = NULL;
    u64 count = 0;
    int err = session__scan_between(ctx->session, &sample_type, ctx->filter->from_ns,
                                    ctx->filter->to_ns, take_sample, &search);

    idmap_each(line, &search.lines) {
        count += line->count;
        best = best && best->count >= line->count ? best : line;
    }
    if (best && best->count >= LEAST_SAMPLES && 2 * best->count > count) {
        finding->culprit.stack = best->stack;
        finding->inferred = true;
    }
    idmap__free(&search.lines);
    return err;
}

int sampled_lines__find(struct rule_context *ctx)
{
    int err = 0;

    vec_each(finding, &ctx->advice->findings) {
        if (!err && finding->saving_ns > 0 && !finding->culprit.stack && finding->rule->calls)
            err = find_line(ctx, finding);
    }
    return err;
}
