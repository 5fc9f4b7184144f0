#include "correlate/advice/activities.h"

#include "result/records/cpu.h"

/* Entering and leaving the kernel, which a call's own duration leaves out. */
#define CALL_OVERHEAD_NS 250
/* Generous, for a call on metadata that the kernel answers by itself. */
#define CACHED_CALL_NS 5000
#define SMALLEST_PAGE 4096
#define FAULT_AROUND_BYTES 65536

struct activity_scan {
    struct rule_context *ctx;
    struct idmap places; /* in ctx->activities, plus 1 */
    struct idmap mounts; /* u16, an activity's `disk`; by a path that has remote requests */
    bool has_calls;
};

void activity__merge(struct activity *into, const struct activity *from)
{
    /* The quick calls of a line are recorded without a stack. */
    if (from->stack && (!into->stack || from->ns > into->ns))
        into->stack = from->stack;
    if (from->high)
        into->low = into->high ? MIN(into->low, from->low) : from->low;
    into->high = MAX(into->high, from->high);
    span__cover(&into->span, from->span);
    into->bytes += from->bytes;
    into->count += from->count;
    into->sequential += from->sequential;
    into->strided += from->strided;
    into->unaligned += from->unaligned;
    into->ns += from->ns;
    into->left_ns += from->left_ns;
    into->disk = into->disk ?: from->disk;
    into->on_device |= from->on_device;
}

static int add(struct activity_scan *scan, u32 host, const struct task_record *task,
               struct activity activity)
{
    struct rule_context *ctx = scan->ctx;
    long thread = account__thread(&ctx->account, host, task);
    bool by_line = activity.kind != CACHED_READS && activity.kind <= SYNCS;

    if (thread < 0)
        return (int)thread;
    u64 key = hash_add(hash_add(activity.kind * 2 + activity.async, (u64)thread << 8),
                       (uintptr_t)activity.file->path);
    size_t *place = idmap__put(&scan->places,
                               hash_add(key, by_line ? (uintptr_t)stack__site(activity.stack) : 0));

    if (!place)
        return -ENOMEM;
    activity.thread = thread;
    if (*place) {
        activity__merge(&ctx->activities.items[*place - 1], &activity);
        return 0;
    }
    *place = ctx->activities.count + 1;
    return vec_push(&ctx->activities, activity);
}

static enum activity_kind kind_of_call(const struct call_total_record *total)
{
    bool direct = total->flags & CALL_DIRECT;

    switch (total->call) {
    case CALL_READ:
        return total->flags & CALL_UNCACHED ? ACTIVITY_KINDS : direct ? DIRECT_READS : CACHED_READS;
    case CALL_WRITE:
        return total->flags & CALL_SYNCED ? SYNCED_WRITES : direct ? DIRECT_WRITES : CACHED_WRITES;
    case CALL_SYNC: /* sync_file_range makes nothing durable; it is how a program spreads its writes
                     */
        return total->syscall == SYSCALL_sync_file_range ||
                       total->syscall == SYSCALL_io_uring_sync_file_range
                   ? ACTIVITY_KINDS
                   : SYNCS;
    case CALL_OPEN:
    case CALL_CLOSE:
    case CALL_STAT:
    case CALL_RENAME:
    case CALL_UNLINK:
    case CALL_GETDENTS ... CALL_XATTR:
        return METADATA_CALLS;
    default: /* a lock, for one, is a wait for its holder */
        return ACTIVITY_KINDS;
    }
}

static u64 path_key(u32 host, const struct file_record *file)
{
    return hash_add(hash_add(0, host), (uintptr_t)file->path);
}

static u16 disk_of(const struct session *session, const struct disk_record *disk)
{
    return disk ? session__disk_number(session, disk->id) + 1 : 0;
}

static int list_remote_paths(struct activity_scan *scan)
{
    vec_each(cost, &scan->ctx->costs) {
        if (!disk__is_remote(cost->disk) || !cost->origin->file)
            continue;
        u16 *mount = idmap__put(&scan->mounts, path_key(cost->host, cost->origin->file));

        if (!mount)
            return -ENOMEM;
        *mount = disk_of(scan->ctx->session, cost->disk);
    }
    return 0;
}

