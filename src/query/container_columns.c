#include "query/container_columns.h"

#include <stdio.h>

#include "query/groups.h"

static bool is_set(const char *name)
{
    return name && *name;
}

void container__fill(const struct task_record *task, struct cell cells[CONTAINER_COLUMN_COUNT])
{
    cells[0] = cell__text(task ? task->container : NULL);
    cells[1] = cell__text(task ? task->pod : NULL);
    cells[2] = cell__text(task ? task->namespace : NULL);
}

u32 task__container_keys(const struct task_record *task)
{
    if (!task || !is_set(task->container))
        return 0;
    return BY_CONTAINER | (is_set(task->pod) ? BY_POD : 0);
}

/* The session keeps one copy of each name. */
u64 task__container_key(const struct task_record *task)
{
    if (!task__container_keys(task))
        return 0;
    return hash_add(hash_add(hash_add(0, (uintptr_t)task->container), (uintptr_t)task->pod),
                    (uintptr_t)task->namespace);
}

struct container_text task__in_container(const struct task_record *task)
{
    struct container_text out = {""};
    u32 keys = task__container_keys(task);

    if (keys & BY_POD)
        snprintf(out.text, sizeof(out.text), " in container %.63s of pod %.63s%s%.100s",
                 task->container, task->namespace, *task->namespace ? "/" : "", task->pod);
    else if (keys)
        snprintf(out.text, sizeof(out.text), " in container %.200s", task->container);
    return out;
}

struct container_text task__container_label(const struct task_record *task)
{
    struct container_text out = {""};
    u32 keys = task__container_keys(task);

    if (keys)
        snprintf(out.text, sizeof(out.text), "%.127s%s%.127s", keys & BY_POD ? task->pod : "",
                 keys & BY_POD ? "/" : "", task->container);
    return out;
}
