/* What the steps share that lead from an episode to its incidents. */
#pragma once

#include "correlate/advice/episode_io.h"

#define LEAST_LOCKED_NS (100 * NS_PER_MS)
#define LEAST_PERIOD_NS (100 * NS_PER_MS)
#define SAME_PACE 1.25
#define SLOW_FACTOR 2.5

/* Why a thread was held up. Each moment of a delay has one. */
enum reason {
    REASON_FROZEN,
    REASON_LOCKED, /* for a file's lock, or in the file system with nothing on the disk */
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
    /* For REASON_SERVER. */
    double silent_ns;
    bool behind_load;
};

/* A thread in an episode. */
struct victim {
    const struct disk_activity *disk; /* the local one where most of its I/O time went */
    double disk_ns;
    double short_delays;
    struct traffic_sums own[PERIODS]; /* the requests that it waited for; only their bytes */
    double remote_bytes;              /* likewise on remote mounts, in the episode */
    u32 device;                       /* of a file that it waited for */
    bool writes_back, is_served;
    bool counted;
};

struct episode_analysis {
    struct rule_context *ctx;
    const struct episode *episode;
    struct episode_io io;
    struct idmap victims; /* by their threads' numbers */
    struct idmap files;   /* u32, a victim that waited for it; by path */
    const struct disk_activity *
        *mounts; /* for each delay, the remote one that it was on, or NULL */
    /* For the disk that is being looked at. */
    const struct disk_activity *disk;
    bool *silent;
    float *delayed[REASON_NONE]; /* the share of each bin */
    enum reason busy_reason;
    struct incident incident;
};

static inline double byte_rate(const struct episode_io *io, const struct traffic_sums *sums,
                               enum period period)
{
    return sums[period].bytes / io->periods_ns[period];
}

static inline const struct disk_activity *delay__mount(const struct episode_analysis *analysis,
                                                       const struct delay *delay)
{
    return analysis->mounts[delay - analysis->episode->first];
}

int victims__find(struct episode_analysis *analysis);
/* The victim that was waiting for these requests themselves, or NULL. */
struct victim *victims__waiter(const struct episode_analysis *analysis,
                               const struct origin_load *load);
/* Sets `busy_reason`, given the delays that have REASON_LOAD so far. */
int busy_disk__explain(struct episode_analysis *analysis);
/* Finds the heaviest load on a disk, and whether sudden loads were most of its work. */
int busy_disk__find_burst(const struct episode_analysis *analysis, const struct disk_activity *disk,
                          struct load *heaviest, bool *is_most);
/* Sets `mounts`, once the victims are known. */
int remote_delays__find(struct episode_analysis *analysis);
enum reason remote_delays__reason(const struct episode_analysis *analysis,
                                  const struct delay *delay, size_t bin);
/* Gives an incident that has no local disk the mount of its worst delay, and what went on there. */
int remote_delays__explain(const struct episode_analysis *analysis, struct incident *incident);
/* Returns the finding's number, or -errno. */
long incident__report(const struct incident *incident, struct rule_context *ctx);

extern const struct rule noisy_neighbour_rule, throttled_rule;