/* An open names its file as resolved, and its requests as typed. */
static u16 mount_of(const struct activity_scan *scan, u32 host, const struct file_record *file,
                    bool made_requests)
{
    const u16 *mount = idmap__find(&scan->mounts, path_key(host, file));

    if (mount || !made_requests)
        return mount ? *mount : 0;
    return disk_of(scan->ctx->session, session__mount_of(scan->ctx->session, file));
}

static enum activity_kind kind_of_remote_metadata(const struct call_total_record *total)
{
    bool asks = total->call == CALL_STAT || total->call == CALL_ACCESS;

    if ((asks || total->call == CALL_OPEN) && total->sums.errors > total->sums.count / 2)
        return FAILED_LOOKUPS;
    return asks || total->call == CALL_READLINK ? ATTRIBUTE_CALLS : OTHER_REMOTE_CALLS;
}

/* Takes out of an activity on a mount's metadata the calls that went to the server. */
static struct activity part_for_server(struct activity *all, const struct call_total_record *total)
{
    struct activity part = *all;
    float cached =
        1 - (float)MIN(total->sums.device_calls, total->sums.count) / (float)total->sums.count;

    all->count *= cached;
    all->ns = MIN(all->ns * cached, all->count * CACHED_CALL_NS);
    part.kind = kind_of_remote_metadata(total);
    part.count -= all->count;
    part.ns -= all->ns;
    return part;
}

static int take_calls(void *context, const void *record, u32 host)
{
    const struct call_total_record *total = record;
    const struct call_sums *sums = &total->sums;
    struct activity_scan *scan = context;
    const struct rule_context *ctx = scan->ctx;
    const struct task_record *task = session__task(ctx->session, total->task);
    struct activity activity = {
        .file = session__file(ctx->session, total->file),
        .stack = session__stack(ctx->session, total->stack),
        .span = span__of(total->time_ns, total->span_ns),
        .kind = kind_of_call(total),
        .async = total->flags & CALL_ASYNC,
        .on_device = total->flags & CALL_ON_DEVICE,
    };
    float share = (float)span__share(activity.span, ctx->filter);

    if (activity.kind == ACTIVITY_KINDS || !activity.file || !(share > 0) ||
        !filter__task(ctx->filter, task))
        return 0;
    activity.disk = ctx->has_mounts ? mount_of(scan, host, activity.file, sums->device_calls) : 0;
    activity.span = span__clip(activity.span, ctx->filter);
    activity.bytes = share_of(sums->bytes, share);
    activity.low = MIN(sums->low, (u64)SPAN_LIMIT);
    activity.high = MIN(sums->high, (u64)SPAN_LIMIT);
    activity.count = share * (float)sums->count;
    activity.sequential = share * (float)sums->sequential;
    activity.strided = share * (float)sums->strided;
    if (sums->high)
        activity.unaligned = share * (float)(sums->count - MIN(sums->aligned, sums->count));
    activity.ns = (float)share_of(sums->duration_ns, share) + activity.count * CALL_OVERHEAD_NS;
    if (!activity.disk || activity.kind != METADATA_CALLS || !sums->device_calls || !sums->count)
        return add(scan, host, task, activity);
    int err = add(scan, host, task, part_for_server(&activity, total));

    return err || !activity.count ? err : add(scan, host, task, activity);
}

static int take_faults(void *context, const void *record, u32 host)
{
    const struct fault_site_record *site = record;
    struct activity_scan *scan = context;
    const struct rule_context *ctx = scan->ctx;
    const struct task_record *task = session__task(ctx->session, site->task);
    struct activity activity = {
        session__file(ctx->session, site->file), .kind = TOUCHES, .count = (float)site->major,
        .bytes = site->major * SMALLEST_PAGE + site->minor * FAULT_AROUND_BYTES};

    if (!activity.file || !filter__task(ctx->filter, task) ||
        span__share(span__of(site->time_ns, site->duration_ns), ctx->filter) <= 0)
        return 0;
    return add(scan, host, task, activity);
}

