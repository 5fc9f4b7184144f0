/* What the disks did during an episode, and just before and after it. */
#pragma once

#include "correlate/advice/delays.h"

/* A disk is idle in a bin if it has a request for less of it than this. */
#define IDLE_SHARE 0.1
#define SURE_SILENCE_NS NS_PER_S

enum period {
    BEFORE_EPISODE,
    IN_EPISODE,
    AFTER_EPISODE,
    PERIODS,
};

/* Of requests, in the period in which they completed. */
struct traffic_sums {
    double count, bytes, ns;
};

struct disk_bin {
    float in_flight;  /* the share of the bin with a request on the disk */
    float stuck;      /* the same for a small request that was in the device for very long */
    float draining;   /* the same for a flush or a discard */
    float longest_ns; /* of the requests in flight */
    u32 completions, quick_completions;
    bool silent; /* only for a remote mount with requests of its own */
};

struct disk_activity {
    const struct disk_record *disk;
    bool is_layer; /* of I/O that totals count on another disk */
    struct disk_bin *bins;
    double long_ns; /* no working disk of its kind takes this long over a request */
    double
        drain_ns; /* what a flush or a discard may take beyond that, after all that was written */
    struct traffic_sums sums[PERIODS];
    /* By operation and size: within the episode, and outside it. */
    struct traffic_sums inside[OP_COUNT][SIZE_RANGES], outside[OP_COUNT][SIZE_RANGES];
};

/* One origin's requests on one disk, as one thread submitted them. */
struct origin_load {
    const struct origin *origin;
    const struct task_record *submitter;
    const struct disk_activity *disk;
    struct traffic_sums sums[PERIODS];
    double read_bytes;  /* in the episode */
    struct span active; /* from the first to the last of those */
};

static inline double origin_load__ns(const struct origin_load *load)
{
    return load->sums[BEFORE_EPISODE].ns + load->sums[IN_EPISODE].ns + load->sums[AFTER_EPISODE].ns;
}

/* The longest call of a thread at one stack. */
struct slow_call {
    const struct file_record *file;
    double ns;
    bool syncs_all, remote, small, queues_for_lock;
};

struct episode_io {
    struct time_bins bins;
    double periods_ns[PERIODS];
    float *held; /* for each bin, the share in which a cgroup's limit held a subject's request */
    const struct origin *most_held;
    const struct disk_record *held_disk;
    VEC(struct disk_activity *) disks; /* a layer only if it stalled by itself */
    VEC(struct origin_load) loads;
    struct idmap calls; /* struct slow_call */
};

/* Free it after a failure too. */
int episode_io__read(struct episode_io *io, const struct rule_context *ctx,
                     const struct episode *episode);
void episode_io__free(struct episode_io *io);
/* Finds the next bins, from `*end` on, in which a disk had requests and completed none for long. */
bool disk_activity__next_silence(const struct disk_activity *disk, struct time_bins bins,
                                 size_t *first, size_t *end);
/* The call in which a delay fell. Never NULL; all 0 if unknown. */
const struct slow_call *episode_io__call(const struct episode_io *io, const struct delay *delay);
