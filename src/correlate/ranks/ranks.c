#include "correlate/ranks/ranks.h"

#include <string.h>

#include "calls/report/call_scan.h"
#include "diskio/report/requests.h"
#include "query/spans.h"
#include "result/records/call_totals.h"
#include "result/records/job.h"

/* From this time on, a pid belongs to a rank. */
struct membership {
    u64 process; /* host << 32 | pid */
    s64 time_ns;
    struct rank rank;
    size_t index; /* of that rank */
};

static int by_rank(const void *a, const void *b)
{
    const struct rank *left = a, *right = b;

    return left->number != right->number ? COMPARE(left->number, right->number)
                                         : COMPARE(left->host, right->host);
}

static int by_rank_and_time(const void *a, const void *b)
{
    const struct membership *left = a, *right = b;
    int order = by_rank(&left->rank, &right->rank);

    return order ? order : COMPARE(left->time_ns, right->time_ns);
}

static int by_process_and_time(const void *a, const void *b)
{
    const struct membership *left = a, *right = b;

    return left->process != right->process ? COMPARE(left->process, right->process)
                                           : COMPARE(left->time_ns, right->time_ns);
}

static int take_member(void *context, const void *record, u32 host)
{
    const struct rank_process_record *process = record;
    struct ranks *ranks = context;
    s64 time = span__of(process->time_ns, 0).begin_ns;
    struct rank rank = {host, process->rank, process->pid, time, time, -1};

    return vec_push(&ranks->members,
                    (struct membership){(u64)host << 32 | process->pid, time, rank});
}

static int take_exit(void *context, const void *record, u32 host)
{
    const struct rank_exit_record *end = record;
    struct ranks *ranks = context;
    struct rank *rank = bsearch(&(struct rank){host, end->rank}, ranks->list.items,
                                ranks->list.count, sizeof(*rank), by_rank);

    if (rank) {
        rank->end_ns = MAX(rank->begin_ns, span__of(end->time_ns, 0).begin_ns);
        rank->status = end->status;
    }
    return 0;
}

/* A rank's first process is its command. */
static int list_ranks(struct ranks *ranks, const struct session *session)
{
    vec_sort(&ranks->members, by_rank_and_time);
    vec_each(member, &ranks->members) {
        if (member == ranks->members.items || by_rank(&member[-1].rank, &member->rank)) {
            struct rank rank = member->rank;
            s64 begin, end;

            session__span(session, rank.host, &begin, &end);
            rank.end_ns = MAX(rank.begin_ns, end);
            if (vec_push(&ranks->list, rank))
                return -ENOMEM;
        }
        member->index = ranks->list.count - 1;
    }
    vec_sort(&ranks->members, by_process_and_time);
    return 0;
}

int ranks__read(struct ranks *ranks, struct session *session, struct rows *rows)
{
    *ranks = (struct ranks){0};
    int err = session__scan(session, &rank_process_type, take_member, ranks);

    if (!err)
        err = list_ranks(ranks, session);
    if (err)
        return err;
    if (ranks->list.count)
        return session__scan(session, &rank_exit_type, take_exit, ranks);
    rows__remark(rows, "This result has no ranks: start `platio collect` with mpirun or srun.");
    return 0;
}

void ranks__free(struct ranks *ranks)
{
    vec_free(&ranks->list);
    vec_free(&ranks->members);
}