static enum activity_kind kind_of_requests(const struct cost *cost, bool has_calls)
{
    enum cause cause = cost->origin->cause;

    if (cost->op == OP_METADATA)
        return has_calls ? ROUND_TRIPS : OTHER_REMOTE_CALLS;
    if (cause == CAUSE_DIRECT && has_calls && disk__is_remote(cost->disk))
        return cost->op == OP_READ ? UNCACHED_READS : UNCACHED_WRITES;
    if (cause == CAUSE_DIRECT)
        return cost->op == OP_READ ? DIRECT_READS : DIRECT_WRITES;
    if (cost->op != OP_READ)
        return cause == CAUSE_WRITEBACK ? WRITEBACK : ACTIVITY_KINDS;
    return cause == CAUSE_FAULT        ? FAULTS
           : cause == CAUSE_CACHE_MISS ? MISSES
           : cause == CAUSE_READAHEAD  ? READAHEAD
                                       : ACTIVITY_KINDS;
}

static int take_cost(struct activity_scan *scan, const struct cost *cost, enum activity_kind kind)
{
    const struct origin *origin = cost->origin;
    struct activity activity = {origin->file, origin->stack, .kind = kind, .on_device = true,
                                .disk = disk_of(scan->ctx->session, cost->disk)};

    /* Data without an owner may well be what a subject syncs. */
    if (kind == ACTIVITY_KINDS || !origin->file ||
        !(rule_context__is_subject(scan->ctx, origin) || (kind == WRITEBACK && !origin->task)))
        return 0;
    /* Of direct I/O that has its calls, only the disk is news. */
    if ((kind != DIRECT_READS && kind != DIRECT_WRITES) || !scan->has_calls) {
        activity.bytes = cost->sums.bytes;
        activity.count = (float)cost->sums.requests;
        activity.ns = (float)cost->sums.latency_ns;
    }
    return add(scan, cost->host, origin->task, activity);
}

static int take_pauses(struct activity_scan *scan)
{
    struct filter any_disk = *scan->ctx->filter;
    cost_list pauses = {0};

    any_disk.devices.count = 0;
    int err = totals__stalls(scan->ctx->session, &any_disk, BY_TID | BY_TARGET | BY_LINE | BY_FILE,
                             &pauses);

    vec_each(pause, &pauses)
        err = err ?: take_cost(scan, pause, PAUSES);
    vec_free(&pauses);
    return err;
}

/* The waits that an activity's time is made of; WAIT_KINDS if it has no time of its thread. */
static enum wait_kind wait_kind_of(const struct activity *activity, bool has_calls)
{
    static const enum wait_kind kinds[ACTIVITY_KINDS] = {
        [CACHED_READS] = WAIT_READ,
        [DIRECT_READS] = WAIT_READ,
        [CACHED_WRITES] = WAIT_WRITE,
        [DIRECT_WRITES] = WAIT_WRITE,
        [SYNCED_WRITES] = WAIT_WRITE,
        [SYNCS] = WAIT_SYNC,
        [METADATA_CALLS] = WAIT_OTHER,
        [FAULTS] = WAIT_FAULT,
        [PAUSES] = WAIT_WRITE,
        [MISSES] = WAIT_READ,
        [FAILED_LOOKUPS] = WAIT_OTHER,
        [ATTRIBUTE_CALLS] = WAIT_OTHER,
        [OTHER_REMOTE_CALLS] = WAIT_OTHER,
    };

    if (activity->kind > (has_calls ? PAUSES : MISSES))
        return WAIT_KINDS;
    return activity->async ? WAIT_AIO : kinds[activity->kind];
}

