/* A Perfetto trace: calls and waits by thread, requests by disk, flows between them, counters. */
#include <math.h>

#include "base/log.h"
#include "correlate/calls/call_join.h"
#include "correlate/waits/waiters.h"
#include "formats/exporting.h"
#include "formats/perfetto/stream.h"
#include "query/spans.h"
#include "query/tracks.h"
#include "result/records/waits.h"

#define PID_BITS 22 /* above them goes the host */
#define COUNTER_STEPS 1000

struct thread_lanes {
    struct lanes calls, waits;
};

/* A request's flows have the ids that follow from its key: see flow_id. */
struct flow_ends {
    u32 count;
    bool drawn;
};

struct flow {
    size_t call;
    u64 request;
    u32 number;
    s64 time_ns; /* of the request */
};

struct drawing {
    struct perfetto out;
    struct session *session;
    const struct filter *filter;
    struct idmap processes, threads, disks;
    call_list calls;
    VEC(struct flow) flows;
    struct idmap ends; /* struct flow_ends, by request_key */
};

static u64 request_key(const struct request *request)
{
    const struct request_record *record = request->record;
    const u64 words[] = {record->disk, record->time_ns, record->sector, record->origin,
                         record->device_ns};

    return hash_bytes(words, sizeof(words));
}

static u64 flow_id(u64 request, u32 number)
{
    return hash_add(request, number) | 1;
}

struct label {
    char text[320];
};

static struct label on_host(const struct drawing *drawing, u32 host, const char *name)
{
    bool several = session__host_count(drawing->session) > 1;
    struct label label;

    snprintf(label.text, sizeof(label.text), "%s%s%s",
             several ? session__host_name(drawing->session, host) : "", several ? ": " : "", name);
    return label;
}

/* NULL when out of memory. */
static struct thread_lanes *lanes_of(struct drawing *drawing, u32 host,
                                     const struct task_record *task)
{
    const u32 mask = (1 << PID_BITS) - 1, base = host << PID_BITS;
    u32 pid = task ? task->pid & mask : 0, tid = task ? task->tid & mask : 0;
    struct thread_lanes *lanes = idmap__put(&drawing->threads, (u64)pid << 32 | base | tid);
    bool *described = idmap__put(&drawing->processes, base | pid);
    u64 track;

    if (!lanes || !described || lanes->calls.parent)
        return described ? lanes : NULL;
    if (pid && tid) {
        if (!*described)
            perfetto__process(&drawing->out, base | pid,
                              on_host(drawing, host, task->process).text);
        *described = true;
        track = perfetto__thread(&drawing->out, base | pid, base | tid, task->thread);
    } else {
        track = perfetto__track(&drawing->out, 0, on_host(drawing, host, "unknown").text, NULL);
    }
    *lanes = (struct thread_lanes){{track, "calls"}, {track, "I/O waits"}};
    return lanes;
}

static void add_code(struct perfetto *out, const struct stack *stack)
{
    const struct frame_record *site = stack__site(stack);
    char line[320];

    perfetto__stack(out, stack);
    perfetto__text(out, "function", site ? frame__name(site) : NULL);
    if (site && *site->source) {
        snprintf(line, sizeof(line), "%s:%u", basename(site->source), site->line);
        perfetto__text(out, "line", line);
    }
}

/* Sends the event that was put together as the beginning of a slice, and then its end. */
static int send_slice(struct perfetto *out, struct lanes *lanes, struct span span)
{
    u64 track = perfetto__lane(out, lanes, span.begin_ns, span.end_ns);

    perfetto__send(out, EVENT_BEGIN, track, span.begin_ns);
    perfetto__send(out, EVENT_END, track, span.end_ns);
    return perfetto__flush(out);
}

static int take_link(void *context, const struct call_link *link)
{
    struct drawing *drawing = context;
    u64 key = request_key(link->request);
    struct flow_ends *ends = idmap__put(&drawing->ends, key);

    if (!ends)
        return fail_memory();
    return vec_push(&drawing->flows,
                    (struct flow){link->call, key, ends->count++, link->request->time_ns});
}

static void describe_request(struct perfetto *out, const struct request *request)
{
    const struct origin *origin = request->parts[0].origin;

    perfetto__name(out, op_names[request->op]);
    if (request->op != OP_FLUSH)
        perfetto__number(out, "sector", (s64)request->record->sector);
    perfetto__number(out, "bytes", request->record->bytes);
    if (request->throttle_ns)
        perfetto__number(out, "throttle_ns", (s64)request->throttle_ns);
    if (request__has_queue_time(request))
        perfetto__number(out, "queue_ns", (s64)request->queue_ns);
    if (request__has_device_time(request))
        perfetto__number(out, "device_ns", (s64)request->device_ns);
    perfetto__text(out, "status", request__status(request));
    perfetto__text(out, "cause", cause_names[origin->cause]);
    perfetto__text(out, "process", origin->task ? origin->task->process : NULL);
    if (origin->task && origin->task->pid)
        perfetto__number(out, "pid", origin->task->pid);
    perfetto__text(out, "file", origin->file ? origin->file->path : NULL);
    if (request->parts[0].offset >= 0)
        perfetto__number(out, "offset", request->parts[0].offset);
    add_code(out, origin->stack);
}

