#include "query/origin_columns.h"

void origin__fill(const struct origin *origin, const struct rows *rows, size_t first,
                  struct cell *cells)
{
    const struct task_record *task = origin->task;
    const struct frame_record *site = NULL;
    struct cell *own = cells + first;

    for (size_t column = ORIGIN_FUNCTION; !site && column <= ORIGIN_LINE; column++)
        site = !rows || rows__wants(rows, first + column) ? stack__site(origin->stack) : NULL;
    own[ORIGIN_PID] = cell__pid(task);
    own[ORIGIN_TID] = cell__tid(task);
    own[ORIGIN_PROCESS] = cell__process(task);
    own[ORIGIN_THREAD] = cell__text(task ? task->thread : NULL);
    own[ORIGIN_CGROUP] = cell__text(task ? task->cgroup : NULL);
    own[ORIGIN_CAUSE] = cell__text(cause_names[origin->cause]);
    own[ORIGIN_BASIS] = cell__text(basis_names[origin->basis]);
    own[ORIGIN_FILE] = cell__file(origin->file);
    own[ORIGIN_FUNCTION] = cell__text(site ? frame__name(site) : NULL);
    own[ORIGIN_SOURCE] = cell__text(site ? site->source : NULL);
    own[ORIGIN_LINE] = site && site->line ? cell__number(site->line) : (struct cell){0};
    own[ORIGIN_STACK] = cell__stack(origin->stack);
    own[ORIGIN_STACK_COMPLETE] =
        origin->stack ? cell__number(origin->stack->end == STACK_COMPLETE) : (struct cell){0};
    own[ORIGIN_STACK_NOTE] =
        cell__text(origin__why_no_stack(origin) ?: stack__why_cut(origin->stack));
    own[ORIGIN_KERNEL_STACK] = cell__stack(origin->kernel_stack);
}