/* Requests and asynchronous operations overlap, so their time is that which the thread waited. */
static double time_left(const struct thread_account *thread, enum wait_kind kind, double ns,
                        bool has_calls)
{
    double waited_ns = thread->waits_ns[kind], delayed_ns = thread->delays_ns[kind];

    if (kind == WAIT_AIO || (!has_calls && kind == WAIT_READ)) {
        waited_ns = thread->waits_ns[WAIT_AIO] + thread->waits_ns[WAIT_IO_URING] +
                    (kind == WAIT_READ ? waited_ns : 0);
        delayed_ns = thread->delays_ns[WAIT_AIO] + thread->delays_ns[WAIT_IO_URING] +
                     (kind == WAIT_READ ? delayed_ns : 0);
    }
    if (!thread->timed)
        ns = MIN(ns, span__ns(thread->life));
    else if (!has_calls || kind == WAIT_AIO || kind == WAIT_FAULT)
        ns = MIN(ns, waited_ns);
    return MAX(ns - delayed_ns, 0);
}

struct thread_sums {
    double ns[WAIT_KINDS + 1];
    double metadata_read_ns;
};

/* Not all calls on metadata are recorded, as execve is not; but their waits and requests are. */
static double with_unrecorded_calls(const struct thread_account *thread,
                                    const struct thread_sums *sums)
{
    return MAX(sums->ns[WAIT_OTHER], MIN(thread->waits_ns[WAIT_OTHER], sums->metadata_read_ns));
}

static int set_time_left(struct rule_context *ctx, bool has_calls)
{
    struct thread_sums *sums = calloc(ctx->account.threads.count + 1, sizeof(*sums));

    if (!sums)
        return fail_memory();
    vec_each(cost, &ctx->costs) {
        bool counts = cost->origin->cause == CAUSE_METADATA && cost->op == OP_READ;
        long thread =
            counts ? account__find_thread(&ctx->account, cost->host, cost->origin->task) : -1;

        if (thread >= 0)
            sums[thread].metadata_read_ns += (double)cost->sums.latency_ns;
    }
    vec_each(activity, &ctx->activities)
        sums[activity->thread].ns[wait_kind_of(activity, has_calls)] += activity->ns;
    vec_each(activity, &ctx->activities) {
        const struct thread_account *thread = &ctx->account.threads.items[activity->thread];
        enum wait_kind kind = wait_kind_of(activity, has_calls);
        double ns = sums[activity->thread].ns[kind];
        double whole_ns =
            kind == WAIT_OTHER ? with_unrecorded_calls(thread, &sums[activity->thread]) : ns;

        if (!span__ns(activity->span) || whole_ns > ns)
            activity->span = thread->life;
        if (kind != WAIT_KINDS && ns)
            activity->left_ns =
                (float)(activity->ns * time_left(thread, kind, whole_ns, has_calls) / ns);
    }
    free(sums);
    return 0;
}

static int by_file_and_process(const void *left, const void *right, void *account)
{
    const struct activity *a = left, *b = right;
    const struct thread_account *threads = ((const struct account *)account)->threads.items;
    const struct thread_account *x = &threads[a->thread], *y = &threads[b->thread];

    return COMPARE(x->host, y->host) ?: (a->file->path == b->file->path ? 0 : strcmp(a->file->path, b->file->path))
           ?: COMPARE(x->task->pid, y->task->pid) ?: strcmp(x->task->process, y->task->process)
           ?: COMPARE(a->thread, b->thread) ?: COMPARE(a->kind, b->kind) ?: COMPARE(b->ns, a->ns);
}

int activities__gather(struct rule_context *ctx)
{
    struct activity_scan scan = {ctx, IDMAP(size_t), IDMAP(u16),
                                 calls__detail(ctx->session) != CALL_DETAIL_NONE};
    int err = list_remote_paths(&scan)
        ?: spans__scan(ctx->session, &call_total_type, ctx->filter, take_calls, &scan)
        ?: spans__scan(ctx->session, &fault_site_type, ctx->filter, take_faults, &scan)
        ?: take_pauses(&scan);

    vec_each(cost, &ctx->costs)
        err = err ?: take_cost(&scan, cost, kind_of_requests(cost, scan.has_calls));
    idmap__free(&scan.mounts);
    idmap__free(&scan.places);
    if (ctx->activities.count)
        qsort_r(ctx->activities.items, ctx->activities.count, sizeof(struct activity),
                by_file_and_process, &ctx->account);
    return err ?: set_time_left(ctx, scan.has_calls);
}
