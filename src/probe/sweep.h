/* Runs an "iter/task" program over every thread, to see those that fire no tracepoint. */
#pragma once

#include "probe/probe.h"

struct bpf_link;

/* A zeroed sweep is closed. */
struct sweep {
    struct bpf_link *link;
    s64 due_ns; /* half a second after the last run, or later where runs are slow */
};

int sweep__open(struct sweep *sweep, const struct bpf_program *program);
void sweep__close(struct sweep *sweep);
/* Hands over what the program writes with bpf_seq_write: events of `size` bytes, at most 1024. */
int sweep__run(struct sweep *sweep, size_t size, event_handler handler, void *context);
