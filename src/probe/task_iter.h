/* Runs an "iter/task" program over every thread, to see those that fire no tracepoint. */
#pragma once

#include "probe/probe.h"

struct bpf_link;

/* A zeroed one is closed. */
struct task_iter {
    struct bpf_link *link;
    s64 cpu_ns; /* what the last run took */
    s64 due_ns; /* half a second after the last run, or later where runs are slow */
};

int task_iter__open(struct task_iter *iter, const struct bpf_program *program);
void task_iter__close(struct task_iter *iter);
/* Hands over what the program writes with bpf_seq_write: events of `size` bytes, at most 1024. */
int task_iter__run(struct task_iter *iter, size_t size, event_handler handler, void *context);
