/* Sums a profile by function, line, loop and so on. */
#pragma once

#include "query/groups.h"
#include "sampling/report/loops.h"
#include "sampling/report/profile.h"

/* Hotspots are always of one event; this takes in the auxiliary events too. */
#define BY_EVENT BY_OWN

struct hotspot {
    const struct profile_entry *entry; /* one of its own */
    const struct frame_record *frame;  /* likewise; NULL where unknown */
    const struct loop *loop;
    const struct group *key; /* its bucket is the event's id */
    u64 samples, total_samples;
    double self, total;
    const struct profile_entry *last; /* so that recursion counts once in the total */
};

struct hotspots {
    struct profile profile;
    struct loops loops;
    u32 keys;
    struct groups all;                 /* struct hotspot */
    VEC(const struct hotspot *) shown; /* by event, then the heaviest first */
};

/* The enum group_key values in a list of their names, or -EINVAL. */
int hotspots__parse_keys(const char *list);
/* Free it after a failure too. */
int hotspots__sum(struct hotspots *hotspots, struct session *session, const struct filter *filter,
                  u32 keys);
void hotspots__free(struct hotspots *hotspots);

/* The group's own share of another event; NAN if that was not sampled. */
double hotspots__measure(const struct hotspots *hotspots, const struct hotspot *hotspot,
                         enum measure measure);
/* NAN unless there are enough samples of both cycles and instructions. */
double hotspots__ipc(const struct hotspots *hotspots, const struct hotspot *hotspot);

/* Equal for the frames of one function; each address without a symbol is a function of its own. */
u64 frame__function_key(const struct frame_record *frame);
