/* The `requests` and `slow` views. */
#include <string.h>

#include "views/block/common.h"
#include "views/block/why.h"

enum {
    TIME,
    DEVICE,
    OP,
    SECTOR,
    BYTES,
    THROTTLE_NS,
    QUEUE_NS,
    DEVICE_NS,
    LATENCY_NS,
    STATUS,
    ORIGIN,
    OFFSET = ORIGIN + ORIGIN_COLUMN_COUNT,
    ORIGINS,
    SUBMITTER,
    SUBMITTER_TID,
    CPU,
    FLAGS,
    REQUEUES,
    BIOS,
    /* Only in `slow`. */
    WHY,
    AHEAD,
    AHEAD_PID,
    AHEAD_CAUSE,
    WAITER,
    WAITER_PID,
    WAITER_TID,
    WAIT_NS,
    WAIT_BASIS,
    WAITER_STACK,
    COLUMN_TOTAL,
};

static const struct column columns[COLUMN_TOTAL] = {
    [TIME] = {"time_ns", COLUMN_TIME, FOLD_DROP, "when the request was allocated"},
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "the kernel's name of the whole disk"},
    [OP] = {"op", COLUMN_TEXT, FOLD_DROP, "read, write, discard, flush or other"},
    [SECTOR] = {"sector", COLUMN_NUMBER, FOLD_DROP, "in 512-byte units from the disk's start"},
    [BYTES] = {"bytes", COLUMN_BYTES, FOLD_SUM, "its size"},
    [THROTTLE_NS] = {"throttle_ns", COLUMN_DURATION, FOLD_SUM,
                     "an inferred wait before it existed"},
    [QUEUE_NS] = {"queue_ns", COLUMN_DURATION, FOLD_SUM, "from allocation to issue"},
    [DEVICE_NS] = {"device_ns", COLUMN_DURATION, FOLD_SUM, "from issue to final completion"},
    [LATENCY_NS] = {"latency_ns", COLUMN_DURATION, FOLD_SUM, "queue_ns plus device_ns"},
    [STATUS] = {"status", COLUMN_TEXT, FOLD_DROP, "ok, unfinished, or an errno name"},
    [ORIGIN] = ORIGIN_COLUMNS,
    [OFFSET] = {"offset", COLUMN_NUMBER, FOLD_DROP, "the origin's byte offset in its file"},
    [ORIGINS] = {"origins", COLUMN_NUMBER, FOLD_DROP, "how many it has; the largest is shown"},
    [SUBMITTER] = {"submitter", COLUMN_TEXT, FOLD_DROP,
                   "the thread that gave it to the block layer"},
    [SUBMITTER_TID] = {"submitter_tid", COLUMN_NUMBER, FOLD_DROP, "that thread's id"},
    [CPU] = {"cpu", COLUMN_NUMBER, FOLD_DROP, "the CPU that submitted it"},
    [FLAGS] = {"flags", COLUMN_TEXT, FOLD_DROP, "sync, meta, fua, preflush, readahead, zeroes..."},
    [REQUEUES] = {"requeues", COLUMN_NUMBER, FOLD_DROP, "times that the driver gave it back"},
    [BIOS] = {"bios", COLUMN_NUMBER, FOLD_DROP, "how many bios were merged into it"},
    [WHY] = {"why", COLUMN_TEXT, FOLD_DROP, "where its time went, who was ahead, and who waited"},
    [AHEAD] = {"ahead", COLUMN_NUMBER, FOLD_DROP, "earlier requests still in flight on its disk"},
    [AHEAD_PID] = {"ahead_pid", COLUMN_NUMBER, FOLD_DROP, "the process of their largest group"},
    [AHEAD_CAUSE] = {"ahead_cause", COLUMN_TEXT, FOLD_DROP, "the cause of that group"},
    [WAITER] = {"waiter", COLUMN_TEXT, FOLD_DROP, "a target's thread that waited long for it"},
    [WAITER_PID] = {"waiter_pid", COLUMN_NUMBER, FOLD_DROP, "that thread's process"},
    [WAITER_TID] = {"waiter_tid", COLUMN_NUMBER, FOLD_DROP, "that thread's id"},
    [WAIT_NS] = {"wait_ns", COLUMN_DURATION, FOLD_SUM, "how long it waited for this request"},
    [WAIT_BASIS] = {"wait_basis", COLUMN_TEXT, FOLD_DROP,
                    "exact if the completion woke it; else inferred"},
    [WAITER_STACK] = {"waiter_stack", COLUMN_STACK, FOLD_DROP, "the code that waited"},
};

struct listing {
    const struct session *session;
    struct rows *rows;
    bool one_layer, wants_why;
    struct waiters *waiters; /* NULL if no column needs them */
};

static const char *name_flags(char text[static 96], u16 flags)
{
    static const struct {
        enum request_flags flag;
        const char *name;
    } names[] = {
        {REQUEST_SYNC, "sync"},
        {REQUEST_META, "meta"},
        {REQUEST_FUA, "fua"},
        {REQUEST_PREFLUSH, "preflush"},
        {REQUEST_READAHEAD, "readahead"},
        {REQUEST_ZEROES, "zeroes"},
        {REQUEST_NOT_ISSUED, "not-issued"},
        {REQUEST_CGROUP_THROTTLED, "cgroup-throttled"},
    };
    char *end = text;

    *end = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (flags & names[i].flag)
            end = stpcpy(stpcpy(end, end == text ? "" : "+"), names[i].name);
    }
    return text;
}

