/* Single calls: the `call-trace` view, and `call-requests`, which pairs them with requests. */
#include <string.h>

#include "calls/report/cells.h"
#include "correlate/calls/call_join.h"

#define MAX_ERRNO 4095

enum {
    TIME,
    PID,
    TID,
    PROCESS,
    CALL,
    SYSCALL,
    FILE_NAME,
    OFFSET,
    SIZE,
    BYTES,
    RESULT,
    ERROR,
    DURATION,
    PATTERN,
    NEW_FILE,
    STACK,
    CALL_COLUMN_COUNT,
};

/* clang-format off */
#define CALL_COLUMNS(sum) \
    {"time_ns", COLUMN_TIME, FOLD_DROP, "when the call began"}, \
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process"}, \
    {"tid", COLUMN_NUMBER, FOLD_DROP, "the thread"}, \
    {"process", COLUMN_TEXT, FOLD_DROP, "the name of the process"}, \
    {"call", COLUMN_TEXT, FOLD_DROP, "open, close, read, write, seek, sync, stat..."}, \
    {"syscall", COLUMN_TEXT, FOLD_DROP, "the exact call"}, \
    {"file", COLUMN_PATH, FOLD_DROP, "the file"}, \
    {"offset", COLUMN_NUMBER, FOLD_DROP, "where in the file; for a seek, the new position"}, \
    {"size", COLUMN_BYTES, sum, "bytes asked for; the length of a truncate, allocate or mmap"}, \
    {"bytes", COLUMN_BYTES, sum, "bytes read or written"}, \
    {"result", COLUMN_NUMBER, FOLD_DROP, "what it returned, or minus errno; 0 for an mmap"}, \
    {"error", COLUMN_TEXT, FOLD_DROP, "the name of that errno"}, \
    {"duration_ns", COLUMN_DURATION, sum, "time in the call"}, \
    {"pattern", COLUMN_TEXT, FOLD_DROP, "sequential, strided or random"}, \
    {"new_file", COLUMN_PATH, FOLD_DROP, "the new name, for a rename or a link"}, \
    {"stack", COLUMN_STACK, FOLD_DROP, "the calling code"}
/* clang-format on */

enum {
    REQUESTS = CALL_COLUMN_COUNT,
    DEVICE_BYTES,
    DEVICE_TIME,
};

static const struct column trace_columns[] = {
    CALL_COLUMNS(FOLD_SUM),
    {"requests", COLUMN_COUNT, FOLD_SUM, "block requests joined to the call"},
    {"device_bytes", COLUMN_BYTES, FOLD_SUM, "the call's bytes of those requests"},
    {"device_ns", COLUMN_DURATION, FOLD_SUM, "the device's time for those bytes"},
};

static const struct column pair_columns[] = {
    CALL_COLUMNS(FOLD_DROP),
    {"link", COLUMN_TEXT, FOLD_DROP, "during the call; later, by writeback; or forced out by it"},
    {"request_time_ns", COLUMN_TIME, FOLD_DROP, "the request's time_ns"},
    {"device", COLUMN_TEXT, FOLD_DROP, "its device"},
    {"op", COLUMN_TEXT, FOLD_DROP, "its operation"},
    {"sector", COLUMN_NUMBER, FOLD_DROP, "its first sector"},
    {"cause", COLUMN_TEXT, FOLD_DROP, "why it was made"},
    {"latency_ns", COLUMN_DURATION, FOLD_MAX, "its latency"},
    {"device_bytes", COLUMN_BYTES, FOLD_SUM, "the call's bytes of it"},
    {"device_ns", COLUMN_DURATION, FOLD_SUM, "the device's time for those bytes"},
};

static const struct column private_trace_columns[] = {{"thread", .help = "the name of the thread"}};
static const struct column private_pair_columns[] = {
    {"call_number", .help = "the call's place in `call-trace` under the same filter, from 0"},
    {"request_id", .help = "the request's id in `requests`"},
};

static const char *pattern_name(u32 flags)
{
    return flags & CALL_SEQUENTIAL ? "sequential"
           : flags & CALL_STRIDED  ? "strided"
           : flags & CALL_RANDOM   ? "random"
                                   : NULL;
}

static void call_cells(const struct session *session, const struct listed_call *listed,
                       struct cell *cells)
{
    const struct call_record *call = &listed->record;
    struct group_member member = call__member(session, call, listed->host);
    bool timed = !(call->flags & CALL_UNTIMED);
    bool failed = call->result < 0 && call->result >= -MAX_ERRNO;

    cells[TIME] = cell__number(call->time_ns);
    cells[PID] = cell__pid(member.task);
    cells[TID] = cell__tid(member.task);
    cells[PROCESS] = cell__process(member.task);
    cells[CALL] = cell__text(call__name(member.call));
    cells[SYSCALL] = cell__text(syscall__name(member.syscall));
    cells[FILE_NAME] = cell__file(member.file);
    cells[OFFSET] = cell__count_if(call->flags & CALL_HAS_OFFSET, call->offset);
    cells[SIZE] = cell__count_if(
        call->size || call__moves_data(call->call) || call->call == CALL_TRUNCATE, call->size);
    cells[BYTES] = cell__count(call__bytes(call));
    cells[RESULT] = timed ? cell__number(call->result) : (struct cell){0};
    cells[ERROR] = cell__text(failed ? strerrorname_np((int)-call->result) : NULL);
    cells[DURATION] = cell__count_if(timed, call->duration_ns);
    cells[PATTERN] = cell__text(pattern_name(call->flags));
    cells[NEW_FILE] = cell__file(session__file(session, call->new_file));
    cells[STACK] = cell__stack(member.stack);
}

