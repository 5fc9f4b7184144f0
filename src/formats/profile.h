/* A result as weighted stacks: what pprof and folded files hold. */
#pragma once

#include "formats/formats.h"
#include "query/table.h"

#define MAX_WEIGHTS 3

struct weight {
    const char *name, *column, *unit; /* the name is --metric's; the unit is pprof's */
};

struct weighted_stacks {
    struct table table;
    struct weight weights[MAX_WEIGHTS];
    size_t weight_count, chosen;
    const char *event; /* the rows of other events are not part of it; or NULL */
};

/* Reads the view behind job->metric. Free `stacks` after a failure too. */
int weighted_stacks__load(struct weighted_stacks *stacks, const struct export_job *job);
void weighted_stacks__free(struct weighted_stacks *stacks);

/* 0 for a row that is not part of the profile. */
u64 weighted_stacks__value(const struct weighted_stacks *stacks, size_t row, size_t weight);
/* Each is NULL where it is unknown, or not in this kind of profile. */
const char *weighted_stacks__text(const struct weighted_stacks *stacks, size_t row,
                                  const char *column);
const struct stack *weighted_stacks__stack(const struct weighted_stacks *stacks, size_t row,
                                           const char *column);
/* What stands for the frames that a row lacks, such as "[kernel thread]"; or "". */
struct stack_gap {
    char text[64];
};
struct stack_gap weighted_stacks__gap(const struct weighted_stacks *stacks, size_t row);
