/* Gives each moment of an episode's delays a reason, and makes an incident of each that matters. */
#include "correlate/advice/incidents.h"

#include "base/path.h"

#define LEAST_LOCKED_NS (100 * NS_PER_MS)
#define IDLE_SHARE 0.1
#define SURE_SILENCE_NS NS_PER_S
/* A thread that waits for this much data of its own is being served, not delayed. */
#define OWN_WORK_BYTES (512 * KIB)
#define LEAST_PERIOD_NS (100 * NS_PER_MS)
#define BURST_FACTOR 2
/* A slow disk completes so little that any trifle is most of it. */
#define LEAST_BURST_BYTES (4 * MIB)
#define LEAST_BURST_REQUESTS 32
#define MOST_STRETCHES 8
#define SLOW_FACTOR 2.5
#define SAME_PACE 1.25
#define LEAST_COMPARED 8
/* What lasts this much of the run is a habit. */
#define STEADY_SHARE 0.8
/* Delays that are this much sparser than an incident's mean do not lengthen it. */
#define EDGE_DENSITY 0.3

/* A thread in an episode. */
struct victim {
    const struct disk_activity *disk; /* where most of its I/O time went */
    double disk_ns;
    double delays, own_bytes;
    u32 device; /* of a file that it waited for */
    bool has_normal, is_served;
    bool counted;
};

struct inquiry {
    struct rule_context *ctx;
    const struct episode *episode;
    struct episode_io io;
    struct idmap victims; /* by their threads' numbers */
    struct idmap files;   /* u32, a victim that waited for it; by path */
    /* For the disk that is being looked at. */
    const struct disk_activity *disk;
    bool *silent;
    float *delayed[REASON_NONE]; /* the share of each bin */
    enum reason busy_reason;
    struct incident incident;
};

static struct victim *victim_of(const struct inquiry *inquiry, const struct task_record *task)
{
    long thread =
        task ? account__find_thread(&inquiry->ctx->account, inquiry->episode->first->host, task)
             : -1;

    return thread < 0 ? NULL : idmap__find(&inquiry->victims, thread);
}

/* The victim that was waiting for these requests themselves, or NULL. */
static struct victim *waiter_of(const struct inquiry *inquiry, const struct origin_load *load)
{
    const struct origin *origin = load->origin;
    struct victim *submitter = victim_of(inquiry, load->submitter);

    if (submitter || origin->cause != CAUSE_WRITEBACK)
        return submitter ?: victim_of(inquiry, origin->task);
    const u32 *thread =
        origin->file ? idmap__find(&inquiry->files, (uintptr_t)origin->file->path) : NULL;

    if (thread)
        return idmap__find(&inquiry->victims, *thread);
    return calls__detail(inquiry->ctx->session) == CALL_DETAIL_NONE
               ? victim_of(inquiry, origin->task)
               : NULL;
}

static int list_victims(struct inquiry *inquiry)
{
    for (const struct delay *delay = inquiry->episode->first; delay < inquiry->episode->end;
         delay++) {
        const struct slow_call *call = episode_io__call(&inquiry->io, delay);
        struct victim *victim = idmap__put(&inquiry->victims, delay->thread);
        u32 *waiter =
            call->file ? idmap__put(&inquiry->files, (uintptr_t)call->file->path) : &(u32){0};

        if (!victim || !waiter)
            return -ENOMEM;
        *waiter = delay->thread;
        victim->delays += delay->longest_ns >= LEAST_LOCKED_NS ? 0 : 1;
        victim->has_normal |=
            delay->normal_ns && delay->kind != WAIT_SYNC && delay->kind != WAIT_WRITE;
        victim->is_served |= call->syncs_all;
        victim->device = call->file ? call->file->device : victim->device;
    }
    return 0;
}

