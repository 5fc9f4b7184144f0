/* Names an incident's cause, and tells it. */
#include "correlate/advice/incidents.h"

static const struct rule device_stall = {
    "device-stall",
    "Look beneath the file system: the kernel's log for resets and errors, the drive's health, and "
    "the array's or hypervisor's load.",
};
static const struct rule file_system_stall = {
    "file-system-stall",
    "Find what held the file system: a freeze for a snapshot, a long truncate or unlink, or a "
    "journal that is too small.",
};
static const struct rule file_lock = {
    "file-system-stall",
    "Storage was not the cause. Hold the file's lock more briefly, or lock less of the file.",
};
static const struct rule neighbour_on_mount = {
    "noisy-neighbour",
    "Run the two at different times, slow the other down, or move one of them to another server.",
};
static const struct rule slow_server = {
    "slow-server",
    "Look at the server of this file system, and at the network to it.",
};
static const struct rule own_burst = {
    "own-burst",
    "Spread the burst out or slow it down, or keep the files that must answer quickly on a device "
    "of their own.",
};
const struct rule noisy_neighbour_rule = {
    "noisy-neighbour",
    "Move one of the two to another device, or limit the other with io.max, io.weight or ionice.",
};
const struct rule throttled_rule = {
    "throttled",
    "Raise the cgroup's limit on this device: io.max, or blkio.throttle.* in cgroup v1.",
};

static void add_process(struct buffer *text, const struct task_record *task)
{
    buffer__add_text(text, *task->process ? task__role(task) : "an unknown process");
    if (task->pid)
        buffer__printf(text, " (pid %u)", task->pid);
    buffer__add_text(text, task__in_container(task).text);
}

struct holder_search {
    struct rule_context *ctx;
    struct culprit *culprit;
};

static int take_holder(void *context, const void *record, u32 host)
{
    const struct holder_record *holder = record;
    struct holder_search *search = context;
    struct pool *tasks = &search->ctx->advice->tasks;
    const struct file_record *file = session__file(search->ctx->session, holder->file);

    if (host != search->culprit->host || !file || file->path != search->culprit->file->path)
        return 0;
    struct task_record task = {.pid = holder->pid,
                               .process = pool__text(tasks, holder->process),
                               .thread = "",
                               .cgroup = ""};

    vec_each(thread, &search->ctx->account.threads) {
        if (thread->host != host || thread->task->pid != holder->pid)
            continue;
        task.flags = thread->task->flags & TASK_TARGET;
        task.container = thread->task->container;
        task.pod = thread->task->pod;
        task.namespace = thread->task->namespace;
    }
    long number = task.process ? pool__add(tasks, &task, sizeof(task)) : -ENOMEM;

    search->culprit->task = number < 0 ? NULL : pool__get(tasks, number, NULL);
    return number < 0 ? fail_memory() : 1;
}

static int tell_load(struct buffer *text, struct finding *finding, const struct load *load,
                     struct rule_context *ctx)
{
    const struct origin *origin = load->largest->origin;
    const struct task_record *submitter = load->largest->submitter;
    struct culprit *culprit = &finding->culprit;
    double bytes = load->sums[IN_EPISODE].bytes;
    int err = 0;

    *culprit =
        (struct culprit){culprit->host, origin->task, origin->stack, origin->file, culprit->disk};
    finding->inferred = origin->basis != BASIS_EXACT;
    if (!origin->task && origin->file)
        err = MIN(session__scan(ctx->session, &holder_type, take_holder,
                                &(struct holder_search){ctx, culprit}),
                  0);
    bool by_holder = culprit->task && !origin->task;

    culprit->task = culprit->task ?: submitter;
    bool own = culprit->task && (culprit->task->flags & TASK_TARGET || !ctx->has_targets) &&
               filter__task(ctx->filter, culprit->task);

    /* Where everything is a target, another program or container is still a neighbour. */
    if (!session__fact(ctx->session, culprit->host, "command") && culprit->task)
        own = own && !strcmp(culprit->task->process, finding->victim.task->process) &&
              task__container_key(culprit->task) == task__container_key(finding->victim.task);
    finding->rule = own                              ? &own_burst
                    : disk__is_remote(culprit->disk) ? &neighbour_on_mount
                                                     : &noisy_neighbour_rule;
    buffer__add_text(text, " behind ");
    if (origin->task)
        buffer__printf(text, "%s's ", origin->task->process);
    buffer__add_text(text, origin->cause == CAUSE_METADATA && !bytes ? "look-ups"
                           : load->read_bytes > bytes / 2            ? "reads"
                           : origin->cause == CAUSE_WRITEBACK        ? "writeback"
                                                                     : "writes");
    if (origin->file)
        buffer__printf(text, " of %s", file__name(origin->file));
    if (bytes)
        buffer__printf(text, ". That was %s", SIZE(bytes));
    else
        buffer__printf(text, ". That was %s requests", COUNT(load->sums[IN_EPISODE].count));
    buffer__printf(text, " on %s", load->largest->disk->disk->name);
    if (culprit->task) {
        buffer__add_text(text, by_holder ? "; its dirtier was not seen, but it was open in "
                               : origin->basis == BASIS_EXACT ? ", from "
                               : origin->cause == CAUSE_WRITEBACK
                                   ? "; its dirtier was not seen, and it was submitted by "
                                   : ", probably from ");
        add_process(text, culprit->task);
        evidence__add_place(text, culprit->stack);
    }
    return err;
}

