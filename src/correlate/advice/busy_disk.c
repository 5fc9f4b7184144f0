/* Why a disk that was working kept threads waiting: somebody's load, or its own slowness. */
#include "correlate/advice/incidents.h"

#define BURST_FACTOR 2
/* A slow disk completes so little that any trifle is most of it. */
#define LEAST_BURST_BYTES (4 * MIB)
#define LEAST_BURST_REQUESTS 32
#define LEAST_COMPARED 8

static bool is_burst(const struct episode_io *io, const struct load *load)
{
    for (enum period period = BEFORE_EPISODE; period < PERIODS; period += 2) {
        if (io->periods_ns[period] >= LEAST_PERIOD_NS &&
            byte_rate(io, load->sums, IN_EPISODE) >=
                BURST_FACTOR * byte_rate(io, load->sums, period))
            return true;
    }
    return false;
}

/* Data with no owner goes by its file. */
static u64 program_key(const struct origin *origin)
{
    return origin->task   ? (uintptr_t)origin->task->process + task__container_key(origin->task)
           : origin->file ? (uintptr_t)origin->file->path + 1
                          : 0;
}

int busy_disk__find_burst(const struct episode_analysis *analysis, const struct disk_activity *disk,
                          struct load *heaviest, bool *is_most)
{
    const struct traffic_sums *all = &disk->sums[IN_EPISODE];
    struct traffic_sums bursts = {0};
    struct idmap programs = IDMAP(struct load);
    const struct load *each;
    int err = 0;

    vec_each(part, &analysis->io.loads) {
        const struct victim *waiter = victims__waiter(analysis, part);

        if (err || part->disk != disk || (waiter && !waiter->is_served))
            continue;
        struct load *load = idmap__put(&programs, program_key(part->origin));

        if (!load) {
            err = -ENOMEM;
            continue;
        }
        for (enum period period = 0; period < PERIODS; period++) {
            load->sums[period].count += part->sums[period].count;
            load->sums[period].bytes += part->sums[period].bytes;
            load->sums[period].ns += part->sums[period].ns;
        }
        load->read_bytes += part->read_bytes;
        if (!load->largest || part->sums[IN_EPISODE].bytes > load->largest->sums[IN_EPISODE].bytes)
            load->largest = part;
        if (part->sums[IN_EPISODE].ns)
            span__cover(&load->active, part->active);
    }
    struct span active = {0};

    idmap_each(each, &programs) {
        if (!each->sums[IN_EPISODE].ns || !is_burst(&analysis->io, each))
            continue;
        bursts.bytes += each->sums[IN_EPISODE].bytes;
        bursts.count += each->sums[IN_EPISODE].count;
        span__cover(&active, each->active);
        if (each->sums[IN_EPISODE].ns > heaviest->sums[IN_EPISODE].ns)
            *heaviest = *each;
    }
    heaviest->active = active;
    *is_most = (bursts.bytes >= all->bytes / 2 || bursts.count >= all->count / 2) &&
               (bursts.bytes >= LEAST_BURST_BYTES || bursts.count >= LEAST_BURST_REQUESTS);
    idmap__free(&programs);
    return err;
}

/* How many times as long like requests took, if the disk got no more done than usual; else 0. */
static double slowdown_of(const struct episode_io *io, const struct disk_activity *disk)
{
    const struct traffic_sums *sums = disk->sums;
    double outside_ns = io->periods_ns[BEFORE_EPISODE] + io->periods_ns[AFTER_EPISODE],
           actual_ns = 0, usual_ns = 0;
    double pace = SAME_PACE * io->periods_ns[IN_EPISODE] / MAX(outside_ns, 1);

    for (size_t op = 0; op < OP_COUNT; op++) {
        for (size_t size = 0; size < SIZE_RANGES; size++) {
            const struct traffic_sums *inside = &disk->inside[op][size],
                                      *outside = &disk->outside[op][size];

            if (outside->count >= LEAST_COMPARED) {
                actual_ns += inside->ns;
                usual_ns += inside->count * outside->ns / outside->count;
            }
        }
    }
    if (!usual_ns || actual_ns < sums[IN_EPISODE].ns / 2 ||
        sums[IN_EPISODE].count > pace * (sums[BEFORE_EPISODE].count + sums[AFTER_EPISODE].count) ||
        sums[IN_EPISODE].bytes > pace * (sums[BEFORE_EPISODE].bytes + sums[AFTER_EPISODE].bytes))
        return 0;
    return actual_ns >= SLOW_FACTOR * usual_ns ? actual_ns / usual_ns : 0;
}

/* Where all take long, they only stand in a queue. */
static bool had_stuck_requests(const struct episode_analysis *analysis)
{
    double delayed = 0, stuck = 0, completions = 0, quick = 0;

    for (size_t i = 0; i < analysis->io.bins.count; i++) {
        const struct disk_bin *bin = &analysis->disk->bins[i];

        delayed += analysis->delayed[REASON_LOAD][i];
        stuck += analysis->delayed[REASON_LOAD][i] * bin->stuck;
        completions += bin->stuck ? bin->completions : 0;
        quick += bin->stuck ? bin->quick_completions : 0;
    }
    return stuck > delayed / 2 && quick > completions / 2;
}

int busy_disk__explain(struct episode_analysis *analysis)
{
    struct incident *incident = &analysis->incident;
    bool has_burst;
    int err = busy_disk__find_burst(analysis, analysis->disk, &incident->load, &has_burst);

    if (has_burst)
        return err;
    bool stuck = had_stuck_requests(analysis);

    incident->slowdown = stuck ? 0 : slowdown_of(&analysis->io, analysis->disk);
    analysis->busy_reason = incident->slowdown || stuck ? REASON_SLOW : REASON_NONE;
    return err;
}