static struct cell known_if(bool known, u64 number)
{
    return known ? cell__count(number) : (struct cell){0};
}

static void fill_waiter(struct waiter waiter, struct cell *cells)
{
    const struct task_record *task = waiter.wait->task;

    cells[WAITER] = cell__text(task ? task->thread : NULL);
    cells[WAITER_PID] = cell__pid(task);
    cells[WAITER_TID] = cell__tid(task);
    cells[WAIT_NS] = cell__count(waiter.wait_ns);
    cells[WAIT_BASIS] = cell__text(basis_names[waiter.basis]);
    cells[WAITER_STACK] = cell__stack(waiter.wait->stack);
}

static int add_slow(void *context, const struct request *request, const struct ahead *ahead)
{
    const struct listing *listing = context;
    const struct request_record *record = request->record;
    const struct task_record *submitter = session__task(listing->session, record->submitter);
    const struct request_part *part = request->parts;
    struct waiter waiter = {0};
    char flags[96];
    struct why why;

    if (listing->one_layer && !request->counted)
        return 0;
    struct cell cells[COLUMN_TOTAL] = {
        [TIME] = cell__number(request->time_ns),
        [DEVICE] = cell__disk(request->disk),
        [OP] = cell__text(op_names[request->op]),
        [SECTOR] = known_if(request->op != OP_FLUSH && record->sector <= INT64_MAX, record->sector),
        [BYTES] = cell__number(record->bytes),
        [THROTTLE_NS] = known_if(request->throttle_ns, request->throttle_ns),
        [QUEUE_NS] = known_if(request->timed, request->queue_ns),
        [DEVICE_NS] = known_if(request->timed, request->device_ns),
        [LATENCY_NS] = known_if(request->timed, request->latency_ns),
        [STATUS] = cell__text(request__status(request)),
        [OFFSET] = known_if(part->offset >= 0, part->offset),
        [ORIGINS] = cell__count(MAX(record->part_origins.count, request->part_count)),
        [SUBMITTER] = cell__text(submitter ? submitter->thread : NULL),
        [SUBMITTER_TID] = cell__tid(submitter),
        [CPU] = cell__number(record->cpu),
        [FLAGS] = cell__text(name_flags(flags, record->flags)),
        [REQUEUES] = cell__number(record->requeues),
        [BIOS] = known_if(record->bios, record->bios),
    };

    origin__fill(part->origin, listing->rows, ORIGIN, cells);
    if (ahead) {
        cells[AHEAD] = cell__count(ahead->count);
        cells[AHEAD_PID] = cell__pid(ahead->task);
        cells[AHEAD_CAUSE] = cell__text(ahead->count ? cause_names[ahead->cause] : NULL);
    }
    if (listing->waiters)
        waiter = waiters__find(listing->waiters, record);
    if (waiter.wait)
        fill_waiter(waiter, cells);
    if (listing->wants_why) {
        why__explain(&why, request, ahead);
        why__add_waiter(&why, waiter);
        cells[WHY] = cell__text(why.text);
    }
    return rows__add(listing->rows, request->host, cells);
}

static int add_request(void *context, const struct request *request)
{
    return add_slow(context, request, NULL);
}

static int fill_requests(const struct query *query, struct rows *rows)
{
    struct listing listing = {query->session, rows, block__adds_devices(query, rows, DEVICE)};

    block__remark_if_untraced(query, rows);
    return requests__by_time(query->session, &query->filter, add_request, &listing);
}

static bool wants_any(const struct rows *rows, size_t first, size_t end)
{
    while (first < end && !rows__wants(rows, first))
        first++;
    return first < end;
}

static int fill_slow(const struct query *query, struct rows *rows)
{
    struct listing listing = {query->session, rows, block__adds_devices(query, rows, DEVICE),
                              rows__wants(rows, WHY)};
    bool with_ahead = listing.wants_why || wants_any(rows, AHEAD, WAITER);
    u64 limit = rows__needed(rows);
    int err = 0;

    block__remark_if_untraced(query, rows);
    if (listing.wants_why || wants_any(rows, WAITER, COLUMN_TOTAL))
        err = waiters__open_for_slowest(query->session, &query->filter, limit, &listing.waiters);
    if (!err)
        err = requests__slowest(query->session, &query->filter, limit, with_ahead, add_slow,
                                &listing);
    waiters__close(listing.waiters);
    return err;
}

const struct view requests_view = {
    .name = "requests",
    .help = "every block request by time, with its origin",
    .columns = columns,
    .column_count = WHY,
    .text_columns = "time_ns,device,op,bytes,latency_ns,status,process,cause,file,stack",
    .filters = FILTER_ANY,
    .fill = fill_requests,
};

const struct view slow_view = {
    .name = "slow",
    .help = "the slowest block requests, each with its file, its stack and why it was slow",
    .columns = columns,
    .column_count = COLUMN_TOTAL,
    .text_columns = "latency_ns,time_ns,device,op,bytes,status,process,cause,file,stack,why",
    .filters = FILTER_ANY,
    .fill = fill_slow,
};
