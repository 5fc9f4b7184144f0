/* What held a program back, and what to do about it. docs/advice.md states the method and rules. */
#pragma once

#include "base/buffer.h"
#include "query/spans.h"

#define ADVICE_FILTERS (FILTER_DEVICE | FILTER_TASK | FILTER_TIME)

enum finding_kind {
    KIND_HABIT,
    KIND_INCIDENT,
    KIND_LIMIT, /* storage is not what holds the program back */
};

struct finding;

struct rule {
    const char *name, *advice;
    /* Puts a finding's totals into words. NULL if each finding comes with its evidence. */
    void (*tell)(struct buffer *text, const struct finding *finding);
    enum finding_kind kind;
    /* What a finding needs, if that is more than every rule asks. */
    u64 least_count;
    double least_ns, least_share;
    bool (*excuses)(const struct finding *finding);
    bool by_program;          /* one finding for all of a program's lines */
    bool by_device;           /* but one for each device */
    bool saves_cpu;           /* its saving is CPU time, and makes nothing faster */
    const char *const *calls; /* parts of the names of the C library's functions; ends with NULL */
};

/* Each pointer is NULL where it is unknown or does not apply. */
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

/* The totals of a habit. Each rule says what `amount` is. */
struct habit_totals {
    double count, bytes, ns, amount;
    u64 files;
};

/* The threads that have a habit, summed. */
struct habit_threads {
    u64 count, processes;
    double life_ns, busy_ns, claimed_ns, handoffs;
    double span_ns; /* from their first claims to their last */
};

/* An incident; or the cases of one rule at one line of one program. */
struct finding {
    const struct rule *rule;
    struct culprit culprit; /* of the largest case */
    double saving_ns;       /* wall-clock time */
    struct habit_totals totals;
    bool loose;  /* the saving is likely to be far below its bound */
    bool urgent; /* it is worth telling, however little time it saves */

    enum finding_kind kind;
    struct span span;      /* of an incident */
    struct culprit victim; /* if the cause is somebody else, or an incident */
    bool inferred;         /* the culprit's process is */

    char *evidence;
    double saving_pct;
    bool of_busy_time; /* that share is of its threads' busy time, as the program never ended */
    enum severity severity;

    /* For the rules' own use. */
    struct habit_threads threads;
    double largest_ns;
    const char *last_file;
};

struct advice {
    VEC(struct finding) findings; /* the largest first */
    struct pool tasks;            /* of culprits that the result does not define */
    bool sampled_requests;
    u64 unexamined; /* delays and habits that were smaller than those looked into */
};

/* If `quick`, the rules on disks read a smaller sample. Free `advice` after a failure too. */
int advice__find(struct advice *advice, struct session *session, const struct filter *filter,
                 bool quick);
void advice__free(struct advice *advice);
