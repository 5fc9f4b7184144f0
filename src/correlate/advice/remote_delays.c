/* Which delays were waits for the server of a remote mount. */
#include "correlate/advice/incidents.h"

/* The requests of a thread at one stack, or of a process, on the mount where they took longest. */
struct mount_use {
    const struct disk_activity *mount;
    double ns;
};

static u64 place_key(u32 host, const struct task_record *task, const struct stack *stack)
{
    return hash_add(hash_add(task__process_key(host, task), task->tid), (uintptr_t)stack);
}

static int add_use(struct idmap *uses, u64 key, const struct disk_activity *mount, double ns)
{
    struct mount_use *use = idmap__put(uses, key);

    if (!use)
        return -ENOMEM;
    if (use->mount == mount)
        use->ns += ns;
    else if (ns > use->ns)
        *use = (struct mount_use){mount, ns};
    return 0;
}

static bool is_mount(const struct disk_activity *disk)
{
    return disk__is_remote(disk->disk) && !disk->is_layer;
}

static const struct disk_activity *mount_of(const struct episode_analysis *analysis,
                                            const struct delay *delay, const struct idmap *uses)
{
    const struct task_record *task = analysis->ctx->account.threads.items[delay->thread].task;
    const struct slow_call *call = episode_io__call(&analysis->io, delay);
    u32 device = call->file ? call->file->device : 0;

    vec_each(disk, &analysis->io.disks) {
        if (device && (*disk)->disk->device == device && is_mount(*disk))
            return *disk;
    }
    /* An overlay's file has a device of its own, but only a long wait is sure to show beneath it.
     */
    if (device && delay->longest_ns < LEAST_LOCKED_NS)
        return NULL;
    const struct mount_use *use = idmap__find(uses, place_key(delay->host, task, delay->stack));

    if (use && delay->stack && use->ns >= delay->longest_ns / 2)
        return use->mount;
    /* It reaps the requests of others, or waits for a name or a page that they asked for. */
    const struct victim *victim = idmap__find(&analysis->victims, delay->thread);
    size_t middle = bins__at(analysis->io.bins, (delay->span.begin_ns + delay->span.end_ns) / 2);

    use = idmap__find(uses, task__process_key(delay->host, task));
    if (device || !use || !use->mount || use->ns <= victim->disk_ns)
        return NULL;
    return use->mount->bins[middle].longest_ns >= delay->longest_ns / 2 ? use->mount : NULL;
}

/* The mount moved data at a fair pace, much as at other times, and much of it for this thread. */
static bool is_served(const struct episode_io *io, const struct disk_activity *mount,
                      const struct victim *victim)
{
    double rate = byte_rate(io, mount->sums, IN_EPISODE);

    for (enum period period = BEFORE_EPISODE; period < PERIODS; period += 2) {
        if (io->periods_ns[period] >= LEAST_PERIOD_NS &&
            byte_rate(io, mount->sums, period) >= SLOW_FACTOR * rate)
            return false;
    }
    return rate * SLOW_SERVER_NS_PER_BYTE >= 1 &&
           victim->remote_bytes >= mount->sums[IN_EPISODE].bytes / 4;
}

int remote_delays__find(struct episode_analysis *analysis)
{
    const struct episode *episode = analysis->episode;
    struct idmap uses = IDMAP(struct mount_use);
    u32 host = episode->first->host;
    int err = 0;

    analysis->mounts = calloc(episode->end - episode->first, sizeof(struct disk_activity *));
    if (!analysis->mounts)
        return fail_memory();
    vec_each(load, &analysis->io.loads) {
        const struct origin *origin = load->origin;

        if (err || !is_mount(load->disk) || !origin->task)
            continue;
        err = add_use(&uses, place_key(host, origin->task, origin->stack), load->disk,
                      load->sums[IN_EPISODE].ns)
                  ?: add_use(&uses, task__process_key(host, origin->task), load->disk,
                             origin_load__ns(load));
    }
    for (const struct delay *delay = episode->first; !err && delay < episode->end; delay++) {
        const struct disk_activity *mount = mount_of(analysis, delay, &uses);
        struct victim *victim = idmap__find(&analysis->victims, delay->thread);

        analysis->mounts[delay - episode->first] = mount;
        victim->is_served |= mount && is_served(&analysis->io, mount, victim);
    }
    idmap__free(&uses);
    return err;
}

enum reason remote_delays__reason(const struct episode_analysis *analysis,
                                  const struct delay *delay, size_t bin)
{
    const struct disk_activity *mount = delay__mount(analysis, delay);
    const struct victim *victim = idmap__find(&analysis->victims, delay->thread);
    const struct slow_call *call = episode_io__call(&analysis->io, delay);
    bool silent = mount && mount->bins[bin].silent;

    /* Another machine may hold it, so there need be no waker. */
    if (call->queues_for_lock && !silent)
        return delay->longest_ns >= LEAST_LOCKED_NS ? REASON_LOCKED : REASON_NONE;
    if (delay->normal_ns && delay->normal_ns < MOST_NORMAL_NS)
        return silent || !mount || !victim->is_served ? REASON_SERVER : REASON_NONE;
    /* Waits are always long there, and no requests show that this one differs. */
    if (!mount && delay->normal_ns)
        return REASON_NONE;
    return (silent || call->small) && delay->longest_ns >= SURE_SILENCE_NS ? REASON_SERVER
                                                                           : REASON_NONE;
}

int remote_delays__explain(const struct episode_analysis *analysis, struct incident *incident)
{
    const struct disk_activity *mount = delay__mount(analysis, incident->worst);
    bool is_burst = false;

    incident->disk = mount;
    if (!mount || incident->reason != REASON_SERVER)
        return 0;
    bins_each(bin, analysis->io.bins, incident->span)
        incident->silent_ns += mount->bins[bin].silent * (double)bins__step_ns(analysis->io.bins);
    incident->silent_ns = MIN(incident->silent_ns, span__ns(incident->span));
    if (incident->silent_ns || !mount__shows_traffic(mount->disk))
        return 0;
    int err = busy_disk__find_burst(analysis, mount, &incident->load, &is_burst);

    incident->behind_load = is_burst;
    return err;
}
