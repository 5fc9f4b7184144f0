/* Rules on why a disk's requests waited. The index tells which disks deserve a closer look. */
#include <math.h>

#include "correlate/advice/incidents.h"
#include "cpustate/report/cpu_states.h"

#define SATURATED_BUSY_SHARE 0.75
#define SATURATED_DEPTH 2
#define LEAST_COMPARED 32
/* Of the gaps between completions, at a disk that serves one request at a time. */
#define EVEN_GAP_SHARE 0.7

static const struct rule saturated_device = {
    "saturated-device",
    "Use a faster device, spread the files over several, or move less data. Deeper queues will "
    "not help.",
    .least_ns = NS_PER_S,
};
static const struct rule remote_numa = {
    "remote-numa",
    "Run the threads and keep their buffers on the device's node: numactl --cpunodebind "
    "--membind.",
    .least_count = 100,
};

struct disk_check {
    struct rule_context *ctx;
    const struct disk_totals *totals;
    const struct disk_record *disk;
    const struct cost *subject; /* the costliest on the disk; NULL if there is nothing to find */
    double subject_ns, others_ns, throttle_ns;
    struct disk_sample sample;
};

static double latency_of(const struct sampled_request *request)
{
    return (double)(request->end_ns - request->begin_ns);
}

/* The kernel's own work, and what is unknown, may well be done for the subject. */
static bool is_neighbour(const struct rule_context *ctx, const struct origin *origin)
{
    return origin->task && !(origin->task->flags & (TASK_KERNEL | TASK_OWN)) &&
           origin->cause != CAUSE_JOURNAL && !rule_context__is_subject(ctx, origin);
}

/* The length of a union of spans, which must come in order of their beginnings. */
struct span_union {
    double ns;
    s64 end_ns;
};

#define NO_SPANS ((struct span_union){0, INT64_MIN})

static void span_union__add(struct span_union *spans, s64 begin_ns, s64 end_ns)
{
    if (end_ns > spans->end_ns) {
        spans->ns += (double)(end_ns - MAX(begin_ns, spans->end_ns));
        spans->end_ns = end_ns;
    }
}

/* The share of the subject's I/O time that it spent on this disk. */
static double share_on_disk(const struct disk_check *check)
{
    double all_ns = 0;

    vec_each(cost, &check->ctx->costs)
        all_ns +=
            rule_context__is_subject(check->ctx, cost->origin) ? (double)cost->sums.latency_ns : 0;
    return all_ns ? check->subject_ns / all_ns : 1;
}

/*
 * Claims a share of the waits of the processes that use the disk. Where threads hardly wait though
 * their requests do, as in an event loop, it claims `unseen_ns` of the costliest one's sleep.
 */
static int claim_waits(const struct disk_check *check, long finding, double share, double unseen_ns)
{
    struct rule_context *ctx = check->ctx;
    struct idmap users = IDMAP(bool);
    double waited_ns = 0;
    int err = error_of(finding);

    share *= share_on_disk(check);
    vec_each(cost, &ctx->costs) {
        if (!err && cost->disk == check->disk && cost->origin->task &&
            !idmap__put(&users, cost->origin->task->pid))
            err = -ENOMEM;
    }
    for (size_t i = 0; !err && i < ctx->account.threads.count; i++) {
        struct thread_account *thread = &ctx->account.threads.items[i];
        double ns = share * MAX(thread->wait_ns - thread->claimed_ns, 0);

        if (thread->host != check->totals->host || !idmap__find(&users, thread->task->pid))
            continue;
        waited_ns += thread->wait_ns;
        for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
            thread->delays_ns[kind] +=
                share * MAX(thread->waits_ns[kind] - thread->delays_ns[kind], 0);
        err = account__claim(&ctx->account, finding, i, ns, thread->life);
    }
    idmap__free(&users);
    enum cause cause = check->subject->origin->cause;

    if (err || waited_ns > unseen_ns / 4 || cause == CAUSE_WRITEBACK || cause == CAUSE_JOURNAL ||
        cause == CAUSE_METADATA)
        return err;
    long number = account__thread(&ctx->account, check->totals->host, check->subject->origin->task);

    if (number < 0)
        return (int)number;
    const struct thread_account *thread = &ctx->account.threads.items[number];

    return account__claim(
        &ctx->account, finding, number,
        MIN(unseen_ns, span__ns(thread->life) - thread__busy_ns(thread) - thread->claimed_ns),
        thread->life);
}