static int draw_request(void *context, const struct request *request)
{
    struct drawing *drawing = context;
    struct perfetto *out = &drawing->out;
    struct lanes *lanes = idmap__put(&drawing->disks, request->disk_slot);
    u64 key = request_key(request);
    struct flow_ends *ends = idmap__find(&drawing->ends, key);

    if (!lanes)
        return fail_memory();
    if (!lanes->parent) {
        struct label name =
            on_host(drawing, request->host, request->disk ? request->disk->name : "unknown disk");

        *lanes = (struct lanes){perfetto__track(out, 0, name.text, NULL), "requests"};
    }
    describe_request(out, request);
    for (u32 i = 0; ends && !ends->drawn && i < ends->count; i++)
        perfetto__flow(out, flow_id(key, i), true);
    if (ends)
        ends->drawn = true;
    return send_slice(out, lanes, span__of(request->time_ns, request->latency_ns));
}

static int by_call(const void *a, const void *b)
{
    return COMPARE(((const struct flow *)a)->call, ((const struct flow *)b)->call);
}

/* `next` is the first flow that is not of an earlier call. */
static int draw_call(struct drawing *drawing, size_t number, size_t *next)
{
    const struct listed_call *listed = &drawing->calls.items[number];
    const struct call_record *call = &listed->record;
    struct call_subject subject = call__subject(drawing->session, call, listed->host);
    struct thread_lanes *lanes = lanes_of(drawing, listed->host, subject.task);
    struct span span = span__of(call->time_ns, call->duration_ns);
    struct perfetto *out = &drawing->out;

    if (!lanes)
        return fail_memory();
    perfetto__name(out,
                   subject.syscall ? syscall__name(subject.syscall) : call__name(subject.call));
    perfetto__text(out, "file", subject.file ? subject.file->path : NULL);
    if (call->flags & CALL_HAS_OFFSET)
        perfetto__number(out, "offset", (s64)call->offset);
    perfetto__number(out, "result", call->result);
    add_code(out, subject.stack);
    for (; *next < drawing->flows.count && drawing->flows.items[*next].call == number; ++*next) {
        const struct flow *flow = &drawing->flows.items[*next];
        const struct flow_ends *ends = idmap__find(&drawing->ends, flow->request);

        if (!ends || !ends->drawn)
            continue;
        perfetto__flow(out, flow_id(flow->request, flow->number), false);
        /* A flow must begin before it ends, and the times of quick calls are rounded. */
        span.begin_ns = MIN(span.begin_ns, flow->time_ns - 1);
    }
    return send_slice(out, &lanes->calls, span);
}

static int draw_io(struct drawing *drawing)
{
    struct filter calls = *drawing->filter;
    size_t next = 0;

    /* A range of latencies picks out requests, whatever their calls took. */
    calls.slower_than_ns = 0;
    calls.faster_than_ns = INT64_MAX;
    int err = calls__list(drawing->session, &calls, 0, &drawing->calls);

    err = err ? err : calls__join(drawing->session, &drawing->calls, take_link, drawing);
    err = err ? err : requests__by_time(drawing->session, drawing->filter, draw_request, drawing);
    vec_sort(&drawing->flows, by_call);
    for (size_t i = 0; !err && i < drawing->calls.count; i++)
        err = draw_call(drawing, i, &next);
    return err;
}

static int draw_waits(struct drawing *drawing)
{
    const struct filter *filter = drawing->filter;
    struct waiters *waiters = NULL;
    size_t count = 0;
    int err = waiters__open(drawing->session, &waiters);
    const struct wait *waits = err ? NULL : waiters__all(waiters, &count);

    for (size_t i = 0; !err && i < count; i++) {
        const struct wait *wait = &waits[i];

        if (!filter__time(filter, wait->begin_ns) || !filter__task(filter, wait->task) ||
            !filter__stack(filter, wait->stack))
            continue;
        struct thread_lanes *lanes = lanes_of(drawing, wait->host, wait->task);

        perfetto__name(&drawing->out, "wait");
        perfetto__text(&drawing->out, "kind", wait_kind__name(wait->kind));
        add_code(&drawing->out, wait->stack);
        err = lanes ? send_slice(&drawing->out, &lanes->waits,
                                 (struct span){wait->begin_ns, wait->end_ns})
                    : fail_memory();
    }
    waiters__close(waiters);
    return err;
}

