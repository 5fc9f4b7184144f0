#include "correlate/advice/activities.h"

#include "result/records/cpu.h"

/* Entering and leaving the kernel, which a call's own duration leaves out. */
#define CALL_OVERHEAD_NS 250
#define SMALLEST_PAGE 4096
#define FAULT_AROUND_BYTES 65536

struct activity_scan {
    struct rule_context *ctx;
    struct idmap places; /* in ctx->activities, plus 1 */
    bool has_calls;
};

static void merge(struct activity *into, const struct activity *from)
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
        merge(&ctx->activities.items[*place - 1], &activity);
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
    return add(scan, host, task, activity);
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

static enum activity_kind kind_of_requests(const struct cost *cost)
{
    enum cause cause = cost->origin->cause;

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
    struct activity activity = {
        origin->file, origin->stack, .kind = kind, .on_device = true,
        .disk = cost->disk ? session__disk_number(scan->ctx->session, cost->disk->id) + 1 : 0};

    /* Data without an owner may well be what a subject syncs. */
    if (kind == ACTIVITY_KINDS || !origin->file ||
        !(rule_context__is_subject(scan->ctx, origin) || (kind == WRITEBACK && !origin->task)))
        return 0;
    /* Of direct I/O that has its calls, only the disk is news. */
    if (origin->cause != CAUSE_DIRECT || !scan->has_calls) {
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
        [CACHED_READS] = WAIT_READ,    [DIRECT_READS] = WAIT_READ,   [CACHED_WRITES] = WAIT_WRITE,
        [DIRECT_WRITES] = WAIT_WRITE,  [SYNCED_WRITES] = WAIT_WRITE, [SYNCS] = WAIT_SYNC,
        [METADATA_CALLS] = WAIT_OTHER, [FAULTS] = WAIT_FAULT,        [PAUSES] = WAIT_WRITE,
        [MISSES] = WAIT_READ,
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
    struct activity_scan scan = {ctx, IDMAP(size_t),
                                 calls__detail(ctx->session) != CALL_DETAIL_NONE};
    int err = spans__scan(ctx->session, &call_total_type, ctx->filter, take_calls, &scan)
        ?: spans__scan(ctx->session, &fault_site_type, ctx->filter, take_faults, &scan)
        ?: take_pauses(&scan);

    vec_each(cost, &ctx->costs)
        err = err ?: take_cost(&scan, cost, kind_of_requests(cost));
    idmap__free(&scan.places);
    if (ctx->activities.count)
        qsort_r(ctx->activities.items, ctx->activities.count, sizeof(struct activity),
                by_file_and_process, &ctx->account);
    return err ?: set_time_left(ctx, scan.has_calls);
}

/* From `first` on, while the file is the same; and the process too, if `of_process`. */
static void take_use(const struct rule_context *ctx, struct activity *first, bool of_process,
                     struct file_use *use)
{
    const struct activity *last = ctx->activities.items + ctx->activities.count;
    const struct thread_account *threads = ctx->account.threads.items,
                                *owner = &threads[first->thread];

    *use = (struct file_use){first, first};
    for (; use->end < last && use->end->file->path == first->file->path; use->end++) {
        const struct thread_account *thread = &threads[use->end->thread];

        if (of_process ? !threads__share_process(thread, owner) : thread->host != owner->host)
            break;
        merge(&use->sums[use->end->kind], use->end);
        use->on_device |= use->end->on_device;
        if (use->end->disk && !use->disk)
            use->disk = session__disk_at(ctx->session, use->end->disk - 1);
    }
}

int activities__each_use(struct rule_context *ctx, use_visitor visit, void *context)
{
    const struct activity *last = ctx->activities.items + ctx->activities.count;
    struct file_use by_all = {.end = ctx->activities.items}, use;
    int err = 0;

    while (!err && by_all.end < last) {
        take_use(ctx, by_all.end, false, &by_all);
        /* Calls know no device, but their requests do. */
        if (ctx->filter->devices.count && !by_all.disk)
            continue;
        for (use.end = by_all.first; !err && use.end < by_all.end;) {
            take_use(ctx, use.end, true, &use);
            use.disk = by_all.disk;
            err = visit(ctx, &use, &by_all, context);
        }
    }
    return err;
}

struct activity file_use__sum(const struct file_use *use, u32 kinds)
{
    struct activity sum = {0};

    for (enum activity_kind kind = 0; kind < ACTIVITY_KINDS; kind++) {
        if (kinds & KIND(kind) && use->sums[kind].count)
            merge(&sum, &use->sums[kind]);
    }
    return sum;
}

struct culprit activity__culprit(const struct rule_context *ctx, const struct activity *activity)
{
    const struct thread_account *thread = &ctx->account.threads.items[activity->thread];

    return (struct culprit){thread->host, thread->task, activity->stack, activity->file};
}

int activity__claim(struct rule_context *ctx, struct activity *activity, size_t finding, double ns)
{
    ns = MIN(ns, activity->left_ns);
    activity->left_ns -= (float)ns;
    return account__claim(&ctx->account, finding, activity->thread, ns, activity->span);
}

int file_use__claim(struct rule_context *ctx, const struct file_use *use, u32 kinds,
                    const struct rule *rule, double ns, double amount)
{
    double left_ns = 0, count = 0;
    int err = 0;

    for (const struct activity *activity = use->first; activity < use->end; activity++) {
        left_ns += kinds & KIND(activity->kind) ? activity->left_ns : 0;
        count += kinds & KIND(activity->kind) ? activity->count : 0;
    }
    if (!(ns > 0 && left_ns > 0 && count > 0))
        return 0;
    for (struct activity *activity = use->first; !err && activity < use->end; activity++) {
        if (!(kinds & KIND(activity->kind)) || !activity->count)
            continue;
        struct culprit culprit = activity__culprit(ctx, activity);
        double part_ns = MIN(ns / left_ns, 1) * activity->left_ns;

        culprit.disk = use->disk;
        culprit.stack = culprit.stack ?: use->sums[activity->kind].stack;
        long finding = rule_context__add_case(
            ctx, rule, culprit, part_ns,
            (struct habit_totals){activity->count, (double)activity->bytes, activity->left_ns,
                                  amount * activity->count / count});

        err = finding < 0 ? (int)finding : activity__claim(ctx, activity, finding, part_ns);
    }
    return err;
}
