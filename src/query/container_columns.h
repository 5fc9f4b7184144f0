/* A task's container, in rows and in sentences. */
#pragma once

#include "query/view.h"

#define CONTAINER_HELP "the container's name, or its short id if no name was found"
#define POD_HELP "its Kubernetes pod"
#define NAMESPACE_HELP "that pod's namespace"

/* For a view that has no `process` to derive them from, or has a second task. */
/* clang-format off */
#define CONTAINER_COLUMNS(prefix) \
    {prefix "container", COLUMN_TEXT, FOLD_DROP, CONTAINER_HELP}, \
    {prefix "pod", COLUMN_TEXT, FOLD_DROP, POD_HELP}, \
    {prefix "namespace", COLUMN_TEXT, FOLD_DROP, NAMESPACE_HELP}
/* clang-format on */
#define CONTAINER_COLUMN_COUNT 3

/* Each of these accepts NULL for a task. */
void container__fill(const struct task_record *task, struct cell cells[CONTAINER_COLUMN_COUNT]);
/* BY_CONTAINER and BY_POD, if it has one. */
u32 task__container_keys(const struct task_record *task);
/* Equal for the tasks of containers that go by the same names; 0 outside any. */
u64 task__container_key(const struct task_record *task);

struct container_text {
    char text[256];
};

/* " in container web", " in container db of pod shop/orders-0", or "". */
struct container_text task__in_container(const struct task_record *task);
/* "web", "orders-0/db", or "". */
struct container_text task__container_label(const struct task_record *task);