/* A counter keeps its value until the next, so only changes are sent. */
static int draw_counters(struct drawing *drawing, s64 interval_ns)
{
    s64 from_ns = MAX(drawing->filter->from_ns, 0);
    s64 to_ns = MIN(drawing->filter->to_ns, session__end(drawing->session));
    s64 usual_ns = (MAX(to_ns, from_ns) - from_ns) / COUNTER_STEPS / NS_PER_MS * NS_PER_MS;
    struct perfetto *out = &drawing->out;
    struct tracks tracks = {0};
    int err = tracks__build(drawing->session, drawing->filter,
                            interval_ns ? interval_ns : MAX(usual_ns, 10 * NS_PER_MS), &tracks);
    u64 group = tracks.list.count ? perfetto__track(out, 0, "timeline", NULL) : 0;

    for (size_t number = 0; !err && number < tracks.list.count; number++) {
        const struct track *track = tracks.list.items[number];
        u64 id = perfetto__track(out, group, on_host(drawing, track->host, track->name).text,
                                 track->unit);

        for (size_t i = 0; i < tracks.intervals; i++) {
            if (isnan(track->values[i]) || (i && track->values[i] == track->values[i - 1]))
                continue;
            perfetto__value(out, track->values[i]);
            perfetto__send(out, EVENT_COUNTER, id, tracks.from_ns + (s64)i * tracks.interval_ns);
        }
        err = perfetto__flush(out);
    }
    tracks__free(&tracks);
    return err;
}

struct marking {
    struct drawing *drawing;
    u64 track;
};

static int draw_mark(void *context, const void *record, UNUSED u32 host)
{
    static const char *const kinds[] = {"mark", "pause", "resume", "target exit", "end"};
    const struct mark_record *mark = record;
    struct marking *marking = context;
    struct perfetto *out = &marking->drawing->out;

    if (mark->kind >= ARRAY_SIZE(kinds) || !filter__time(marking->drawing->filter, mark->time_ns))
        return 0;
    marking->track = marking->track ? marking->track : perfetto__track(out, 0, "marks", NULL);
    perfetto__name(out, mark->kind == MARK_USER && *mark->text ? mark->text : kinds[mark->kind]);
    perfetto__send(out, EVENT_INSTANT, marking->track, mark->time_ns);
    return perfetto__flush(out);
}

static void drawing__free(struct drawing *drawing)
{
    struct thread_lanes *thread;
    struct lanes *disk;

    idmap_each(thread, &drawing->threads) {
        vec_free(&thread->calls.list);
        vec_free(&thread->waits.list);
    }
    idmap_each(disk, &drawing->disks)
        vec_free(&disk->list);
    idmap__free(&drawing->processes);
    idmap__free(&drawing->threads);
    idmap__free(&drawing->disks);
    idmap__free(&drawing->ends);
    vec_free(&drawing->calls);
    vec_free(&drawing->flows);
    perfetto__free(&drawing->out);
}

static void remark_on_filter(const struct filter *filter)
{
    u32 kinds = filter__kinds(filter);

    if (kinds & (FILTER_DEVICE | FILTER_REQUEST | FILTER_DURATION))
        log__info("filters on device, operation, cause, size and duration narrow the requests, "
                  "but not the threads' calls and waits");
    if (kinds & FILTER_FILE)
        log__info("--file narrows the requests and calls, but not the threads' waits");
}

static int export_perfetto(const struct export_job *job)
{
    struct drawing drawing = {
        .session = job->query.session,
        .filter = &job->query.filter,
        .processes = IDMAP(bool),
        .threads = IDMAP(struct thread_lanes),
        .disks = IDMAP(struct lanes),
        .ends = IDMAP(struct flow_ends),
    };

    remark_on_filter(drawing.filter);
    perfetto__open(&drawing.out, job);
    int err = draw_io(&drawing);

    err = err ? err : draw_waits(&drawing);
    err = err ? err : draw_counters(&drawing, job->query.interval_ns);
    err = err ? err
              : session__scan(drawing.session, &mark_type, draw_mark, &(struct marking){&drawing});
    err = err ? err : perfetto__flush(&drawing.out);
    drawing__free(&drawing);
    return err ? err : export_job__warn_of_losses(job);
}

const struct exporter perfetto_exporter = {
    .name = "perfetto",
    .help = "a timeline for Perfetto, with arrows from calls to their requests",
    .binary = true,
    .takes = TAKES_INTERVAL,
    .run = export_perfetto,
};