static void begin(const struct query *query, struct rows *rows)
{
    if (call_view__begin(query, rows) == CALL_DETAIL_SUMMARY)
        rows__remark(rows, "Only calls that were slow, or that submitted block I/O before they "
                           "returned, were kept; --calls trace keeps every call.");
}

struct caused_requests {
    u64 requests, bytes, device_ns;
    u64 last_request;
    bool untimed; /* one of them is, so their sum is unknown */
};

static int add_link(void *context, const struct call_link *link)
{
    struct caused_requests *caused = (struct caused_requests *)context + link->call;

    caused->requests += caused->last_request != link->request_number;
    caused->last_request = link->request_number;
    caused->bytes += link->bytes;
    caused->device_ns += link->device_ns;
    caused->untimed |= !link->request->timed;
    return 0;
}

static bool has_requests(const struct session *session, u32 host)
{
    for (size_t i = 0; i < session__disk_count(session); i++) {
        if (id__host(session__disk_at(session, i)->id) == host)
            return true;
    }
    return session__fact(session, host, "devices");
}

static int send_calls(const struct query *query, struct rows *rows, const call_list *calls,
                      const struct caused_requests *caused)
{
    bool joined[MAX_HOSTS];
    int err = 0;

    for (u32 host = 0; host < session__host_count(query->session); host++)
        joined[host] = caused && has_requests(query->session, host);
    for (size_t i = 0; !err && i < calls->count; i++) {
        struct cell cells[ARRAY_SIZE(trace_columns)] = {0};

        call_cells(query->session, &calls->items[i], cells);
        if (caused && joined[calls->items[i].host]) {
            cells[REQUESTS] = cell__count(caused[i].requests);
            cells[DEVICE_BYTES] = cell__count(caused[i].bytes);
            cells[DEVICE_TIME] = cell__count_if(!caused[i].untimed, caused[i].device_ns);
        }
        const struct task_record *task = session__task(query->session, calls->items[i].record.task);

        err = rows__add_private(rows, calls->items[i].host, cells,
                                (struct cell[]){cell__text(task ? task->thread : NULL)});
    }
    return err;
}

static int fill_trace(const struct query *query, struct rows *rows)
{
    struct caused_requests *caused = NULL;
    call_list calls = {0};

    begin(query, rows);
    int err = calls__list(query->session, &query->filter, rows__needed(rows), &calls);

    if (!err && (rows__wants(rows, REQUESTS) || rows__wants(rows, DEVICE_BYTES) ||
                 rows__wants(rows, DEVICE_TIME))) {
        caused = calloc(calls.count + 1, sizeof(*caused));
        err = caused ? calls__join(query->session, &calls, add_link, caused) : fail_memory();
    }
    if (!err)
        err = send_calls(query, rows, &calls, caused);
    free(caused);
    vec_free(&calls);
    return err;
}

const struct view call_trace_view = {
    .name = "call-trace",
    .rank = VIEWS_CALLS + 3,
    .help = "single file calls in order of time, with what they cost the device",
    .columns = trace_columns,
    .column_count = ARRAY_SIZE(trace_columns),
    .private_columns = private_trace_columns,
    .private_count = ARRAY_SIZE(private_trace_columns),
    .trace_columns = "file,offset,result",
    .text_columns = "time_ns,tid,call,offset,bytes,error,duration_ns,device_ns,file,stack",
    .filters = CALL_FILTERS | FILTER_DURATION,
    .fill = fill_trace,
};

struct pair_rows {
    const struct query *query;
    struct rows *rows;
    call_list calls;
};

static int send_pair(void *context, const struct call_link *link)
{
    static const char *const kinds[] = {"during", "later", "forced"};
    const struct request *request = link->request;
    const struct pair_rows *pairs = context;
    struct cell cells[ARRAY_SIZE(pair_columns)] = {
        [CALL_COLUMN_COUNT] = cell__text(kinds[link->kind]),
        cell__number(request->time_ns),
        cell__text(request->disk ? request->disk->name : NULL),
        cell__text(op_names[request->op]),
        cell__count_if(request->sector >= 0, request->sector),
        cell__text(cause_names[link->part->origin->cause]),
        cell__count_if(request->timed, request->latency_ns),
        cell__count(link->bytes),
        cell__count_if(request->timed, link->device_ns),
    };

    call_cells(pairs->query->session, &pairs->calls.items[link->call], cells);
    return rows__add_private(
        pairs->rows, request->host, cells,
        (struct cell[]){cell__count(link->call), cell__number((s64)request->id)});
}

static int fill_pairs(const struct query *query, struct rows *rows)
{
    struct pair_rows pairs = {query, rows};

    begin(query, rows);
    int err = calls__list(query->session, &query->filter, 0, &pairs.calls);

    if (!err)
        err = calls__join(query->session, &pairs.calls, send_pair, &pairs);
    vec_free(&pairs.calls);
    return err;
}

const struct view call_requests_view = {
    .name = "call-requests",
    .rank = VIEWS_CALLS + 4,
    .help = "each pair of a single call and a block request that it led to",
    .columns = pair_columns,
    .column_count = ARRAY_SIZE(pair_columns),
    .private_columns = private_pair_columns,
    .private_count = ARRAY_SIZE(private_pair_columns),
    .text_columns = "request_time_ns,device,op,sector,latency_ns,link,time_ns,call,offset,"
                    "duration_ns,file",
    .filters = CALL_FILTERS | FILTER_DURATION,
    .fill = fill_pairs,
};
