/* Sums a profile by function, line, loop and so on. */
#pragma once

#include "sampling/report/loops.h"
#include "sampling/report/profile.h"

enum group_key {
    /* Of each frame, so that a group has a total beside its own share. */
    BY_FUNCTION = 1 << 0,
    BY_SYMBOL = 1 << 1, /* as BY_FUNCTION, but inlined code counts for the function that holds it */
    BY_LINE = 1 << 2,
    BY_LOOP = 1 << 3,
    BY_MODULE = 1 << 4,
    /* Of the whole sample. */
    BY_PROCESS = 1 << 5,
    BY_THREAD = 1 << 6,
    BY_STACK = 1 << 7,
    BY_EVENT = 1 << 8, /* groups are always of one event; this takes in the auxiliary ones too */
};

#define BY_FRAME (BY_FUNCTION | BY_SYMBOL | BY_LINE | BY_LOOP | BY_MODULE)

struct group {
    const struct profile_entry *entry; /* one of its own */
    const struct frame_record *frame;  /* likewise; NULL where unknown */
    const struct loop *loop;
    u64 key; /* equal for the same place in different events */
    u64 samples, total_samples;
    double self, total;
    const struct profile_entry *last; /* so that recursion counts once in the total */
};

struct groups {
    struct profile profile;
    struct loops loops;
    u32 keys;
    struct idmap all;                /* to struct group */
    VEC(const struct group *) shown; /* by event, then the heaviest first */
};

/* The enum group_key values in a list of their names, or -EINVAL. */
int groups__parse_keys(const char *list);
/* Free it after a failure too. */
int groups__sum(struct groups *groups, struct session *session, const struct filter *filter,
                u32 keys);
void groups__free(struct groups *groups);

/* The group's own share of another event; NAN if that was not sampled. */
double groups__measure(const struct groups *groups, const struct group *group,
                       enum measure measure);
/* NAN unless there are enough samples of both cycles and instructions. */
double groups__ipc(const struct groups *groups, const struct group *group);

/* Equal for the frames of one function; each address without a symbol is a function of its own. */
u64 frame__function_key(const struct frame_record *frame);
