/* A Perfetto trace: calls and waits by thread, requests by disk, flows between them, counters. */
#include <math.h>

#include "base/log.h"
#include "formats/exporting.h"
#include "formats/perfetto/stream.h"
#include "query/spans.h"
#include "query/table.h"
#include "query/tracks.h"

#define PID_BITS 22 /* above them goes the host */
#define COUNTER_STEPS 1000

struct thread_lanes {
    struct lanes calls, waits;
};

/* A request's flows have the ids that follow from its own: see flow_id. */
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

struct trace_writer {
    struct perfetto out;
    struct session *session;
    const struct filter *filter;
    struct idmap processes, threads, disks;
    VEC(struct flow) flows;
    struct idmap ends;        /* struct flow_ends, by the request's id */
    struct table annotations; /* has the columns that the slices being drawn carry */
    size_t calls_drawn, next_flow;
    u64 marks_track;
};

/* The columns of a slice. Those of its kind follow, and then its view's trace_columns. */
enum {
    HOST,
    TIME,
    DURATION,
    STACK,
    OWN_COLUMNS
};
#define THREAD_COLUMNS "pid,tid,process,thread"
enum {
    PID = OWN_COLUMNS,
    TID,
    PROCESS,
    THREAD,
    AFTER_THREAD
};

static u64 flow_id(u64 request, u32 number)
{
    return hash_add(hash_add(0, request), number) | 1;
}

struct label {
    char text[320];
};

static struct label on_host(const struct trace_writer *trace, u32 host, const char *name)
{
    bool several = session__host_count(trace->session) > 1;
    struct label label;

    snprintf(label.text, sizeof(label.text), "%s%s%s",
             several ? session__host_name(trace->session, host) : "", several ? ": " : "", name);
    return label;
}

/* NULL when out of memory. */
static struct thread_lanes *lanes_of(struct trace_writer *trace, const struct cell *row)
{
    const u32 host = row[HOST].number, mask = (1 << PID_BITS) - 1, base = host << PID_BITS;
    u32 pid = row[PID].number & mask, tid = row[TID].number & mask;
    struct thread_lanes *lanes = idmap__put(&trace->threads, (u64)pid << 32 | base | tid);
    bool *described = idmap__put(&trace->processes, base | pid);
    u64 track;

    if (!lanes || !described || lanes->calls.parent)
        return described ? lanes : NULL;
    if (pid && tid) {
        if (!*described)
            perfetto__process(&trace->out, base | pid,
                              on_host(trace, host, row[PROCESS].text ?: "").text);
        *described = true;
        track = perfetto__thread(&trace->out, base | pid, base | tid, row[THREAD].text ?: "");
    } else {
        track = perfetto__track(&trace->out, 0, on_host(trace, host, "unknown").text, NULL);
    }
    *lanes = (struct thread_lanes){{track, "calls"}, {track, "I/O waits"}};
    return lanes;
}

