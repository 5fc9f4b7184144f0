/*
 * A bounded set of label values, each with numbers that only grow. What a key gains while it is not
 * among those that are shown goes to the first key, so the gains of the shown ones add up to all.
 */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"

struct series {
    char *labels;  /* as they stand between the braces */
    double weight; /* of this interval; the caller adds to it */
    double score;  /* all weights so far, the older ones fading */
    bool shown;
    u64 *gain, *total; /* the caller adds to the first. Gauges follow the counters */
};

struct series_set {
    const char *other; /* the labels of the first key */
    size_t most_shown, counters, gauges;
    VEC(struct series) all;
    struct idmap places; /* size_t, by the hash of the labels */
};

#define SERIES_SET(other, most_shown, counters, gauges)                                            \
    ((struct series_set){other, most_shown, counters, gauges, .places = IDMAP(size_t)})

/* Valid until the next call. NULL when out of memory. */
struct series *series_set__get(struct series_set *set, const char *labels);
/*
 * Ends an interval: chooses the keys to show, adds their gains to the counters, and makes those of
 * the gauges their values.
 */
void series_set__settle(struct series_set *set, s64 elapsed_ns);
void series_set__free(struct series_set *set);
