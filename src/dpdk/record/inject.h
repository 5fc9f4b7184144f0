/* Loads the library into a running DPDK process. */
#pragma once

#include <sys/types.h>

#include "dpdk/record/region_lease.h"

/*
 * `tid` is the process's interrupt thread. Returns 1 if loading is under way but has not finished;
 * the lease is valid then too. After a failure the process runs on as before.
 */
int inject__library(pid_t pid, pid_t tid, const char *library, struct region_lease **lease);
/* Fails if the kernel lacks a system call that attaching needs, or denies it to platio. */
int inject__check_kernel(void);
