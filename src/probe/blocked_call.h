/* The system call in which a thread sleeps, as /proc shows it to whoever may trace the thread. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/path.h"
#include "result/records/waits.h"

struct blocked_call {
    enum wait_kind kind;
    bool awaits_child;   /* in vfork, which sleeps as a wait for storage does */
    char path[PATH_MAX]; /* of its descriptor; "" if it has none */
    int mount_id;        /* likewise; or -1 */
};

/* Returns false if the thread runs, is gone, or may not be looked at. It touches no file's disk. */
bool blocked_call__read(pid_t tid, struct blocked_call *call);
