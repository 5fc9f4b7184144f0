/* Learns from the kernel of each fork, exec, exit and new mapping. */
#pragma once

#include "stacks/address_spaces.h"

struct probe;
struct sideband;

/*
 * `epoll_fd` becomes ready at each event, as a process may be gone in a millisecond. That costs
 * the process an interrupt, be it a target or not. So a caller that the unwinder's hooks wake for
 * the targets' new code asks for `quiet`, and is woken only once events have piled up.
 */
int sideband__open(int epoll_fd, bool quiet, struct sideband **sideband);
/* Accepts NULL. */
void sideband__close(struct sideband *sideband);

/* Listens to every process, which needs CAP_PERFMON but adds nothing to a context switch. */
int sideband__listen_to_all(struct sideband *sideband);
/* The same where perf_event_open is refused. It adds a hook to every system call. */
int sideband__listen_through_bpf(struct sideband *sideband, struct probe *probe);
/* Listens to one process and its later children, unless it listens to all already. */
int sideband__listen(struct sideband *sideband, pid_t pid);

/*
 * Applies what happened up to now, and returns that time. If an event was lost, every process
 * becomes suspect.
 */
s64 sideband__apply(struct sideband *sideband, struct address_spaces *spaces);
/* How many events were lost so far. */
u64 sideband__lost(const struct sideband *sideband);
