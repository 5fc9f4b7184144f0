/* Gives each moment of an episode's delays a reason, and makes an incident of each that matters. */
#include "correlate/advice/incidents.h"

#include "base/path.h"

#define MOST_STRETCHES 8
/* What lasts this much of the run is a habit. */
#define STEADY_SHARE 0.8
/* Delays that are this much sparser than an incident's mean do not lengthen it. */
#define EDGE_DENSITY 0.3

static void mark_silence(struct episode_analysis *analysis)
{
    const struct disk_activity *disk = analysis->disk;
    struct time_bins bins = analysis->io.bins;

    memset(analysis->silent, 0, bins.count);
    for (size_t first, end = 0; disk && disk_activity__next_silence(disk, bins, &first, &end);)
        memset(analysis->silent + first, 1, end - first);
}

/* Without its disk or its file, only a process that ends the wait shows that it was for a lock. */
static bool is_locked_out(const struct episode_analysis *analysis, const struct delay *delay)
{
    const struct file_record *file = episode_io__call(&analysis->io, delay)->file;
    bool by_user = delay->waker && !(delay->waker->flags & TASK_KERNEL);

    if (!(delay->flags & WAIT_UNMARKED) || delay->longest_ns < LEAST_LOCKED_NS ||
        (file && path__is_kernels(file->path)))
        return false;
    return by_user || (analysis->disk && (delay->kind != WAIT_OTHER || file));
}

/* Its mount is unknown if that was not traced. */
static bool is_remote(const struct episode_analysis *analysis, const struct delay *delay)
{
    return delay__mount(analysis, delay) || episode_io__call(&analysis->io, delay)->remote;
}

/* Remote delays go with no disk, so that a server with several mounts makes one incident. */
static bool concerns_disk(const struct episode_analysis *analysis, const struct delay *delay)
{
    const struct victim *victim = idmap__find(&analysis->victims, delay->thread);

    return (is_remote(analysis, delay) ? NULL : victim->disk) == analysis->disk &&
           (analysis->disk || delay__mount(analysis, delay) ||
            !analysis->ctx->filter->devices.count);
}

/* For a delay that concerns the disk. */
static enum reason reason_at(const struct episode_analysis *analysis, const struct delay *delay,
                             size_t bin)
{
    const struct victim *victim = idmap__find(&analysis->victims, delay->thread);

    if (delay->flags & WAIT_FROZEN)
        return REASON_FROZEN;
    if (!analysis->disk && is_remote(analysis, delay))
        return remote_delays__reason(analysis, delay, bin);
    if (delay->kind == WAIT_OTHER && episode_io__call(&analysis->io, delay)->queues_for_lock)
        return is_locked_out(analysis, delay) ? REASON_LOCKED : REASON_NONE;
    if (analysis->silent[bin])
        return REASON_SILENT;
    if (analysis->io.held[bin] > 0.5)
        return REASON_THROTTLED;
    if (!analysis->disk || analysis->disk->bins[bin].in_flight < IDLE_SHARE)
        return is_locked_out(analysis, delay) ? REASON_LOCKED : REASON_NONE;
    return victim->is_served ? REASON_NONE : analysis->busy_reason;
}

static void sum_reasons(struct episode_analysis *analysis)
{
    struct time_bins bins = analysis->io.bins;

    memset(analysis->delayed[0], 0, REASON_NONE * bins.count * sizeof(float));
    for (const struct delay *delay = analysis->episode->first; delay < analysis->episode->end;
         delay++) {
        if (!concerns_disk(analysis, delay))
            continue;
        bins_each(bin, bins, delay->span) {
            enum reason reason = reason_at(analysis, delay, bin);
            double share = delay->excess_ns * bins__share(bins, bin, delay->span) /
                           (double)bins__step_ns(bins);

            if (reason != REASON_NONE)
                analysis->delayed[reason][bin] =
                    (float)MIN(analysis->delayed[reason][bin] + share, 1);
        }
    }
}

