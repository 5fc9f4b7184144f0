/* Faults that a result shows, and what to do about them. docs/advice.md states each rule. */
#pragma once

#include "base/pool.h"
#include "query/filter.h"

#define ADVICE_FILTERS (FILTER_DEVICE | FILTER_TASK | FILTER_TIME)

struct rule {
    const char *name, *advice;
    u64 least_count; /* of the events behind a finding: fewer are chance, not a habit */
    bool saves_cpu;  /* its saving is CPU time, and makes nothing faster */
};

/* Where a fault lies. Each pointer is NULL where it is unknown or does not apply. */
struct culprit {
    u32 host;
    const struct task_record *task;
    const struct stack *stack;
    const struct file_record *file;
    const struct disk_record *disk;
};

enum severity {
    SEVERITY_LOW,
    SEVERITY_MEDIUM,
    SEVERITY_HIGH,
};

/* Cases of one rule at one line of one program are one finding, told by its largest case. */
struct finding {
    const struct rule *rule;
    struct culprit culprit;
    double saving_ns; /* an upper bound */
    u64 count;
    bool loose; /* the saving is likely to be far below its bound */

    /* Set by rule_context__report and advice__find. */
    char *evidence;
    double largest_ns, saving_pct;
    u64 cases;
    enum severity severity;
};

struct advice {
    VEC(struct finding) findings; /* the gravest first */
    bool sampled_requests, sampled_calls;
};

/* If `quick`, its work does not grow with the number of requests. Free it after a failure too. */
int advice__find(struct advice *advice, struct session *session, const struct filter *filter,
                 bool quick);
void advice__free(struct advice *advice);