static int check_throttling(const struct disk_check *check)
{
    const struct disk_sample *sample = &check->sample;
    const struct sampled_request *worst = NULL;
    struct span_union held = NO_SPANS;
    double count = 0, held_ns = 0, all_ns = 0;

    /* The waits end in order of time, so they begin in order once time runs backwards. */
    for (size_t i = sample->count; i--;) {
        const struct sampled_request *request = &sample->requests[i];

        if (!rule_context__is_subject(check->ctx, request->origin))
            continue;
        all_ns += (double)request->throttle_ns + latency_of(request);
        if (!request->by_cgroup)
            continue;
        span_union__add(&held, -request->begin_ns, (s64)request->throttle_ns - request->begin_ns);
        held_ns += (double)request->throttle_ns;
        count += sample->weight;
        worst = worst && worst->throttle_ns > request->throttle_ns ? worst : request;
    }
    if (!worst || !held_ns)
        return 0;
    const struct origin *origin = worst->origin;
    struct culprit culprit = {check->totals->host, origin->task, origin->stack, origin->file,
                              check->disk};
    long finding = rule_context__add(
        check->ctx, (struct finding){&throttled_rule, culprit},
        "had %s requests held back by the limit of cgroup %s on %s, for up to %s each",
        COUNT(count), origin->task && *origin->task->cgroup ? origin->task->cgroup : "unknown",
        check->disk->name, DURATION(worst->throttle_ns));

    return claim_waits(check, finding, held_ns / all_ns, held.ns * sample->weight);
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const s64 *)a, *(const s64 *)b);
}

/* If completions come at even gaps, the disk is serving one request at a time. Else 0. */
static double service_ns(const struct disk_sample *sample)
{
    VEC(s64) gaps = {0};
    size_t count = sample->count - 1, even = 0;

    if (sample->count < LEAST_COMPARED || vec_reserve(&gaps, sample->count))
        return 0;
    for (size_t i = 0; i < sample->count; i++)
        gaps.items[gaps.count++] = sample->requests[i].end_ns;
    vec_sort(&gaps, by_number);
    double mean_ns = (double)(gaps.items[count] - gaps.items[0]) / (double)count;

    for (size_t i = 0; i < count; i++)
        even += fabs((double)(gaps.items[i + 1] - gaps.items[i]) - mean_ns) <= mean_ns / 2;
    vec_free(&gaps);
    return (double)even >= EVEN_GAP_SHARE * (double)count ? mean_ns : 0;
}

/*
 * The share of the subject's I/O time that was spent behind other requests: waiting for a tag, in
 * the queue, or in the device beyond what a like request takes when it finds the disk idle.
 */
static double waiting_share(const struct disk_check *check)
{
    struct {
        double alone, alone_ns, count, device_ns;
    } kinds[OP_COUNT][SIZE_RANGES] = {0};
    double waiting_ns = 0, all_ns = 0, serial_ns = service_ns(&check->sample);

    for (size_t i = 0; i < check->sample.count; i++) {
        const struct sampled_request *request = &check->sample.requests[i];
        __auto_type kind = &kinds[request->op][size_range__of(request->bytes)];
        double device_ns = latency_of(request) - (double)request->queue_ns;
        double tag_ns = request->by_cgroup ? 0 : (double)request->throttle_ns;

        kind->alone += request->alone;
        kind->alone_ns += request->alone ? device_ns : 0;
        if (!rule_context__is_subject(check->ctx, request->origin))
            continue;
        all_ns += tag_ns + latency_of(request);
        waiting_ns += tag_ns + (request->alone ? 0 : (double)request->queue_ns);
        kind->count++;
        kind->device_ns += device_ns;
    }
    for (size_t op = 0; op < OP_COUNT; op++) {
        for (__auto_type kind = kinds[op]; kind < kinds[op] + SIZE_RANGES; kind++) {
            double own_ns = kind->alone ? kind->alone_ns / kind->alone : serial_ns;

            if (own_ns)
                waiting_ns += fmax(kind->device_ns - kind->count * own_ns, 0);
        }
    }
    return all_ns ? waiting_ns / all_ns : 0;
}