/* The stretch within `limits` in which a reason's delays lie densest. Returns their time. */
static double find_stretch(const struct episode_analysis *analysis, enum reason reason,
                           struct span limits, struct span *stretch)
{
    struct time_bins bins = analysis->io.bins;
    const float *delayed = analysis->delayed[reason];
    struct span hull = {0};
    double sum = 0, gain = 0, best_gain = 0, best_sum = 0;

    bins_each(bin, bins, limits) {
        sum += delayed[bin];
        if (delayed[bin] > 0)
            span__cover(&hull, bins__span(bins, bin));
    }
    double cost = EDGE_DENSITY * sum * (double)bins__step_ns(bins) / MAX(span__ns(hull), 1);
    struct span run = {0};

    bins_each(bin, bins, limits) {
        if (gain <= 0) {
            gain = sum = 0;
            run.begin_ns = bins__span(bins, bin).begin_ns;
        }
        gain += delayed[bin] - cost;
        sum += delayed[bin];
        run.end_ns = bins__span(bins, bin).end_ns;
        if (gain > best_gain) {
            best_gain = gain;
            best_sum = sum;
            *stretch = run;
        }
    }
    return best_sum * (double)bins__step_ns(bins);
}

static double excess_in(const struct episode_analysis *analysis, const struct delay *delay,
                        const struct incident *incident)
{
    double ns = 0;

    if (!concerns_disk(analysis, delay))
        return 0;
    bins_each(bin, analysis->io.bins, delay->span) {
        if (reason_at(analysis, delay, bin) == incident->reason &&
            span__overlap_ns(bins__span(analysis->io.bins, bin), incident->span))
            ns += delay->excess_ns * bins__share(analysis->io.bins, bin, delay->span);
    }
    return ns;
}

struct place_sum {
    double ns;
    const struct delay *worst;
};

static int choose_worst(struct episode_analysis *analysis, struct incident *incident)
{
    struct idmap places = IDMAP(struct place_sum);
    struct victim *victim;
    double most_ns = 0;
    int err = 0;

    idmap_each(victim, &analysis->victims)
        victim->counted = false;
    for (const struct delay *delay = analysis->episode->first;
         !err && delay < analysis->episode->end; delay++) {
        double ns = excess_in(analysis, delay, incident);
        struct place_sum *place = ns > 0 ? idmap__put(&places, (uintptr_t)delay->stack) : NULL;

        if (!place) {
            err = ns > 0 ? -ENOMEM : 0;
            continue;
        }
        victim = idmap__find(&analysis->victims, delay->thread);
        incident->threads += !victim->counted;
        victim->counted = true;
        place->ns += ns;
        place->worst =
            place->worst && place->worst->longest_ns >= delay->longest_ns ? place->worst : delay;
        if (place->ns > most_ns) {
            most_ns = place->ns;
            incident->worst = place->worst;
        }
    }
    idmap__free(&places);
    return err;
}

/* Whether it is left to the habit of the same name. One long wait is no habit of a server. */
static bool is_steady(const struct account *account, const struct incident *incident)
{
    const struct delay *worst = incident->worst;
    double ns = span__ns(incident->span);

    if (ns < STEADY_SHARE * span__ns(account->threads.items[worst->thread].life))
        return false;
    return incident->reason == REASON_THROTTLED ||
           (incident->reason == REASON_SERVER && incident->disk && !incident->behind_load &&
            worst->longest_ns >= SLOW_REQUEST_NS && worst->longest_ns < ns / LEAST_SLOW_REQUESTS);
}