/* Pids are reused, so the membership that holds is the last one before the time. */
static const struct membership *find_member(const struct ranks *ranks, u32 host,
                                            const struct task_record *task, s64 time_ns)
{
    if (!task || !(task->flags & TASK_TARGET))
        return NULL;
    struct membership wanted = {(u64)host << 32 | task->pid, time_ns};
    size_t low = 0, high = ranks->members.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (by_process_and_time(&ranks->members.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && ranks->members.items[low - 1].process == wanted.process
               ? &ranks->members.items[low - 1]
               : NULL;
}

struct scan {
    const struct ranks *ranks;
    rank_visitor visit;
    void *context;
    bool with_libraries;
    bool *left_out;
};

/* Shared objects, the loader's list of them, and Python's compiled modules. */
static bool is_library(const char *path)
{
    const char *name = basename(path);

    for (const char *end = name; (end = strstr(end, ".so"));) {
        end += strlen(".so");
        if (!*end || (*end == '.' && end[1] && !end[strspn(end, ".0123456789")]))
            return true;
    }
    return !strcmp(name, "ld.so.cache") || strstr(path, "/__pycache__/");
}

static int offer(const struct scan *scan, const struct rank_event *event)
{
    bool changes = event->io.write_bytes || event->io.device_write_bytes || event->syncs;

    if (scan->with_libraries || changes || !event->file || !is_library(event->file->path))
        return scan->visit(scan->context, event);
    *scan->left_out = true;
    return 0;
}

static int visit_calls(void *context, const struct group_member *subject,
                       const struct call_total_record *total)
{
    const struct scan *scan = context;
    const struct membership *member =
        find_member(scan->ranks, subject->host, subject->task, total->time_ns);

    if (!member)
        return 0;
    struct rank_io io = {
        .calls = total->sums.count,
        .read_bytes = subject->call == CALL_READ ? total->sums.bytes : 0,
        .write_bytes = subject->call == CALL_WRITE ? total->sums.bytes : 0,
        .call_ns = call__repeats_time(total->flags) ? 0 : total->sums.duration_ns,
    };
    struct rank_event event = {member->index,
                               subject->file,
                               io,
                               total->sums.low,
                               total->sums.high,
                               .unplaced = call_total__placed(total) < call_total__transfers(total),
                               .syncs = subject->call == CALL_SYNC};

    return offer(scan, &event);
}

static int visit_request(void *context, const struct request *request)
{
    const struct scan *scan = context;
    int err = 0;

    for (size_t i = 0; request->counted && i < request->part_count && !err; i++) {
        const struct request_part *part = &request->parts[i];
        const struct membership *member =
            find_member(scan->ranks, request->host, part->origin->task, request->time_ns);
        struct rank_io io = {
            .requests = part->largest,
            .device_read_bytes = request->op == OP_READ ? part->bytes : 0,
            .device_write_bytes = request->op == OP_WRITE ? part->bytes : 0,
            .latency_ns = part->latency_ns,
        };

        if (member)
            err = offer(scan, &(struct rank_event){member->index, part->origin->file, io,
                                                   .cause = part->origin->cause});
    }
    return err;
}

int ranks__scan(const struct ranks *ranks, const struct query *query, struct rows *rows,
                rank_visitor visit, void *context)
{
    bool left_out = false;
    struct scan scan = {ranks, visit, context, filter__kinds(&query->filter) & FILTER_FILE,
                        &left_out};

    if (!ranks->list.count)
        return 0;
    int err = calls__each_total(query->session, &query->filter, visit_calls, &scan);

    if (!err)
        err = requests__scan(query->session, &query->filter, REQUESTS_BEGUN, visit_request, &scan,
                             sizeof(scan), 1);
    if (left_out)
        rows__remark(rows, "The loading of libraries is left out; --file '*' takes it in.");
    return err;
}

bool host__has_calls(const struct session *session, u32 host)
{
    return session__fact(session, host, CALLS_FACT);
}

bool host__has_requests(const struct session *session, u32 host)
{
    const struct fact_record *traced = session__fact(session, host, "block_tracing");

    return traced && traced->number;
}

void rank_io__add(struct rank_io *into, const struct rank_io *from)
{
    into->calls += from->calls;
    into->read_bytes += from->read_bytes;
    into->write_bytes += from->write_bytes;
    into->call_ns += from->call_ns;
    into->requests += from->requests;
    into->device_read_bytes += from->device_read_bytes;
    into->device_write_bytes += from->device_write_bytes;
    into->latency_ns += from->latency_ns;
}

void rank_io__cells(const struct rank_io *io, bool calls, bool requests, struct cell *cells)
{
    const u64 of_calls[] = {io->calls, io->read_bytes, io->write_bytes, io->call_ns};
    const u64 of_requests[] = {io->requests, io->device_read_bytes, io->device_write_bytes,
                               io->latency_ns};

    for (size_t i = 0; i < ARRAY_SIZE(of_calls); i++)
        *cells++ = calls ? cell__number((s64)of_calls[i]) : (struct cell){0};
    for (size_t i = 0; i < ARRAY_SIZE(of_requests); i++)
        *cells++ = requests ? cell__number((s64)of_requests[i]) : (struct cell){0};
}
