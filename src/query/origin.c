/* What an origin says about its task and stack. */
#include "query/session.h"

bool origin__is_target(const struct origin *origin)
{
    return origin->task && (origin->task->flags & TASK_TARGET);
}

const char *origin__why_no_stack(const struct origin *origin)
{
    u32 flags = origin->task ? origin->task->flags : 0;

    if (origin->stack && origin->stack->depth)
        return NULL;
    if (!origin->task)
        return "unknown process";
    if (flags & (TASK_KERNEL | TASK_IO_THREAD))
        return flags & TASK_KERNEL ? "kernel thread" : "io_uring thread";
    if (!(flags & (TASK_TARGET | TASK_IMPORTED)))
        return "not a target";
    return flags & TASK_32_BIT ? "32-bit program" : "not captured";
}