static void describe_victims(struct inquiry *inquiry)
{
    bool is_only_disk =
        inquiry->io.disks.count == 1 &&
        !session__fact(inquiry->ctx->session, inquiry->episode->first->host, "device_filter");
    struct victim *victim;

    vec_each(load, &inquiry->io.loads) {
        double ns = load->sums[BEFORE_EPISODE].ns + load->sums[IN_EPISODE].ns +
                    load->sums[AFTER_EPISODE].ns;

        if ((victim = waiter_of(inquiry, load)))
            victim->own_bytes += load->sums[IN_EPISODE].bytes;
        victim = victim ?: victim_of(inquiry, load->origin->task);
        if (victim && ns > victim->disk_ns) {
            victim->disk = load->disk;
            victim->disk_ns = ns;
        }
    }
    idmap_each(victim, &inquiry->victims) {
        const struct traffic_sums *all = victim->disk ? &victim->disk->sums[IN_EPISODE] : NULL;

        /* A thread that waits for a journal may have no requests of its own. */
        vec_each(disk, &inquiry->io.disks) {
            if (!victim->disk && ((*disk)->disk->device == victim->device || is_only_disk))
                victim->disk = *disk;
        }
        victim->is_served |= all && !victim->has_normal && victim->own_bytes >= all->bytes / 4 &&
                             victim->own_bytes >= OWN_WORK_BYTES * 2 &&
                             victim->own_bytes >= OWN_WORK_BYTES / 8 * victim->delays;
    }
}

static void mark_silence(struct inquiry *inquiry)
{
    const struct disk_activity *disk = inquiry->disk;
    struct time_bins bins = inquiry->io.bins;

    memset(inquiry->silent, 0, bins.count);
    for (size_t first = 0, end = 0; disk && first < bins.count; first = ++end) {
        double least_ns = MIN(disk->long_ns, SURE_SILENCE_NS);

        while (end < bins.count && !disk->bins[end].completions &&
               disk->bins[end].in_flight > 1 - IDLE_SHARE)
            end++;
        if (end > first && disk->bins[first].draining > 0.5)
            least_ns += disk->drain_ns;
        if ((double)(end - first) * (double)bins__step_ns(bins) >= least_ns)
            memset(inquiry->silent + first, 1, end - first);
    }
}

/* Without its disk or its file, only a process that ends the wait shows that it was for a lock. */
static bool is_locked_out(const struct inquiry *inquiry, const struct delay *delay)
{
    const struct file_record *file = episode_io__call(&inquiry->io, delay)->file;
    bool by_user = delay->waker && !(delay->waker->flags & TASK_KERNEL);

    if (!(delay->flags & WAIT_UNMARKED) || delay->longest_ns < LEAST_LOCKED_NS ||
        (file && path__is_kernels(file->path)))
        return false;
    return by_user || (inquiry->disk && (delay->kind != WAIT_OTHER || file));
}

static bool concerns_disk(const struct inquiry *inquiry, const struct delay *delay)
{
    const struct victim *victim = idmap__find(&inquiry->victims, delay->thread);
    bool remote = episode_io__call(&inquiry->io, delay)->remote;

    return (remote ? NULL : victim->disk) == inquiry->disk &&
           (inquiry->disk || !inquiry->ctx->filter->devices.count);
}

/* For a delay that concerns the disk. */
static enum reason reason_at(const struct inquiry *inquiry, const struct delay *delay, size_t bin)
{
    const struct victim *victim = idmap__find(&inquiry->victims, delay->thread);
    const struct slow_call *call = inquiry->disk ? NULL : episode_io__call(&inquiry->io, delay);

    if (delay->flags & WAIT_FROZEN)
        return REASON_FROZEN;
    if (inquiry->silent[bin])
        return REASON_SILENT;
    if (inquiry->io.held[bin] > 0.5)
        return REASON_THROTTLED;
    if (call && call->remote) {
        bool unusual = delay->normal_ns ? delay->normal_ns < MOST_NORMAL_NS
                                        : call->small && delay->longest_ns >= SURE_SILENCE_NS;

        return unusual ? REASON_SERVER : REASON_NONE;
    }
    if (!inquiry->disk || inquiry->disk->bins[bin].in_flight < IDLE_SHARE)
        return is_locked_out(inquiry, delay) ? REASON_LOCKED : REASON_NONE;
    return victim->is_served ? REASON_NONE : inquiry->busy_reason;
}

static void sum_reasons(struct inquiry *inquiry)
{
    struct time_bins bins = inquiry->io.bins;

    memset(inquiry->delayed[0], 0, REASON_NONE * bins.count * sizeof(float));
    for (const struct delay *delay = inquiry->episode->first; delay < inquiry->episode->end;
         delay++) {
        if (!concerns_disk(inquiry, delay))
            continue;
        bins_each(bin, bins, delay->span) {
            enum reason reason = reason_at(inquiry, delay, bin);
            double share = delay->excess_ns * bins__share(bins, bin, delay->span) /
                           (double)bins__step_ns(bins);

            if (reason != REASON_NONE)
                inquiry->delayed[reason][bin] =
                    (float)MIN(inquiry->delayed[reason][bin] + share, 1);
        }
    }
}

