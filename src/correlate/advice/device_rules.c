/* Rules on why a disk's requests waited. The index tells which disks deserve a closer look. */
#include <math.h>

#include "correlate/advice/rule_context.h"
#include "cpustate/report/cpu_states.h"

#define SATURATED_BUSY_SHARE 0.75
#define SATURATED_DEPTH 2
#define LEAST_COMPARED 32

static const struct rule saturated_device = {
    "saturated-device",
    "Use a faster device, spread the files over several, or move less data. Deeper queues will "
    "not help.",
};
static const struct rule throttled = {
    "throttled",
    "Raise the cgroup's limit on this device: io.max, or blkio.throttle.* in cgroup v1.",
};
static const struct rule noisy_neighbour = {
    "noisy-neighbour",
    "Move one of the two to another device, or limit the other with io.max, io.weight or ionice.",
};
static const struct rule remote_numa = {
    "remote-numa",
    "Run the threads and keep their buffers on the device's node: numactl --cpunodebind "
    "--membind.",
    .least_count = 100,
};

struct inquiry {
    struct study *study;
    const struct disk_totals *totals;
    const struct disk_record *disk;
    const struct cost *subject; /* the costliest on the disk */
    double subject_ns, others_ns;
    struct disk_sample sample;
};

static double latency_of(const struct sampled_request *request)
{
    return (double)(request->end_ns - request->begin_ns);
}

/* The kernel's own work, and what is unknown, may well be done for the subject. */
static bool is_neighbour(const struct study *study, const struct origin *origin)
{
    return origin->task && !(origin->task->flags & (TASK_KERNEL | TASK_OWN)) &&
           origin->cause != CAUSE_JOURNAL && !study__is_subject(study, origin);
}

/* The length of a union of spans, which must come in order of their beginnings. */
struct cover {
    double ns;
    s64 end_ns;
};

#define EMPTY_COVER ((struct cover){0, INT64_MIN})

static void cover__add(struct cover *cover, s64 begin_ns, s64 end_ns)
{
    if (end_ns > cover->end_ns) {
        cover->ns += (double)(end_ns - MAX(begin_ns, cover->end_ns));
        cover->end_ns = end_ns;
    }
}

static int check_throttling(const struct inquiry *inquiry)
{
    const struct disk_sample *sample = &inquiry->sample;
    const struct sampled_request *worst = NULL;
    struct cover held = EMPTY_COVER;
    double count = 0;

    /* The waits end in order of time, so they begin in order once time runs backwards. */
    for (size_t i = sample->count; i--;) {
        const struct sampled_request *request = &sample->requests[i];

        if (!request->by_cgroup || !study__is_subject(inquiry->study, request->origin))
            continue;
        cover__add(&held, -request->begin_ns, (s64)request->throttle_ns - request->begin_ns);
        count += sample->weight;
        worst = worst && worst->throttle_ns > request->throttle_ns ? worst : request;
    }
    if (!worst)
        return 0;
    const struct origin *origin = worst->origin;
    struct culprit culprit = {inquiry->totals->host, origin->task, origin->stack, origin->file,
                              inquiry->disk};

    return study__report(
        inquiry->study, (struct finding){&throttled, culprit, held.ns * sample->weight},
        "was held back for %s by the limit of cgroup %s on %s: %s requests, for up to %s each",
        DURATION(held.ns * sample->weight),
        origin->task && *origin->task->cgroup ? origin->task->cgroup : "unknown",
        inquiry->disk->name, COUNT(count), DURATION(worst->throttle_ns));
}

static size_t size_range_of(u32 bytes)
{
    return bytes ? 32 - __builtin_clz(bytes) : 0;
}

/*
 * The share of the subject's I/O time that was spent behind other requests: waiting for a tag, in
 * the queue, or in the device beyond what a like request takes when it finds the disk idle.
 */
