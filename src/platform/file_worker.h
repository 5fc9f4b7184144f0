/*
 * Work on a remote mount, done by another process. A thread would not do: once a FUSE server has
 * read a request, no signal ends the wait for its answer, and platio could not exit.
 */
#pragma once

#include <errno.h>
#include <stdint.h>

#include "base/types.h"

#define FILE_WORKER_NAME "platio-worker"
#define SERVER_SILENCE (-ETIME) /* the server did not answer in time, now or a moment ago */
#define UNKNOWN_MOUNT UINT32_MAX

/* Returns a descriptor, 0, or -errno without a message. It follows no pointer in `data`. */
typedef int (*file_work)(int fd, void *data);

/*
 * Runs `work` with the calling thread's credentials, and returns its result. `data` is copied there
 * and back. `fd` is lent to it, unless that is negative. `mount` is the device that it may wait
 * for. The caller waits only while the server keeps answering.
 */
int file_worker__run(u32 mount, file_work work, int fd, void *data, size_t size);
/* The same for a sync, which a healthy server may take long to answer. */
int file_worker__sync(u32 mount, file_work work, void *data, size_t size);
/* The user has asked platio to end, so slow servers get little more time. */
void file_worker__hurry(void);
/* The CPU time of all workers so far. It is not part of platio's own process's. */
s64 file_worker__cpu_ns(void);
