/* What incidents.c finds, and incident_words.c makes a finding of. */
#pragma once

#include "correlate/advice/episode_io.h"

/* Why a thread was held up. Each moment of a delay has one. */
enum reason {
    REASON_FROZEN,
    REASON_LOCKED, /* in the file system, with nothing on the disk */
    REASON_SERVER,
    REASON_THROTTLED,
    REASON_SILENT, /* the disk had requests, and completed none */
    REASON_LOAD,   /* it was working, for somebody else */
    REASON_SLOW,   /* it was working, but slowly */
    REASON_NONE,
};

/* The requests of one program, other than those that the victims waited for. */
struct load {
    const struct origin_load *largest;
    struct traffic_sums sums[PERIODS];
    double read_bytes;
    struct span active;
};

struct incident {
    enum reason reason;
    struct span span;
    const struct episode_io *io;
    const struct disk_activity *disk; /* NULL if the victims used none */
    const struct delay *worst;        /* of the place that lost the most time */
    u64 threads;
    struct load load;
    double slowdown; /* for REASON_SLOW; 0 if single requests were stuck */
};

/* Returns the finding's number, or -errno. */
long incident__report(const struct incident *incident, struct rule_context *ctx);

extern const struct rule noisy_neighbour_rule, throttled_rule;
