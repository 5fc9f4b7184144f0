/* The `wait-trace` view: single waits, with the requests that they waited for. */
#include "correlate/waits/waiters.h"
#include "diskio/report/requests.h"
#include "query/view.h"
#include "result/records/waits.h"

/* The requests of one wait, and the one that took up most of it. */
struct awaited_requests {
    u64 requests, wait_ns;
    const struct disk_record *disk;
    s64 sector;
    u64 throttle_ns, latency_ns;
    u8 op, basis;
    bool for_tag;
};

struct wait_links {
    struct waiters *waiters;
    const struct wait *waits;
    struct awaited_requests *awaited; /* one for each wait */
    const struct request *request;
};

static void link_wait(void *context, struct waiter waiter)
{
    const struct wait_links *links = context;
    const struct request *request = links->request;
    struct awaited_requests *awaited = &links->awaited[waiter.wait - links->waits];

    /* A wait for a tag is for the thread's own request, not for the one that gave the tag up. */
    bool leads =
        waiter.for_tag == awaited->for_tag ? waiter.wait_ns > awaited->wait_ns : waiter.for_tag;

    if (++awaited->requests == 1 || leads)
        *awaited =
            (struct awaited_requests){awaited->requests, waiter.wait_ns,       request->disk,
                                      request->sector,   request->throttle_ns, request->latency_ns,
                                      request->op,       waiter.basis,         waiter.for_tag};
}

static int link_request(void *context, const struct request *request)
{
    struct wait_links *links = context;

    links->request = request;
    if (request->counted)
        waiters__each(links->waiters, request->record, link_wait, links);
    return 0;
}

enum {
    TIME,
    PID,
    TID,
    PROCESS,
    KIND,
    WAIT,
    FINISHED,
    REQUESTS,
    DEVICE,
    OP,
    SECTOR,
    LATENCY,
    BASIS,
    STACK,
    THROTTLE,
    COLUMNS
};

static const struct column columns[COLUMNS] = {
    [TIME] = {"time_ns", COLUMN_TIME, FOLD_MIN, "when the thread blocked"},
    [PID] = {"pid", COLUMN_NUMBER, FOLD_DROP, "the process"},
    [TID] = {"tid", COLUMN_NUMBER, FOLD_DROP, "the thread"},
    [PROCESS] = {"process", COLUMN_TEXT, FOLD_DROP, "the process's name"},
    [KIND] = {"kind", COLUMN_TEXT, FOLD_DROP, "as in `waits`"},
    [WAIT] = {"wait_ns", COLUMN_DURATION, FOLD_SUM, "time until its wake-up"},
    [FINISHED] = {"finished", COLUMN_BOOL, FOLD_DROP,
                  "false if it still waited when recording ended"},
    [REQUESTS] = {"requests", COLUMN_COUNT, FOLD_SUM, "recorded requests that it waited for"},
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP,
                "the device of the one that took up most of the wait"},
    [OP] = {"op", COLUMN_TEXT, FOLD_DROP, "that request's operation"},
    [SECTOR] = {"sector", COLUMN_NUMBER, FOLD_DROP, "its first sector"},
    [LATENCY] = {"latency_ns", COLUMN_DURATION, FOLD_MAX, "its latency"},
    [BASIS] = {"basis", COLUMN_TEXT, FOLD_DROP,
               "exact if its completion woke the thread; else inferred"},
    [STACK] = {"stack", COLUMN_STACK, FOLD_DROP, "the code that waited"},
    [THROTTLE] = {"throttle_ns", COLUMN_DURATION, FOLD_MAX,
                  "that request's wait before it existed"},
};

static const struct column private_columns[] = {{"thread", .help = "the name of the thread"}};

static int add_row(const struct query *query, struct rows *rows, const struct wait *wait,
                   const struct awaited_requests *awaited)
{
    const struct filter *filter = &query->filter;
    s64 wait_ns = wait->end_ns - wait->begin_ns;

    if (!filter__task(filter, wait->task) || !filter__stack(filter, wait->stack) ||
        !filter__time(filter, wait->begin_ns) || wait_ns < filter->slower_than_ns ||
        wait_ns >= filter->faster_than_ns)
        return 0;
    struct cell cells[COLUMNS] = {
        [TIME] = cell__number(wait->begin_ns),
        [PID] = cell__pid(wait->task),
        [TID] = cell__tid(wait->task),
        [PROCESS] = cell__process(wait->task),
        [KIND] = cell__text(wait_kind__name(wait->kind)),
        [WAIT] = cell__number(wait_ns),
        [FINISHED] = cell__number(!(wait->flags & WAIT_UNFINISHED)),
        [REQUESTS] = cell__number(awaited->requests),
        [STACK] = cell__stack(wait->stack),
    };

    if (awaited->requests) {
        cells[DEVICE] = cell__text(awaited->disk ? awaited->disk->name : NULL);
        cells[OP] = cell__text(op_names[awaited->op]);
        cells[SECTOR] = cell__count_if(awaited->sector >= 0, awaited->sector);
        cells[LATENCY] = cell__number(awaited->latency_ns);
        cells[THROTTLE] = cell__count_if(awaited->throttle_ns, awaited->throttle_ns);
        cells[BASIS] = cell__text(basis_names[awaited->basis]);
    }
    return rows__add_private(rows, wait->host, cells,
                             (struct cell[]){cell__text(wait->task ? wait->task->thread : NULL)});
}

static int fill(const struct query *query, struct rows *rows)
{
    struct wait_links links = {0};
    size_t count;
    int err = waiters__open(query->session, &links.waiters);

    if (err)
        return err;
    remark_unavailable(query, rows, WAITS_TOPIC);
    rows__remark(rows, "Only long waits are kept singly; `waits` counts them all.");
    links.waits = waiters__all(links.waiters, &count);
    links.awaited = calloc(count + 1, sizeof(*links.awaited));
    if (!links.awaited)
        err = fail_memory();
    else if (count && (rows__wants_any(rows, REQUESTS, STACK) || rows__wants(rows, THROTTLE)))
        err = requests__scan(query->session, &FILTER_ALL, REQUESTS_BEGUN, link_request, &links,
                             sizeof(links), 1);
    for (size_t i = 0; !err && i < count; i++)
        err = add_row(query, rows, &links.waits[i], &links.awaited[i]);
    free(links.awaited);
    waiters__close(links.waiters);
    return err;
}

const struct view wait_trace_view = {
    .name = "wait-trace",
    .rank = VIEWS_THREADS + 1,
    .help = "each long I/O wait, with the requests that it waited for",
    .columns = columns,
    .column_count = COLUMNS,
    .private_columns = private_columns,
    .private_count = ARRAY_SIZE(private_columns),
    .trace_columns = "kind",
    .text_columns =
        "time_ns,tid,process,kind,wait_ns,requests,device,op,throttle_ns,latency_ns,stack",
    .filters = FILTER_TASK | FILTER_FUNCTION | FILTER_DURATION | FILTER_TIME,
    .fill = fill,
};
