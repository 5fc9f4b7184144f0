/* perf_event_open, and reading its counters. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/types.h"

#define PERF_READING_FORMAT (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct perf_reading {
    u64 count, enabled_ns, running_ns;
};

/* A descriptor, or -errno without a message. */
static inline int perf__open(struct perf_event_attr *attr, pid_t tid, int cpu)
{
    long fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : (int)fd;
}

/* For an event whose read_format is PERF_READING_FORMAT. Returns 0 or -EIO, without a message. */
static inline int perf__read(int fd, struct perf_reading *reading)
{
    return read(fd, reading, sizeof(*reading)) == sizeof(*reading) ? 0 : -EIO;
}