/* The stretch within `limits` in which a reason's delays lie densest. Returns their time. */
static double find_stretch(const struct inquiry *inquiry, enum reason reason, struct span limits,
                           struct span *stretch)
{
    struct time_bins bins = inquiry->io.bins;
    const float *delayed = inquiry->delayed[reason];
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

static double byte_rate(const struct episode_io *io, const struct traffic_sums *sums,
                        enum period period)
{
    return sums[period].bytes / io->periods_ns[period];
}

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
    return origin->task   ? (uintptr_t)origin->task->process
           : origin->file ? (uintptr_t)origin->file->path + 1
                          : 0;
}

static int find_load(const struct inquiry *inquiry, struct load *heaviest,
                     struct traffic_sums *bursts)
{
    struct idmap programs = IDMAP(struct load);
    const struct load *each;
    int err = 0;

    vec_each(part, &inquiry->io.loads) {
        const struct victim *waiter = waiter_of(inquiry, part);

        if (err || part->disk != inquiry->disk || (waiter && !waiter->is_served))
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
        if (!each->sums[IN_EPISODE].ns || !is_burst(&inquiry->io, each))
            continue;
        bursts->bytes += each->sums[IN_EPISODE].bytes;
        bursts->count += each->sums[IN_EPISODE].count;
        span__cover(&active, each->active);
        if (each->sums[IN_EPISODE].ns > heaviest->sums[IN_EPISODE].ns)
            *heaviest = *each;
    }
    heaviest->active = active;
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
static bool had_stuck_requests(const struct inquiry *inquiry)
{
    double delayed = 0, stuck = 0, completions = 0, quick = 0;

    for (size_t i = 0; i < inquiry->io.bins.count; i++) {
        const struct disk_bin *bin = &inquiry->disk->bins[i];

        delayed += inquiry->delayed[REASON_LOAD][i];
        stuck += inquiry->delayed[REASON_LOAD][i] * bin->stuck;
        completions += bin->stuck ? bin->completions : 0;
        quick += bin->stuck ? bin->quick_completions : 0;
    }
    return stuck > delayed / 2 && quick > completions / 2;
}

/* Decides what to call the delays during which the disk was working. */
static int explain_busy_disk(struct inquiry *inquiry)
{
    const struct traffic_sums *all = &inquiry->disk->sums[IN_EPISODE];
    struct incident *incident = &inquiry->incident;
    struct traffic_sums bursts = {0};
    int err = find_load(inquiry, &incident->load, &bursts);

    if ((bursts.bytes >= all->bytes / 2 || bursts.count >= all->count / 2) &&
        (bursts.bytes >= LEAST_BURST_BYTES || bursts.count >= LEAST_BURST_REQUESTS))
        return err;
    incident->slowdown = had_stuck_requests(inquiry) ? 0 : slowdown_of(&inquiry->io, inquiry->disk);
    inquiry->busy_reason =
        incident->slowdown || had_stuck_requests(inquiry) ? REASON_SLOW : REASON_NONE;
    sum_reasons(inquiry);
    return err;
}

static double excess_in(const struct inquiry *inquiry, const struct delay *delay,
                        const struct incident *incident)
{
    double ns = 0;

    if (!concerns_disk(inquiry, delay))
        return 0;
    bins_each(bin, inquiry->io.bins, delay->span) {
        if (reason_at(inquiry, delay, bin) == incident->reason &&
            span__overlap_ns(bins__span(inquiry->io.bins, bin), incident->span))
            ns += delay->excess_ns * bins__share(inquiry->io.bins, bin, delay->span);
    }
    return ns;
}

struct place_sum {
    double ns;
    const struct delay *worst;
};

static int choose_worst(struct inquiry *inquiry, struct incident *incident)
{
    struct idmap places = IDMAP(struct place_sum);
    struct victim *victim;
    double most_ns = 0;
    int err = 0;

    idmap_each(victim, &inquiry->victims)
        victim->counted = false;
    for (const struct delay *delay = inquiry->episode->first; !err && delay < inquiry->episode->end;
         delay++) {
        double ns = excess_in(inquiry, delay, incident);
        struct place_sum *place = ns > 0 ? idmap__put(&places, (uintptr_t)delay->stack) : NULL;

        if (!place) {
            err = ns > 0 ? -ENOMEM : 0;
            continue;
        }
        victim = idmap__find(&inquiry->victims, delay->thread);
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

static int report_stretch(struct inquiry *inquiry, enum reason reason, struct span span)
{
    struct account *account = &inquiry->ctx->account;
    struct incident incident = inquiry->incident;

    incident.reason = reason;
    incident.span = span;
    int err = choose_worst(inquiry, &incident);

    if (err || !incident.worst ||
        (reason == REASON_THROTTLED &&
         span__ns(incident.span) >=
             STEADY_SHARE * span__ns(account->threads.items[incident.worst->thread].life)))
        return err;
    long number = incident__report(&incident, inquiry->ctx);

    err = error_of(number);
    for (const struct delay *delay = inquiry->episode->first; !err && delay < inquiry->episode->end;
         delay++) {
        double ns = excess_in(inquiry, delay, &incident);

        account->threads.items[delay->thread].delays_ns[delay->kind] += ns;
        err = account__claim(account, number, delay->thread, ns, incident.span);
    }
    return err;
}

/* A stall has sharp edges, so one episode can hold several. */
static int report(struct inquiry *inquiry, enum reason reason)
{
    struct span limits =
        reason == REASON_LOAD ? inquiry->incident.load.active : inquiry->episode->span;
    struct span span = {0};
    int err = 0;

    for (int left = reason == REASON_SERVER || reason == REASON_THROTTLED || reason > REASON_SILENT
                        ? 1
                        : MOST_STRETCHES;
         !err && left && find_stretch(inquiry, reason, limits, &span) >= LEAST_INCIDENT_NS;
         left--) {
        err = report_stretch(inquiry, reason, span);
        bins_each(bin, inquiry->io.bins, span)
            inquiry->delayed[reason][bin] = 0;
    }
    return err;
}

static double total_of(const struct inquiry *inquiry, enum reason reason)
{
    double sum = 0;

    for (size_t bin = 0; bin < inquiry->io.bins.count; bin++)
        sum += inquiry->delayed[reason][bin];
    return sum;
}

static int look_at_disk(struct inquiry *inquiry, const struct disk_activity *disk)
{
    int err = 0;

    inquiry->disk = disk;
    inquiry->incident = (struct incident){.io = &inquiry->io, .disk = disk};
    inquiry->busy_reason = REASON_LOAD;
    mark_silence(inquiry);
    sum_reasons(inquiry);
    if (disk && total_of(inquiry, REASON_LOAD) > 0)
        err = explain_busy_disk(inquiry);
    /* Under a heavy load, a long flush or a large request is part of that load. */
    if (inquiry->busy_reason != REASON_NONE &&
        total_of(inquiry, REASON_SILENT) < total_of(inquiry, inquiry->busy_reason)) {
        memset(inquiry->silent, 0, inquiry->io.bins.count);
        sum_reasons(inquiry);
    }
    for (enum reason reason = 0; !err && reason < REASON_NONE; reason++)
        err = report(inquiry, reason);
    return err;
}

static int look_into(struct rule_context *ctx, const struct episode *episode)
{
    struct inquiry inquiry = {ctx, episode, .victims = IDMAP(struct victim), .files = IDMAP(u32)};
    int err = episode_io__read(&inquiry.io, ctx, episode) ?: list_victims(&inquiry);
    size_t bins = inquiry.io.bins.count;
    float *delayed = calloc(REASON_NONE * bins, sizeof(float));

    inquiry.silent = calloc(bins, sizeof(bool));
    if (!err && (!delayed || !inquiry.silent))
        err = fail_memory();
    if (!err) {
        for (enum reason reason = 0; reason < REASON_NONE; reason++)
            inquiry.delayed[reason] = delayed + reason * bins;
        describe_victims(&inquiry);
        err = look_at_disk(&inquiry, NULL);
    }
    vec_each(disk, &inquiry.io.disks)
        err = err ?: look_at_disk(&inquiry, *disk);
    free(delayed);
    free(inquiry.silent);
    idmap__free(&inquiry.victims);
    idmap__free(&inquiry.files);
    episode_io__free(&inquiry.io);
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
