/* perf_event_open, and reading its counters. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/types.h"

#define PERF_READING_FORMAT (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct perf_reading {
    u64 count, enabled_ns, running_ns;
    u64 lost; /* records that found no room; 0 without PERF_FORMAT_LOST */
};

/* A descriptor, or -errno without a message. */
static inline int perf__open_in_group(struct perf_event_attr *attr, pid_t tid, int cpu, int leader)
{
    long fd = syscall(SYS_perf_event_open, attr, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : (int)fd;
}

static inline int perf__open(struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return perf__open_in_group(attr, tid, cpu, -1);
}

/* Whether this thread may open an event with this read format. 0, or -errno without a message. */
static inline int perf__try(u64 read_format)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof(attr),
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .read_format = read_format,
                                   .disabled = 1,
                                   .exclude_kernel = 1};
    int fd = perf__open(&attr, 0, -1);

    if (fd >= 0)
        close(fd);
    return MIN(fd, 0);
}

/* For PERF_READING_FORMAT, with or without PERF_FORMAT_LOST. 0 or -EIO, without a message. */
static inline int perf__read(int fd, struct perf_reading *reading)
{
    reading->lost = 0;
    ssize_t size = read(fd, reading, sizeof(*reading));

    return size >= (ssize_t)offsetof(struct perf_reading, lost) ? 0 : -EIO;
}

/* What was gained between two readings. */
static inline struct perf_reading perf__gain(struct perf_reading before, struct perf_reading after)
{
    return (struct perf_reading){after.count - MIN(before.count, after.count),
                                 after.enabled_ns - MIN(before.enabled_ns, after.enabled_ns),
                                 after.running_ns - MIN(before.running_ns, after.running_ns)};
}

/*
 * The count of a gain, scaled up by its own share of running time, which is returned. Where the
 * share is 0 nothing is known.
 */
static inline double perf__scale(struct perf_reading gain, double *count)
{
    double running = (double)gain.running_ns, enabled = MAX((double)gain.enabled_ns, running);

    *count = gain.running_ns ? (double)gain.count * (enabled / running) : 0;
    return gain.running_ns ? running / enabled : 0;
}