/* `first` is where the view's trace_columns begin in the row. */
static void annotate(struct trace_writer *trace, const struct cell *row, size_t first)
{
    struct perfetto *out = &trace->out;
    const struct stack *stack = row[STACK].stack;
    const struct frame_record *site = stack__site(stack);
    char line[320];

    for (size_t i = 0; i < trace->annotations.columns.count; i++) {
        const char *name = trace->annotations.columns.items[i].name;

        if (row[first + i].kind == CELL_NUMBER)
            perfetto__number(out, name, row[first + i].number);
        else if (row[first + i].kind == CELL_TEXT)
            perfetto__text(out, name, row[first + i].text);
    }

    perfetto__stack(out, stack);
    perfetto__text(out, "function", site ? frame__name(site) : NULL);
    perfetto__text(out, "language", site ? frame__language(site) : NULL);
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

static struct span span_of(const struct cell *row)
{
    return span__of(row[TIME].number, row[DURATION].number);
}

static int draw_slices(struct trace_writer *trace, const char *view_name, const char *own_columns,
                       u32 filters, row_visitor draw)
{
    const struct view *view = view__find(view_name);
    const struct query query = {trace->session, filter__only(trace->filter, filters)};
    char columns[512];

    snprintf(columns, sizeof(columns), "host_number,time_ns,%s,%s", own_columns,
             view->trace_columns);
    table__free(&trace->annotations);
    return table__take_columns(&trace->annotations, view, view->trace_columns)
               ?: view__each(view_name, columns, &query, draw, trace);
}

#define LINK_COLUMNS "call_number,request_id,request_time_ns"

static int take_link(void *context, const struct cell *row)
{
    enum {
        CALL,
        REQUEST,
        REQUEST_TIME
    };
    struct trace_writer *trace = context;
    struct flow_ends *ends = idmap__put(&trace->ends, row[REQUEST].number);

    if (!ends)
        return fail_memory();
    return vec_push(&trace->flows, (struct flow){row[CALL].number, row[REQUEST].number,
                                                 ends->count++, row[REQUEST_TIME].number});
}

#define REQUEST_COLUMNS "latency_ns,stack,id,disk_slot,device,op"

static int draw_request(void *context, const struct cell *row)
{
    enum {
        ID = OWN_COLUMNS,
        DISK_SLOT,
        DEVICE,
        OP,
        ANNOTATIONS
    };
    struct trace_writer *trace = context;
    struct perfetto *out = &trace->out;
    struct lanes *lanes = idmap__put(&trace->disks, row[DISK_SLOT].number);
    struct flow_ends *ends = idmap__find(&trace->ends, row[ID].number);

    if (!lanes)
        return fail_memory();
    if (!lanes->parent) {
        struct label name = on_host(trace, row[HOST].number, row[DEVICE].text ?: "unknown disk");

        *lanes = (struct lanes){perfetto__track(out, 0, name.text, NULL), "requests"};
    }
    perfetto__name(out, row[OP].text);
    annotate(trace, row, ANNOTATIONS);
    for (u32 i = 0; ends && i < ends->count; i++)
        perfetto__flow(out, flow_id(row[ID].number, i), true);
    if (ends)
        ends->drawn = true;
    return send_slice(out, lanes, span_of(row));
}

static int by_call(const void *a, const void *b)
{
    return COMPARE(((const struct flow *)a)->call, ((const struct flow *)b)->call);
}

#define CALL_COLUMNS "duration_ns,stack," THREAD_COLUMNS ",call,syscall"

static int draw_call(void *context, const struct cell *row)
{
    enum {
        CALL = AFTER_THREAD,
        SYSCALL,
        ANNOTATIONS
    };
    struct trace_writer *trace = context;
    struct thread_lanes *lanes = lanes_of(trace, row);
    struct span span = span_of(row);
    struct perfetto *out = &trace->out;
    size_t number = trace->calls_drawn++, *next = &trace->next_flow;

    if (!lanes)
        return fail_memory();
    perfetto__name(out, row[strcmp(row[SYSCALL].text, "unknown") != 0 ? SYSCALL : CALL].text);
    annotate(trace, row, ANNOTATIONS);
    for (; *next < trace->flows.count && trace->flows.items[*next].call == number; ++*next) {
        const struct flow *flow = &trace->flows.items[*next];
        const struct flow_ends *ends = idmap__find(&trace->ends, flow->request);

        if (!ends || !ends->drawn)
            continue;
        perfetto__flow(out, flow_id(flow->request, flow->number), false);
        /* A flow must begin before it ends, and the times of quick calls are rounded. */
        span.begin_ns = MIN(span.begin_ns, flow->time_ns - 1);
    }
    return send_slice(out, &lanes->calls, span);
}

/* A range of latencies picks out requests, whatever their calls took. */
static int draw_io(struct trace_writer *trace)
{
    const u32 of_calls = FILTER_TASK | FILTER_FILE | FILTER_FUNCTION | FILTER_TIME;
    const struct query calls = {trace->session, filter__only(trace->filter, of_calls)};
    int err = view__each("call-requests", LINK_COLUMNS, &calls, take_link, trace)
                  ?: draw_slices(trace, "requests", REQUEST_COLUMNS, FILTER_ANY, draw_request);

    vec_sort(&trace->flows, by_call);
    return err ?: draw_slices(trace, "call-trace", CALL_COLUMNS, of_calls, draw_call);
}

#define WAIT_COLUMNS "wait_ns,stack," THREAD_COLUMNS

static int draw_wait(void *context, const struct cell *row)
{
    struct trace_writer *trace = context;
    struct thread_lanes *lanes = lanes_of(trace, row);

    perfetto__name(&trace->out, "wait");
    annotate(trace, row, AFTER_THREAD);
    return lanes ? send_slice(&trace->out, &lanes->waits, span_of(row)) : fail_memory();
}

/* A counter keeps its value until the next, so only changes are sent. */
static int draw_counters(struct trace_writer *trace, s64 interval_ns)
{
    s64 from_ns = MAX(trace->filter->from_ns, 0);
    s64 to_ns = MIN(trace->filter->to_ns, session__end(trace->session));
    s64 usual_ns = (MAX(to_ns, from_ns) - from_ns) / COUNTER_STEPS / NS_PER_MS * NS_PER_MS;
    struct perfetto *out = &trace->out;
    struct tracks tracks = {0};
    int err = tracks__build(trace->session, trace->filter,
                            interval_ns ? interval_ns : MAX(usual_ns, 10 * NS_PER_MS), &tracks);
    u64 group = tracks.list.count ? perfetto__track(out, 0, "timeline", NULL) : 0;

    for (size_t number = 0; !err && number < tracks.list.count; number++) {
        const struct track *track = tracks.list.items[number];
        u64 id =
            perfetto__track(out, group, on_host(trace, track->host, track->name).text, track->unit);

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

static int draw_mark(void *context, const struct cell *row)
{
    enum {
        MARK_TIME,
        KIND,
        TEXT
    };
    struct trace_writer *trace = context;
    struct perfetto *out = &trace->out;
    const char *kind = row[KIND].text;

    if (!kind)
        return 0;
    trace->marks_track = trace->marks_track ?: perfetto__track(out, 0, "marks", NULL);
    if (!strcmp(kind, "mark"))
        perfetto__name(out, row[TEXT].text ?: kind);
    else
        perfetto__name(out, strcmp(kind, "target-exit") != 0 ? kind : "target exit");
    perfetto__send(out, EVENT_INSTANT, trace->marks_track, row[MARK_TIME].number);
    return perfetto__flush(out);
}

static int draw_marks(struct trace_writer *trace)
{
    const struct query query = {trace->session, filter__only(trace->filter, FILTER_TIME)};

    return view__each("marks", "time_ns,kind,text", &query, draw_mark, trace);
}

static void trace_writer__free(struct trace_writer *trace)
{
    struct thread_lanes *thread;
    struct lanes *disk;

    idmap_each(thread, &trace->threads) {
        vec_free(&thread->calls.list);
        vec_free(&thread->waits.list);
    }
    idmap_each(disk, &trace->disks)
        vec_free(&disk->list);
    idmap__free(&trace->processes);
    idmap__free(&trace->threads);
    idmap__free(&trace->disks);
    idmap__free(&trace->ends);
    table__free(&trace->annotations);
    vec_free(&trace->flows);
    perfetto__free(&trace->out);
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
    struct trace_writer trace = {
        .session = job->query.session,
        .filter = &job->query.filter,
        .processes = IDMAP(bool),
        .threads = IDMAP(struct thread_lanes),
        .disks = IDMAP(struct lanes),
        .ends = IDMAP(struct flow_ends),
    };

    remark_on_filter(trace.filter);
    perfetto__open(&trace.out, job);
    int err = draw_io(&trace);

    err = err ? err
              : draw_slices(&trace, "wait-trace", WAIT_COLUMNS,
                            FILTER_TASK | FILTER_FUNCTION | FILTER_TIME, draw_wait);
    err = err ? err : draw_counters(&trace, job->query.interval_ns);
    err = err ? err : draw_marks(&trace);
    err = err ? err : perfetto__flush(&trace.out);
    trace_writer__free(&trace);
    return err ? err : export_job__warn_of_losses(job);
}

const struct exporter perfetto_exporter = {
    .name = "perfetto",
    .help = "a timeline for Perfetto, with arrows from calls to their requests",
    .binary = true,
    .takes = TAKES_INTERVAL,
    .run = export_perfetto,
};
