/* The kernel's side of task_iter.h. */
#pragma once

#include "probe/probe.bpf.h"

struct bpf_iter_meta {
    struct seq_file *seq;
} CORE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} CORE;

/* The thread in hand if it is a target; else NULL. */
INLINE struct task_struct *task_iter_target(struct bpf_iter__task *ctx)
{
    struct task_struct *typed = ctx->task;

    if (!typed)
        return NULL;
    struct task_struct *task = (void *)as_number(typed);

    return task_is_target(task) ? task : NULL;
}
