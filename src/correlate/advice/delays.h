/* Waits that took far longer than is normal at their place, and the stretches that they form. */
#pragma once

#include "correlate/advice/rule_context.h"
#include "result/records/stuck.h"

/* Threads must be held up for this long. */
#define LEAST_INCIDENT_NS (200 * NS_PER_MS)
/* No wait is normal beyond this, so that one that only an incident brings about is looked into. */
#define MOST_NORMAL_NS (50 * NS_PER_MS)

struct delay {
    struct span span;
    double excess_ns; /* within the span; less than all of it if it stands for many short waits */
    double longest_ns, normal_ns; /* of a wait; the second is 0 if unknown */
    const struct stack *stack;
    const struct task_record *waker;
    u32 host, thread;
    u8 kind, flags; /* enum wait_kind, enum wait_flags */
};

/* Delays that follow each other closely. */
struct episode {
    const struct delay *first, *end;
    struct span span;
    double excess_ns;
};

struct episodes {
    VEC(struct delay) delays;
    VEC(struct episode) list; /* the largest ones, largest first */
};

/* From the start of a wait to this sight of it. */
static inline struct span stuck__span(const struct stuck_record *stuck)
{
    s64 end_ns = MIN(MAX(stuck->time_ns, -MAX_TIME_NS), MAX_TIME_NS);

    return (struct span){end_ns - (s64)MIN(stuck->age_ns, (u64)MAX_TIME_NS), end_ns};
}

/* Free them after a failure too. */
int episodes__find(struct episodes *episodes, struct rule_context *ctx);
void episodes__free(struct episodes *episodes);