/* The time with a request of the subject under way. */
static double subject_busy_ns(const struct disk_check *check)
{
    struct span_union busy = NO_SPANS;
    double tag_ns = 0;

    for (size_t i = 0; i < check->sample.count; i++) {
        const struct sampled_request *request = &check->sample.requests[i];

        if (!rule_context__is_subject(check->ctx, request->origin))
            continue;
        tag_ns += request->by_cgroup ? 0 : (double)request->throttle_ns;
        span_union__add(&busy, request->begin_ns, request->end_ns);
    }
    return fmin((busy.ns + tag_ns) * check->sample.weight, (double)check->totals->busy_ns);
}

static int report_neighbour(const struct disk_check *check, double share)
{
    struct rule_context *ctx = check->ctx;
    const struct cost *loudest = NULL;
    double bytes = 0;

    vec_each(cost, &ctx->costs) {
        if (cost->disk != check->disk || !is_neighbour(ctx, cost->origin))
            continue;
        loudest = loudest ?: cost;
        bytes +=
            cost->origin->task->pid == loudest->origin->task->pid ? (double)cost->sums.bytes : 0;
    }
    if (!loudest)
        return 0;
    const struct origin *origin = loudest->origin;
    long finding = rule_context__add(
        ctx,
        (struct finding){&noisy_neighbour_rule, cost__culprit(loudest),
                         .victim = cost__culprit(check->subject),
                         .inferred = origin->basis != BASIS_EXACT},
        "spent %.0f%% of its I/O time on %s behind other requests; other processes had %.0f%% of "
        "the disk's I/O time, led by %s (pid %u)%s with %s%s%s",
        100 * share, check->disk->name,
        100 * check->others_ns / (check->others_ns + check->subject_ns), task__role(origin->task),
        origin->task->pid, task__in_container(origin->task).text, SIZE(bytes),
        origin->file ? ", most of all of " : "", origin->file ? file__name(origin->file) : "");

    return claim_waits(check, finding, share, share * subject_busy_ns(check));
}

static int report_saturation(const struct disk_check *check, double share)
{
    const struct disk_totals *totals = check->totals;
    double run_ns = (double)totals->recorded_ns, requests = 0, bytes = 0;

    for (size_t op = 0; op < OP_COUNT; op++) {
        const struct op_counts *counts = &totals->ops[op].counts;

        requests += (double)(counts->requests - counts->late_requests);
        bytes += op == OP_READ || op == OP_WRITE ? (double)(counts->bytes - counts->late_bytes) : 0;
    }
    long finding = rule_context__add(
        check->ctx, (struct finding){&saturated_device, cost__culprit(check->subject)},
        "kept %s busy for %.0f%% of the run at %s IOPS and %s/s, with %.1f requests in flight "
        "that spent %.0f%% of their time behind others",
        check->disk->name, fmin(100 * (double)totals->busy_ns / run_ns, 100),
        COUNT(requests * NS_PER_S / run_ns), SIZE(bytes * NS_PER_S / run_ns),
        (double)totals->in_flight_ns / run_ns, 100 * share);

    return claim_waits(check, finding, share, share * subject_busy_ns(check));
}

static int check_numa(const struct disk_check *check, const struct cpu_states *states)
{
    const struct disk_sample *sample = &check->sample;
    struct finding finding = {&remote_numa, cost__culprit(check->subject)};
    double counts[2] = {0}, sums_ns[2] = {0}; /* local, remote */
    struct span_union busy = NO_SPANS;

    for (size_t i = 0; i < sample->count; i++) {
        const struct sampled_request *request = &sample->requests[i];
        const struct cpu_total *cpu = cpu_states__find(states, check->totals->host, request->cpu);

        if (!cpu || cpu->node < 0 || !rule_context__is_subject(check->ctx, request->origin))
            continue;
        bool remote = cpu->node != check->disk->node;

        counts[remote]++;
        sums_ns[remote] += latency_of(request);
        if (remote)
            span_union__add(&busy, request->begin_ns, request->end_ns);
    }
    if (!counts[1] || counts[1] < counts[0] / 3)
        return 0;
    finding.totals.count = counts[1] * sample->weight;
    finding.saving_ns = busy.ns * sample->weight;
    /* Only local requests can show what the distance costs. */
    finding.loose = counts[0] < LEAST_COMPARED;
    if (!finding.loose)
        finding.saving_ns *= 1 - sums_ns[0] / counts[0] / (sums_ns[1] / counts[1]);
    return rule_context__report(check->ctx, finding,
                                "submitted %.0f%% of its requests to %s, which is on node %d, from "
                                "other nodes; they took %s on average%s%s",
                                100 * counts[1] / (counts[0] + counts[1]), check->disk->name,
                                check->disk->node, DURATION(sums_ns[1] / counts[1]),
                                finding.loose ? "" : ", and local ones ",
                                finding.loose ? "" : DURATION(sums_ns[0] / counts[0]));
}

