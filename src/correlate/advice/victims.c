/* Who was delayed in an episode, on which disk, and who only waited for its own work. */
#include "correlate/advice/incidents.h"

#define LEAST_OWN_BYTES MIB
#define OWN_BYTES_PER_WAIT (64 * KIB)

static struct victim *victim_of(const struct episode_analysis *analysis,
                                const struct task_record *task)
{
    long thread =
        task ? account__find_thread(&analysis->ctx->account, analysis->episode->first->host, task)
             : -1;

    return thread < 0 ? NULL : idmap__find(&analysis->victims, thread);
}

struct victim *victims__waiter(const struct episode_analysis *analysis,
                               const struct origin_load *load)
{
    const struct origin *origin = load->origin;
    struct victim *submitter = victim_of(analysis, load->submitter);

    if (submitter || origin->cause != CAUSE_WRITEBACK)
        return submitter ?: victim_of(analysis, origin->task);
    const u32 *thread =
        origin->file ? idmap__find(&analysis->files, (uintptr_t)origin->file->path) : NULL;

    if (thread)
        return idmap__find(&analysis->victims, *thread);
    return calls__detail(analysis->ctx->session) == CALL_DETAIL_NONE
               ? victim_of(analysis, origin->task)
               : NULL;
}

static int list_victims(struct episode_analysis *analysis)
{
    for (const struct delay *delay = analysis->episode->first; delay < analysis->episode->end;
         delay++) {
        const struct slow_call *call = episode_io__call(&analysis->io, delay);
        struct victim *victim = idmap__put(&analysis->victims, delay->thread);
        u32 *waiter =
            call->file ? idmap__put(&analysis->files, (uintptr_t)call->file->path) : &(u32){0};

        if (!victim || !waiter)
            return -ENOMEM;
        *waiter = delay->thread;
        victim->short_delays += delay->longest_ns < LEAST_LOCKED_NS;
        victim->is_served |= call->syncs_all;
        victim->device = call->file ? call->file->device : victim->device;
    }
    return 0;
}

/* A thread that moves much more data than usual is being served, not delayed. */
static bool does_own_work(const struct episode_io *io, const struct victim *victim)
{
    double bytes = victim->own[IN_EPISODE].bytes;

    int periods = 0, as_busy = 0;

    for (enum period period = BEFORE_EPISODE; period < PERIODS; period += 2) {
        if (io->periods_ns[period] < LEAST_PERIOD_NS)
            continue;
        periods++;
        as_busy += byte_rate(io, victim->own, IN_EPISODE) <=
                   SAME_PACE * byte_rate(io, victim->own, period);
    }
    /* A stream may begin or end nearby; a checkpoint may come in several parts. */
    if (as_busy && (as_busy == periods || !victim->writes_back))
        return false;
    return victim->disk && bytes >= victim->disk->sums[IN_EPISODE].bytes / 4 &&
           bytes >= LEAST_OWN_BYTES && bytes >= OWN_BYTES_PER_WAIT * victim->short_delays;
}

static void describe_victims(struct episode_analysis *analysis)
{
    size_t local_disks = 0;
    struct victim *victim;

    vec_each(disk, &analysis->io.disks)
        local_disks += !disk__is_remote((*disk)->disk);
    bool is_only_disk =
        local_disks == 1 &&
        !session__fact(analysis->ctx->session, analysis->episode->first->host, "device_filter");

    vec_each(load, &analysis->io.loads) {
        double ns = origin_load__ns(load);

        victim = victims__waiter(analysis, load);
        if (disk__is_remote(load->disk->disk)) {
            if (victim)
                victim->remote_bytes += load->sums[IN_EPISODE].bytes;
            continue;
        }
        for (enum period period = 0; victim && period < PERIODS; period++)
            victim->own[period].bytes += load->sums[period].bytes;
        if (victim && load->origin->cause == CAUSE_WRITEBACK)
            victim->writes_back = true;
        victim = victim ?: victim_of(analysis, load->origin->task);
        if (victim && ns > victim->disk_ns) {
            victim->disk = load->disk;
            victim->disk_ns = ns;
        }
    }
    idmap_each(victim, &analysis->victims) {
        /* A thread that waits for a journal may have no requests of its own. */
        vec_each(disk, &analysis->io.disks) {
            if (!victim->disk && !disk__is_remote((*disk)->disk) &&
                ((*disk)->disk->device == victim->device || is_only_disk))
                victim->disk = *disk;
        }
        victim->is_served |= does_own_work(&analysis->io, victim);
    }
}

int victims__find(struct episode_analysis *analysis)
{
    int err = list_victims(analysis);

    if (!err)
        describe_victims(analysis);
    return err;
}