static void tell_waker(struct buffer *text, const struct delay *delay, const char *what)
{
    if (delay->flags & WAIT_UNFINISHED) {
        buffer__add_text(text, ", until the recording ended");
    } else if (delay->waker) {
        buffer__add_text(text, ", until ");
        add_process(text, delay->waker);
        buffer__printf(text, " %s", what);
    }
}

static void tell_server(struct buffer *text, const struct incident *incident)
{
    buffer__add_text(text, " for ");
    if (!incident->disk) {
        buffer__add_text(text, "a file system that has no local device");
        return;
    }
    evidence__add_server(text, incident->disk->disk);
    if (incident->silent_ns)
        buffer__printf(text, ", which answered nothing for %s", DURATION(incident->silent_ns));
}

static int tell_reason(struct buffer *text, struct finding *finding,
                       const struct incident *incident, struct rule_context *ctx)
{
    const struct origin *held = incident->io->most_held;
    const char *disk = incident->disk ? incident->disk->disk->name : "its device";

    finding->rule = incident->reason >= REASON_SILENT ? &device_stall : &file_system_stall;
    switch (incident->reason) {
    case REASON_FROZEN:
        buffer__add_text(text, " for a frozen file system");
        tell_waker(text, incident->worst, "thawed it");
        break;
    case REASON_LOCKED:
        if (episode_io__call(incident->io, incident->worst)->queues_for_lock) {
            finding->rule = &file_lock;
            buffer__add_text(text, " for a file's lock");
        } else {
            buffer__add_text(text, " in the file system");
            if (incident->disk)
                buffer__printf(text, " while %s was idle", disk);
        }
        tell_waker(text, incident->worst, "let go");
        break;
    case REASON_SERVER:
        if (incident->behind_load)
            return tell_load(text, finding, &incident->load, ctx);
        finding->rule = &slow_server;
        tell_server(text, incident);
        break;
    case REASON_THROTTLED:
        finding->rule = &throttled_rule;
        finding->culprit.disk = incident->io->held_disk;
        buffer__printf(text, " for the limit of cgroup %s on %s",
                       held->task && *held->task->cgroup ? held->task->cgroup : "unknown",
                       incident->io->held_disk->name);
        break;
    case REASON_SILENT:
        buffer__printf(text, " for %s, which completed nothing for %s", disk,
                       DURATION(span__ns(incident->span)));
        break;
    case REASON_SLOW:
        if (incident->slowdown)
            buffer__printf(text,
                           " for %s, which took %.1f times as long as usual with no more to do",
                           disk, incident->slowdown);
        else
            buffer__printf(
                text, " for %s, which held on to small requests with no load to explain it", disk);
        break;
    default:
        return tell_load(text, finding, &incident->load, ctx);
    }
    return 0;
}

/* Where the call has no file or never returned, the thread's own requests may name one. */
static const struct file_record *file_of(const struct incident *incident,
                                         const struct task_record *task)
{
    const struct file_record *file = episode_io__call(incident->io, incident->worst)->file;
    const struct origin_load *largest = NULL;

    vec_each(load, &incident->io->loads) {
        const struct origin *origin = load->origin;
        bool awaited =
            wait_kind__is_async(incident->worst->kind)
                ? origin->task && origin->task->pid == task->pid && origin->cause != CAUSE_WRITEBACK
                : origin->stack && origin->stack == incident->worst->stack;

        if (awaited && origin->file &&
            (!largest || load->sums[IN_EPISODE].ns > largest->sums[IN_EPISODE].ns))
            largest = load;
    }
    return file ?: largest ? largest->origin->file : NULL;
}

long incident__report(const struct incident *incident, struct rule_context *ctx)
{
    static const char *const nouns[WAIT_KINDS] = {
        [WAIT_OTHER] = "file calls",  [WAIT_READ] = "reads",        [WAIT_WRITE] = "writes",
        [WAIT_SYNC] = "syncs",        [WAIT_FAULT] = "page faults", [WAIT_AIO] = "requests",
        [WAIT_IO_URING] = "requests",
    };
    const struct delay *worst = incident->worst;
    const struct task_record *task = ctx->account.threads.items[worst->thread].task;
    struct culprit victim = {worst->host, task, worst->stack, file_of(incident, task),
                             incident->disk ? incident->disk->disk : NULL};
    struct finding finding = {
        .culprit = victim, .kind = KIND_INCIDENT, .span = incident->span, .victim = victim};
    struct buffer text = {0};

    buffer__printf(&text, "%.1f to %.1f s: %s's %s waited",
                   (double)incident->span.begin_ns / NS_PER_S,
                   (double)incident->span.end_ns / NS_PER_S,
                   *task->process ? task->process : "the workload", nouns[worst->kind]);
    int err = tell_reason(&text, &finding, incident, ctx);

    buffer__printf(&text, ". The longest wait took %s", DURATION(worst->longest_ns));
    if (worst->normal_ns && worst->normal_ns < MOST_NORMAL_NS)
        buffer__printf(&text, " instead of %s", DURATION(worst->normal_ns));
    buffer__add_text(&text, ", in ");
    add_process(&text, task);
    evidence__add_place(&text, worst->stack);
    if (victim.file)
        buffer__printf(&text, " on %s", file__name(victim.file));
    if (incident->threads > 1)
        buffer__printf(&text, "; %s threads were held up", COUNT(incident->threads));
    long number = err ?: text.err ?: rule_context__add(ctx, finding, "%s.", buffer__text(&text));

    buffer__free(&text);
    return number;
}