static bool has_remote_cpu(const struct cpu_states *states, const struct disk_totals *totals)
{
    vec_each(cpu, &states->cpus) {
        if (cpu->host == totals->host && cpu->node >= 0 && cpu->node != totals->disk->node)
            return totals->disk->node >= 0;
    }
    return false;
}

static struct disk_check begin_check(struct rule_context *ctx, const struct disk_totals *totals)
{
    struct disk_check check = {ctx, totals, totals->disk};

    vec_each(cost, &ctx->costs) {
        if (cost->disk == totals->disk && rule_context__is_subject(ctx, cost->origin)) {
            check.subject = check.subject ? check.subject : cost;
            check.subject_ns += (double)cost->sums.latency_ns;
        } else if (cost->disk == totals->disk && is_neighbour(ctx, cost->origin)) {
            check.others_ns += (double)cost->sums.latency_ns;
        }
    }
    for (size_t op = 0; op < OP_COUNT; op++)
        check.throttle_ns += (double)totals->ops[op].counts.throttle_ns;
    if (!totals->disk || disk__is_remote(totals->disk) || !totals->counted ||
        totals->recorded_ns <= 0 ||
        !rule_context__is_worthwhile(ctx, totals->host, check.subject_ns + check.throttle_ns))
        check.subject = NULL;
    return check;
}

static int find_causes(struct disk_check *check)
{
    bool held = rule_context__is_worthwhile(check->ctx, check->totals->host, check->throttle_ns);
    bool shared = check->others_ns > check->subject_ns;
    int err = held || shared ? rule_context__sample(check->ctx, check->disk, &check->sample) : 0;

    if (!err && held)
        err = check_throttling(check);
    double share = !err && shared ? waiting_share(check) : 0;

    return share >= 0.5 ? report_neighbour(check, share) : err;
}

int device_rules__find_causes(struct rule_context *ctx)
{
    int err = 0;

    vec_each(totals, &ctx->disks) {
        struct disk_check check = begin_check(ctx, totals);

        if (!err && check.subject)
            err = find_causes(&check);
    }
    return err;
}

static int find_limits(struct disk_check *check, const struct cpu_states *states)
{
    const struct disk_totals *totals = check->totals;
    double run_ns = (double)totals->recorded_ns;
    bool busy = check->others_ns <= check->subject_ns &&
                (double)totals->busy_ns >= SATURATED_BUSY_SHARE * run_ns &&
                (double)totals->in_flight_ns + check->throttle_ns >= SATURATED_DEPTH * run_ns;
    bool distant = has_remote_cpu(states, totals);
    int err = busy || distant ? rule_context__sample(check->ctx, check->disk, &check->sample) : 0;
    double share = !err && busy ? waiting_share(check) : 0;

    if (share >= 0.5)
        err = report_saturation(check, share);
    return !err && distant ? check_numa(check, states) : err;
}

int device_rules__find_limits(struct rule_context *ctx)
{
    struct cpu_states states = {0};
    bool any_node = false;

    vec_each(totals, &ctx->disks)
        any_node |= totals->disk && totals->disk->node >= 0;
    int err = any_node ? cpu_states__sum(&states, ctx->session, ctx->filter) : 0;

    vec_each(totals, &ctx->disks) {
        struct disk_check check = begin_check(ctx, totals);

        if (!err && check.subject)
            err = find_limits(&check, &states);
    }
    cpu_states__free(&states);
    return err;
}
