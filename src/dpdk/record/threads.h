/* Finding the threads of DPDK programs in /proc. */
#pragma once

#include <sys/types.h>

#include "base/types.h"

/* The thread in which DPDK waits for interrupts, which every DPDK process has; or 0. */
pid_t threads__find_interrupt_thread(pid_t pid);
/* A thread of the same process with another seccomp mode or number of filters, or 0. */
pid_t threads__find_confined_otherwise(pid_t tid);

/*
 * These turn the ids that a process sees into platio's, or into 0 if it has ended.
 * `pid_namespace` is the inode of its own.
 */
pid_t threads__outer_pid(u64 pid_namespace, u32 inner_pid);
pid_t threads__outer_tid(u64 pid_namespace, pid_t outer_pid, u32 inner_tid);
