/*
 * Work on a remote mount, done by another process. A thread would not do: once a FUSE server has
 * read a request, no signal ends the wait for its answer, and platio could not exit.
 */
#pragma once

#include <errno.h>

#include "base/types.h"

#define ERRAND_PROCESS "platio-errand"
#define ERRAND_SILENCE (-ETIME) /* the mount's server did not answer, now or a moment ago */

/* Returns a descriptor, or -errno without a message. `data` holds no pointer that it follows. */
typedef int (*errand_work)(int fd, void *data);

/*
 * Runs `work` with the calling thread's credentials, and returns its result. `data` is copied there
 * and back. `fd` is lent to it, unless that is negative. `mount` is the device that it may wait
 * for. The caller waits only while the server keeps answering.
 */
int errand__run(u32 mount, errand_work work, int fd, void *data, size_t size);
