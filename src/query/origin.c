/* What an origin says about its task and stack. */
#include <string.h>

#include "query/session.h"

/* An ordinary argv[0] is a program's name, or a path to it. */
bool title__is_role(const char *title)
{
    return title && strpbrk(*title == '/' || *title == '.' ? basename(title) : title, ": [");
}

const char *task__role(const struct task_record *task)
{
    return title__is_role(task->title) ? task->title : task->process;
}

const struct task_record *task__later(const struct task_record *earlier,
                                      const struct task_record *later)
{
    bool loses_title =
        earlier && earlier->title && *earlier->title && !(later && later->title && *later->title);

    return loses_title ? earlier : later;
}

bool origin__is_target(const struct origin *origin)
{
    return origin->task && (origin->task->flags & TASK_TARGET);
}

const char *origin__why_no_stack(const struct origin *origin)
{
    u32 flags = origin->task ? origin->task->flags : 0;

    if (origin->stack && origin->stack->depth)
        return NULL;
    if (origin__is_unsampled(origin))
        return "not sampled";
    if (!origin->task)
        return "unknown process";
    if (flags & (TASK_KERNEL | TASK_IO_THREAD))
        return flags & TASK_KERNEL ? "kernel thread" : "io_uring thread";
    if (!(flags & (TASK_TARGET | TASK_IMPORTED)))
        return "not a target";
    return flags & TASK_32_BIT ? "32-bit program" : "not captured";
}
