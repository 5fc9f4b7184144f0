/*
 * Learns of forks, execs, exits and new code through BPF. With Debian's kernel.perf_event_paranoid
 * of 3, perf_event_open takes CAP_SYS_ADMIN; this needs no more than the other hooks do.
 */
#pragma once

#include "stacks/address_spaces.h"

struct probe;
struct process_hooks;

int process_hooks__open(struct probe *probe, struct process_hooks **hooks);
/* Accepts NULL. */
void process_hooks__close(struct process_hooks *hooks);

/* Ready when there are events. */
int process_hooks__fd(const struct process_hooks *hooks);
/* Applies the events up to `now_ns`, and returns how many were lost since the last call. */
u64 process_hooks__apply(struct process_hooks *hooks, struct address_spaces *spaces, s64 now_ns);