static int report_stretch(struct episode_analysis *analysis, enum reason reason, struct span span)
{
    struct account *account = &analysis->ctx->account;
    struct incident incident = analysis->incident;

    incident.reason = reason;
    incident.span = span;
    int err = choose_worst(analysis, &incident);

    if (!err && incident.worst && !analysis->disk)
        err = remote_delays__explain(analysis, &incident);
    if (err || !incident.worst || is_steady(account, &incident))
        return err;
    long number = incident__report(&incident, analysis->ctx);

    err = error_of(number);
    for (const struct delay *delay = analysis->episode->first;
         !err && delay < analysis->episode->end; delay++) {
        double ns = excess_in(analysis, delay, &incident);

        account->threads.items[delay->thread].delays_ns[delay->kind] += ns;
        err = account__claim(account, number, delay->thread, ns, incident.span);
    }
    return err;
}

/* A stall has sharp edges, so one episode can hold several. */
static int report(struct episode_analysis *analysis, enum reason reason)
{
    struct span limits =
        reason == REASON_LOAD ? analysis->incident.load.active : analysis->episode->span;
    struct span span = {0};
    int err = 0;

    for (int left = reason == REASON_SERVER || reason == REASON_THROTTLED || reason > REASON_SILENT
                        ? 1
                        : MOST_STRETCHES;
         !err && left && find_stretch(analysis, reason, limits, &span) >= LEAST_INCIDENT_NS;
         left--) {
        err = report_stretch(analysis, reason, span);
        bins_each(bin, analysis->io.bins, span)
            analysis->delayed[reason][bin] = 0;
    }
    return err;
}

static double total_of(const struct episode_analysis *analysis, enum reason reason)
{
    double sum = 0;

    for (size_t bin = 0; bin < analysis->io.bins.count; bin++)
        sum += analysis->delayed[reason][bin];
    return sum;
}

static int look_at_disk(struct episode_analysis *analysis, const struct disk_activity *disk)
{
    int err = 0;

    analysis->disk = disk;
    analysis->incident = (struct incident){.io = &analysis->io, .disk = disk};
    analysis->busy_reason = REASON_LOAD;
    mark_silence(analysis);
    sum_reasons(analysis);
    if (disk && total_of(analysis, REASON_LOAD) > 0) {
        err = busy_disk__explain(analysis);
        sum_reasons(analysis);
    }
    /* Under a heavy load, a long flush or a large request is part of that load. */
    if (analysis->busy_reason != REASON_NONE &&
        total_of(analysis, REASON_SILENT) < total_of(analysis, analysis->busy_reason)) {
        memset(analysis->silent, 0, analysis->io.bins.count);
        sum_reasons(analysis);
    }
    for (enum reason reason = 0; !err && reason < REASON_NONE; reason++)
        err = report(analysis, reason);
    return err;
}

static int look_into(struct rule_context *ctx, const struct episode *episode)
{
    struct episode_analysis analysis = {ctx, episode, .victims = IDMAP(struct victim),
                                        .files = IDMAP(u32)};
    int err = episode_io__read(&analysis.io, ctx, episode) ?: victims__find(&analysis) ?: remote_delays__find(&analysis);
    size_t bins = analysis.io.bins.count;
    float *delayed = calloc(REASON_NONE * bins, sizeof(float));

    analysis.silent = calloc(bins, sizeof(bool));
    if (!err && (!delayed || !analysis.silent))
        err = fail_memory();
    if (!err) {
        for (enum reason reason = 0; reason < REASON_NONE; reason++)
            analysis.delayed[reason] = delayed + reason * bins;
        err = look_at_disk(&analysis, NULL);
    }
    vec_each(disk, &analysis.io.disks) {
        if (!err && !disk__is_remote((*disk)->disk))
            err = look_at_disk(&analysis, *disk);
    }
    free(analysis.mounts);
    free(delayed);
    free(analysis.silent);
    idmap__free(&analysis.victims);
    idmap__free(&analysis.files);
    episode_io__free(&analysis.io);
    return err;
}

int incidents__find(struct rule_context *ctx)
{
    struct episodes episodes;
    int err = episodes__find(&episodes, ctx);

    vec_each(episode, &episodes.list)
        err = err ?: look_into(ctx, episode);
    episodes__free(&episodes);
    return err;
}