static double waiting_share(const struct inquiry *inquiry)
{
    struct {
        double alone, alone_ns, count, device_ns;
    } kinds[OP_COUNT][SIZE_RANGES] = {0};
    double waiting_ns = 0, all_ns = 0;

    for (size_t i = 0; i < inquiry->sample.count; i++) {
        const struct sampled_request *request = &inquiry->sample.requests[i];
        __auto_type kind = &kinds[request->op][size_range_of(request->bytes)];
        double device_ns = latency_of(request) - (double)request->queue_ns;
        double tag_ns = request->by_cgroup ? 0 : (double)request->throttle_ns;

        kind->alone += request->alone;
        kind->alone_ns += request->alone ? device_ns : 0;
        if (!study__is_subject(inquiry->study, request->origin))
            continue;
        all_ns += tag_ns + latency_of(request);
        waiting_ns += tag_ns + (request->alone ? 0 : (double)request->queue_ns);
        kind->count++;
        kind->device_ns += device_ns;
    }
    for (size_t op = 0; op < OP_COUNT; op++) {
        for (__auto_type kind = kinds[op]; kind < kinds[op] + SIZE_RANGES; kind++) {
            if (kind->alone)
                waiting_ns += fmax(kind->device_ns - kind->count * kind->alone_ns / kind->alone, 0);
        }
    }
    return all_ns ? waiting_ns / all_ns : 0;
}

/* The time with a request of the subject under way. */
static double subject_busy_ns(const struct inquiry *inquiry)
{
    struct cover busy = EMPTY_COVER;
    double tag_ns = 0;

    for (size_t i = 0; i < inquiry->sample.count; i++) {
        const struct sampled_request *request = &inquiry->sample.requests[i];

        if (!study__is_subject(inquiry->study, request->origin))
            continue;
        tag_ns += request->by_cgroup ? 0 : (double)request->throttle_ns;
        cover__add(&busy, request->begin_ns, request->end_ns);
    }
    return fmin((busy.ns + tag_ns) * inquiry->sample.weight, (double)inquiry->totals->busy_ns);
}

static int report_neighbour(const struct inquiry *inquiry, double share)
{
    struct study *study = inquiry->study;
    const struct task_record *loudest = NULL;
    double bytes = 0;

    vec_each(cost, &study->costs) {
        if (cost->disk != inquiry->disk || !is_neighbour(study, cost->origin))
            continue;
        loudest = loudest ? loudest : cost->origin->task;
        bytes += cost->origin->task->pid == loudest->pid ? (double)cost->sums.bytes : 0;
    }
    if (!loudest)
        return 0;
    return study__report(
        study,
        (struct finding){&noisy_neighbour, cost__culprit(inquiry->subject),
                         share * subject_busy_ns(inquiry)},
        "spent %.0f%% of its I/O time on %s behind other requests; other processes had %.0f%% of "
        "the disk's I/O time, led by %s (pid %u) with %s",
        100 * share, inquiry->disk->name,
        100 * inquiry->others_ns / (inquiry->others_ns + inquiry->subject_ns), loudest->process,
        loudest->pid, SIZE(bytes));
}

static int report_saturation(const struct inquiry *inquiry, double share)
{
    const struct disk_totals *totals = inquiry->totals;
    double run_ns = (double)totals->recorded_ns, requests = 0, bytes = 0;

    for (size_t op = 0; op < OP_COUNT; op++) {
        const struct op_counts *counts = &totals->ops[op].counts;

        requests += (double)(counts->requests - counts->late_requests);
        bytes += op == OP_READ || op == OP_WRITE ? (double)(counts->bytes - counts->late_bytes) : 0;
    }
    return study__report(
        inquiry->study,
        (struct finding){&saturated_device, cost__culprit(inquiry->subject),
                         share * subject_busy_ns(inquiry)},
        "kept %s busy for %.0f%% of the run at %s IOPS and %s/s, with %.1f requests in flight "
        "that spent %.0f%% of their time behind others",
        inquiry->disk->name, fmin(100 * (double)totals->busy_ns / run_ns, 100),
        COUNT(requests * NS_PER_S / run_ns), SIZE(bytes * NS_PER_S / run_ns),
        (double)totals->in_flight_ns / run_ns, 100 * share);
}

