/* Spreads numbered jobs over the cores. */
#pragma once

#include "base/types.h"

#define MAX_WORKERS 64

/* The CPUs that this process may run on, from 1 to MAX_WORKERS. */
u32 parallel__workers(void);
/* From now on that is 1 for the calling thread, whose work is in no hurry. */
void parallel__stay_on_thread(void);

/* Returns 0 to go on, a positive number to skip the jobs not yet begun, or -errno. */
typedef int (*parallel_job)(void *context, u32 worker, size_t number);

/*
 * Begins the jobs in order of number, on up to `workers` threads, of which the caller is one.
 * Returns 0, or the first failure with its message.
 */
int parallel__run(size_t count, u32 workers, parallel_job job, void *context);
