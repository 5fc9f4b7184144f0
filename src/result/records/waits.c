#include "result/records/waits.h"

/* clang-format off */
RECORD_TYPE(thread_span,
    FIELD(thread_span, time_ns, TIME, "ns"),
    FIELD(thread_span, duration_ns, UINT, "ns"),
    FIELD(thread_span, task, ID, ""),
    FIELD(thread_span, running_ns, UINT, "ns"),
    FIELD(thread_span, runnable_ns, UINT, "ns"),
    FIELD(thread_span, iowait_ns, UINT, "ns"),
    FIELD(thread_span, handoffs, UINT, ""),
    FIELD(thread_span, handoff_ns, UINT, "ns"));
RECORD_TYPE(wait_total,
    FIELD(wait_total, time_ns, TIME, "ns"),
    FIELD(wait_total, duration_ns, UINT, "ns"),
    FIELD(wait_total, task, ID, ""),
    FIELD(wait_total, stack, ID, ""),
    FIELD(wait_total, kind, UINT, ""),
    FIELD(wait_total, count, UINT, ""),
    FIELD(wait_total, wait_ns, UINT, "ns"),
    FIELD(wait_total, max_ns, UINT, "ns"));
RECORD_TYPE(wait,
    FIELD(wait, time_ns, TIME, "ns"),
    FIELD(wait, duration_ns, UINT, "ns"),
    FIELD(wait, task, ID, ""),
    FIELD(wait, stack, ID, ""),
    FIELD(wait, kind, UINT, ""),
    FIELD(wait, flags, UINT, ""),
    FIELD(wait, sector, DELTA, "sectors"),
    FIELD(wait, waker, ID, ""));
RECORD_TYPE(activity,
    FIELD(activity, time_ns, TIME, "ns"),
    FIELD(activity, task, ID, ""),
    FIELD(activity, running, LIST, ""),
    FIELD(activity, blocked, LIST, ""));
/* clang-format on */

const char *wait_kind__name(u32 kind)
{
    static const char *const names[WAIT_KINDS] = {"other", "read", "write",   "sync",
                                                  "fault", "aio",  "io_uring"};

    return names[kind < WAIT_KINDS ? kind : WAIT_OTHER];
}
