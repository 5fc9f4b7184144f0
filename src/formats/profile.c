#include "formats/profile.h"

#include <string.h>

#include "base/log.h"
#include "correlate/quality/quality.h"
#include "formats/exporting.h"

struct source {
    const char *view, *group_by, *columns;
    struct weight weights[MAX_WEIGHTS];
};

static const struct source requests = {
    "code",
    "pid,process,stack,stack_note,file,device,op,cause,counted",
    "pid,process,stack,stack_note,file,device,op,cause,counted,latency_ns,bytes,requests",
    {{"latency", "latency_ns", "nanoseconds"},
     {"bytes", "bytes", "bytes"},
     {"requests", "requests", "count"}},
};
/* A continuous profiler makes a series of each set of labels, so these have no pid or file. */
static const char interval_keys[] =
    "process,container,pod,namespace,stack,stack_note,device,op,cause,counted";
static const struct source waits = {
    "waits",
    NULL,
    "pid,process,stack,kind,wait_ns,count",
    {{"wait", "wait_ns", "nanoseconds"}, {"waits", "count", "count"}},
};
static const struct source samples = {
    "hotspots",
    "process,stack",
    "pid,process,stack,kernel_stack,event,value,self_ns,samples",
    {{"cpu", "value", "nanoseconds"}, {"samples", "samples", "count"}},
};

/* Any other metric may be the name of an event that was sampled. */
static const struct source *find_source(const char *metric, size_t *chosen)
{
    const struct source *const sources[] = {&requests, &waits, &samples};

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        for (*chosen = 0; *chosen < MAX_WEIGHTS && sources[i]->weights[*chosen].name; ++*chosen) {
            if (!strcmp(sources[i]->weights[*chosen].name, metric))
                return sources[i];
        }
    }
    *chosen = 0;
    return NULL;
}

/* Takes the named event, or else the first. */
static void choose_event(struct weighted_stacks *stacks, const char *name)
{
    for (size_t row = 0; row < stacks->table.row_count && !stacks->event; row++) {
        const char *event = weighted_stacks__text(stacks, row, "event");

        if (!event || (name && strcmp(event, name) != 0))
            continue;
        stacks->event = event;
        if (table__cell(&stacks->table, row, "self_ns").kind == CELL_NULL)
            stacks->weights[0] = (struct weight){event, "value", "count"};
    }
}

int weighted_stacks__load(struct weighted_stacks *stacks, const struct export_job *job)
{
    const char *usual = session__has_block_tracing(job->query.session) ? "latency" : "cpu";
    const char *metric = job->metric ? job->metric : usual;

    *stacks = (struct weighted_stacks){0};
    const struct source *named = find_source(metric, &stacks->chosen);
    const struct source *source = named ? named : &samples;
    struct query query = {job->query.session, job->query.filter, source->columns, source->group_by,
                          .with_private = true};

    if (job->interval) {
        query.filter.without_depth = true;
        query.group_by = interval_keys;
        query.columns = NULL;
    }
    memcpy(stacks->weights, source->weights, sizeof(stacks->weights));
    while (stacks->weight_count < MAX_WEIGHTS && stacks->weights[stacks->weight_count].name)
        stacks->weight_count++;
    int err = table__query(&stacks->table, source->view, &query);

    if (!err && source == &samples)
        choose_event(stacks, named ? NULL : metric);
    if (!named && !stacks->event)
        return fail(-EINVAL,
                    "no metric named '%s': there are latency, bytes, requests, wait, "
                    "waits, cpu, samples, and the events that were sampled",
                    metric);
    if (err)
        return fail_within(err, "the metric %s", metric);
    if (job->interval)
        return 0;
    if (!stacks->table.row_count)
        return fail(-ENODATA, "no stack has any %s%s%s", metric,
                    stacks->table.remarks.count ? ": " : "",
                    stacks->table.remarks.count ? stacks->table.remarks.items[0] : "");
    vec_each(remark, &stacks->table.remarks)
        log__info("%s", *remark);
    return export_job__warn_of_losses(job);
}

void weighted_stacks__free(struct weighted_stacks *stacks)
{
    table__free(&stacks->table);
}

u64 weighted_stacks__value(const struct weighted_stacks *stacks, size_t row, size_t weight)
{
    struct cell cell = table__cell(&stacks->table, row, stacks->weights[weight].column);
    struct cell counted = table__cell(&stacks->table, row, "counted");
    const char *event = weighted_stacks__text(stacks, row, "event");

    /* Rows by device take in every layer of a stack of disks. */
    if (counted.kind == CELL_NUMBER && !counted.number)
        return 0;
    if (stacks->event && (!event || strcmp(event, stacks->event) != 0))
        return 0;
    return cell.kind == CELL_NUMBER ? MAX(cell.number, 0) : 0;
}

const char *weighted_stacks__text(const struct weighted_stacks *stacks, size_t row,
                                  const char *column)
{
    struct cell cell = table__cell(&stacks->table, row, column);

    return cell.kind == CELL_TEXT ? cell.text : NULL;
}

const struct stack *weighted_stacks__stack(const struct weighted_stacks *stacks, size_t row,
                                           const char *column)
{
    struct cell cell = table__cell(&stacks->table, row, column);

    return cell.kind == CELL_STACK && cell.stack->depth ? cell.stack : NULL;
}

struct stack_gap weighted_stacks__gap(const struct weighted_stacks *stacks, size_t row)
{
    const struct stack *stack = weighted_stacks__stack(stacks, row, "stack");
    const char *note = weighted_stacks__text(stacks, row, "stack_note");
    struct stack_gap gap = {""};

    if (!stack || stack->end != STACK_COMPLETE)
        snprintf(gap.text, sizeof(gap.text), "[%s]",
                 stack  ? "incomplete stack"
                 : note ? note
                        : "no stack");
    return gap;
}