static int check_numa(const struct inquiry *inquiry, const struct cpu_states *states)
{
    const struct disk_sample *sample = &inquiry->sample;
    struct finding finding = {&remote_numa, cost__culprit(inquiry->subject)};
    double counts[2] = {0}, sums_ns[2] = {0}; /* local, remote */
    struct cover busy = EMPTY_COVER;

    for (size_t i = 0; i < sample->count; i++) {
        const struct sampled_request *request = &sample->requests[i];
        const struct cpu_total *cpu = cpu_states__find(states, inquiry->totals->host, request->cpu);

        if (!cpu || cpu->node < 0 || !study__is_subject(inquiry->study, request->origin))
            continue;
        bool remote = cpu->node != inquiry->disk->node;

        counts[remote]++;
        sums_ns[remote] += latency_of(request);
        if (remote)
            cover__add(&busy, request->begin_ns, request->end_ns);
    }
    if (!counts[1] || counts[1] < counts[0] / 3)
        return 0;
    finding.count = (u64)(counts[1] * sample->weight);
    finding.saving_ns = busy.ns * sample->weight;
    /* Only local requests can show what the distance costs. */
    finding.loose = counts[0] < LEAST_COMPARED;
    if (!finding.loose)
        finding.saving_ns *= 1 - sums_ns[0] / counts[0] / (sums_ns[1] / counts[1]);
    return study__report(inquiry->study, finding,
                         "submitted %.0f%% of its requests to %s, which is on node %d, from "
                         "other nodes; they took %s on average%s%s",
                         100 * counts[1] / (counts[0] + counts[1]), inquiry->disk->name,
                         inquiry->disk->node, DURATION(sums_ns[1] / counts[1]),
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

static int check_disk(struct study *study, const struct disk_totals *totals,
                      const struct cpu_states *states)
{
    struct inquiry inquiry = {study, totals, totals->disk};
    double throttle_ns = 0, run_ns = (double)totals->recorded_ns;

    vec_each(cost, &study->costs) {
        if (cost->disk == totals->disk && study__is_subject(study, cost->origin)) {
            inquiry.subject = inquiry.subject ? inquiry.subject : cost;
            inquiry.subject_ns += (double)cost->sums.latency_ns;
        } else if (cost->disk == totals->disk && is_neighbour(study, cost->origin)) {
            inquiry.others_ns += (double)cost->sums.latency_ns;
        }
    }
    for (size_t op = 0; op < OP_COUNT; op++)
        throttle_ns += (double)totals->ops[op].counts.throttle_ns;
    bool held = study__is_worthwhile(study, totals->host, throttle_ns);
    bool shared = inquiry.others_ns > inquiry.subject_ns;
    bool busy = (double)totals->busy_ns >= SATURATED_BUSY_SHARE * run_ns &&
                (double)totals->in_flight_ns + throttle_ns >= SATURATED_DEPTH * run_ns;
    bool distant = has_remote_cpu(states, totals);

    if (!inquiry.subject || !(held || shared || busy || distant) ||
        !study__is_worthwhile(study, totals->host, inquiry.subject_ns + throttle_ns))
        return 0;
    int err = study__sample(study, totals->disk, &inquiry.sample);
    double share = !err && (shared || busy) ? waiting_share(&inquiry) : 0;

    if (share >= 0.5)
        err = shared ? report_neighbour(&inquiry, share) : report_saturation(&inquiry, share);
    if (!err && held)
        err = check_throttling(&inquiry);
    return !err && distant ? check_numa(&inquiry, states) : err;
}

int device_rules__apply(struct study *study)
{
    struct cpu_states states = {0};
    bool any_node = false;

    vec_each(totals, &study->disks)
        any_node |= totals->disk && totals->disk->node >= 0;
    int err = any_node ? cpu_states__sum(&states, study->session, study->filter) : 0;

    vec_each(totals, &study->disks) {
        if (!err && totals->disk && totals->counted && totals->recorded_ns > 0)
            err = check_disk(study, totals, &states);
    }
    cpu_states__free(&states);
    return err;
}
