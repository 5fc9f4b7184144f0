/* What the views of samples have in common. */
#pragma once

#include "query/spans.h"
#include "query/view.h"
#include "sampling/report/profile.h"

#define SAMPLE_FILTERS (FILTER_TASK | FILTER_FUNCTION | FILTER_TIME)

/* An estimate of a whole number. NAN is unknown. */
static inline struct cell cell__rounded(double value)
{
    return value >= 0 ? cell__number((s64)MIN(value + 0.5, (double)SPAN_LIMIT)) : (struct cell){0};
}

static inline struct cell cell__event_share(const struct profile_event *event, double value)
{
    return cell__real(100 * value / event->value);
}

static inline struct cell cell__event_time(const struct profile_event *event, double value)
{
    return cell__rounded(value * event->ns_per);
}

static inline struct cell cell__line(u32 line)
{
    return line ? cell__number(line) : (struct cell){0};
}

static inline size_t count_sampled_events(const struct profile *profile, bool auxiliary_too)
{
    size_t count = 0;

    vec_each(event, &profile->events)
        count += event->samples && (auxiliary_too || !(event->record.flags & PMU_EVENT_AUXILIARY));
    return count;
}

/* Says why there are no samples, or what they leave out. */
static inline void remark_on_samples(const struct query *query, struct rows *rows,
                                     const struct profile *profile)
{
    const struct profile_event *event = profile__main_event(profile, 0);

    remark_unavailable(query, rows, SAMPLES_TOPIC);
    if (event && event->record.flags & PMU_EVENT_USER_ONLY)
        rows__remark(rows, "Only user code was sampled: time in the kernel is left out.");
}
