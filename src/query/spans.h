/* Records that sum up a stretch of time, seen through a filter's time range. */
#pragma once

#include <string.h>

#include "base/pool.h"
#include "query/container_columns.h"
#include "query/filter.h"

/* Keeps the times and sums of a made-up result from overflowing: about 4 years in ns. */
#define SPAN_LIMIT (1LL << 57)

struct span {
    s64 begin_ns, end_ns;
};

static inline struct span span__of(s64 time_ns, u64 duration_ns)
{
    s64 begin = MIN(MAX(time_ns, -SPAN_LIMIT), SPAN_LIMIT);

    return (struct span){begin, begin + (s64)MIN(duration_ns, (u64)SPAN_LIMIT)};
}

/* The part within the filter's range. It ends before it begins if there is none. */
static inline struct span span__clip(struct span span, const struct filter *filter)
{
    s64 from_ns = MAX(filter->from_ns, filter->kept_from_ns ?: INT64_MIN);

    return (struct span){MAX(span.begin_ns, from_ns), MIN(span.end_ns, filter->to_ns)};
}

/* How much of a span, from 0 to 1, lies within the filter's range. */
static inline double span__share(struct span span, const struct filter *filter)
{
    struct span part = span__clip(span, filter);

    if (span.begin_ns == span.end_ns)
        return filter__time(filter, span.begin_ns);
    if (part.end_ns <= part.begin_ns)
        return 0;
    return (double)(part.end_ns - part.begin_ns) / (double)(span.end_ns - span.begin_ns);
}

/* The same for what rates and shares are taken from: nothing after the host's run dilutes them. */
static inline double span__share_in_run(struct span span, const struct filter *filter,
                                        const struct session *session, u32 host)
{
    struct filter run = *filter;

    run.to_ns = session__clip_to_run(session, host, filter->from_ns, filter->to_ns);
    return span__share(span, &run);
}

static inline u64 share_of(u64 amount, double share)
{
    amount = MIN(amount, (u64)SPAN_LIMIT);
    return share < 1 ? (u64)((double)amount * share + 0.5) : amount;
}

/* Visits at least the records whose spans reach into the filter's range. */
static inline int spans__scan(struct session *session, const struct record_type *type,
                              const struct filter *filter, session_visitor visit, void *context)
{
    return session__scan_between(session, type, INT64_MIN, filter->to_ns, visit, context);
}

/* NULL if the filter leaves the thread out. One whose definition is lost has no ids or names. */
static inline const struct task_record *spans__task(const struct session *session,
                                                    const struct filter *filter, u64 id)
{
    static const struct task_record unknown = {
        .process = "", .thread = "", .cgroup = "", .title = ""};
    const struct task_record *task = session__task(session, id);

    if (!filter__task(filter, task))
        return NULL;
    return task ? task : &unknown;
}

/* Equal for the threads of one process, for as long as it keeps its name and container. */
static inline u64 process_key(u32 host, const struct task_record *task)
{
    return hash_add(hash_bytes(task->process, strlen(task->process)) + task__container_key(task),
                    (u64)host << 32 | task->pid);
}

/* The same, and with `by_title` for as long as it keeps that. */
static inline u64 titled_process_key(u32 host, const struct task_record *task, bool by_title)
{
    return hash_add(process_key(host, task), by_title ? (uintptr_t)task->title : 0);
}

/* From a request's allocation to its completion. */
static inline struct span request__span(const struct request_record *request)
{
    return span__of(request->time_ns, request->queue_ns + request->device_ns);
}
