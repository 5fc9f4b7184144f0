/* The `slow` view: requests, with what was ahead of them and who waited for them. */
#include "correlate/waits/why.h"
#include "diskio/report/requests_view.h"
#include "diskio/report/totals.h"
#include "query/container_columns.h"

enum {
    WHY = REQUEST_COLUMN_COUNT,
    AHEAD,
    AHEAD_PID,
    AHEAD_CAUSE,
    WAITER,
    WAITER_PID,
    WAITER_TID,
    WAIT_NS,
    WAIT_BASIS,
    WAITER_STACK,
    TOTAL_NS,
    AHEAD_CONTAINER,
    COLUMN_TOTAL = AHEAD_CONTAINER + CONTAINER_COLUMN_COUNT,
};

static const struct column columns[COLUMN_TOTAL] = {
    REQUEST_COLUMNS,
    [WHY] = {"why", COLUMN_TEXT, FOLD_DROP, "where its time went, who was ahead, and who waited"},
    [AHEAD] = {"ahead", COLUMN_NUMBER, FOLD_DROP, "requests in flight on its disk when it arrived"},
    [AHEAD_PID] = {"ahead_pid", COLUMN_NUMBER, FOLD_DROP, "the process of their largest group"},
    [AHEAD_CAUSE] = {"ahead_cause", COLUMN_TEXT, FOLD_DROP, "the cause of that group"},
    [WAITER] = {"waiter", COLUMN_TEXT, FOLD_DROP, "a target's thread that waited long for it"},
    [WAITER_PID] = {"waiter_pid", COLUMN_NUMBER, FOLD_DROP, "that thread's process"},
    [WAITER_TID] = {"waiter_tid", COLUMN_NUMBER, FOLD_DROP, "that thread's id"},
    [WAIT_NS] = {"wait_ns", COLUMN_DURATION, FOLD_SUM,
                 "how long it waited for this request, in all"},
    [WAIT_BASIS] = {"wait_basis", COLUMN_TEXT, FOLD_DROP,
                    "exact if the completion woke it; else inferred"},
    [WAITER_STACK] = {"waiter_stack", COLUMN_STACK, FOLD_DROP, "the code that waited"},
    [TOTAL_NS] = {"total_ns", COLUMN_DURATION, FOLD_DROP,
                  "throttle_ns plus latency_ns, which it is ranked by"},
    [AHEAD_CONTAINER] = {"ahead_container", COLUMN_TEXT, FOLD_DROP, "the container of ahead_pid"},
    {"ahead_pod", COLUMN_TEXT, FOLD_DROP, POD_HELP},
    {"ahead_namespace", COLUMN_TEXT, FOLD_DROP, NAMESPACE_HELP},
};

enum {
    PHASES = PRIVATE_REQUEST_COLUMN_COUNT
};

static const struct column private_columns[] = {
    PRIVATE_REQUEST_COLUMNS,
    [PHASES] = {"phases", .help = "`why` without who waited, which is quicker"},
};

struct slow_rows {
    const struct session *session;
    struct rows *rows;
    bool one_layer, wants_why, wants_phases;
    struct waiters *waiters; /* NULL if no column needs them */
};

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

static int add_slow(void *context, const struct request *request, const struct queued_before *ahead)
{
    const struct slow_rows *list = context;
    struct cell cells[COLUMN_TOTAL] = {0}, private_cells[ARRAY_SIZE(private_columns)] = {0};
    struct request_cells row = {cells, private_cells};
    struct waiter waiter = {0};
    struct why why, phases;

    if (list->one_layer && (!request->counted || request->repeats_mount))
        return 0;
    request__fill(request, list->session, list->rows, &row);
    cells[TOTAL_NS] = cell__count_if(request->timed, request->throttle_ns + request->latency_ns);
    if (ahead && request->timed) {
        cells[AHEAD] = cell__count(ahead->count);
        cells[AHEAD_PID] = cell__pid(ahead->task);
        container__fill(ahead->task, cells + AHEAD_CONTAINER);
        cells[AHEAD_CAUSE] = cell__text(ahead->count ? cause_names[ahead->cause] : NULL);
    }
    if (list->waiters)
        waiter = waiters__find(list->waiters, request->record);
    if (waiter.wait)
        fill_waiter(waiter, cells);
    if (list->wants_why) {
        why__explain(&why, request, ahead);
        why__add_waiter(&why, waiter);
        cells[WHY] = cell__text(why.text);
    }
    if (list->wants_phases) {
        why__explain(&phases, request, ahead);
        private_cells[PHASES] = cell__text(phases.text);
    }
    return request__add_row(request, list->rows, &row, &cells[WAIT_NS]);
}

/* Where nothing was throttled, it would only repeat latency_ns. The index knows. */
static int hide_idle_total(const struct query *query, struct rows *rows)
{
    disk_totals_list disks;
    int err = totals__by_disk(query->session, &FILTER_ALL, &disks);
    bool throttled = false;

    vec_each(disk, &disks) {
        for (size_t op = 0; op < OP_COUNT; op++)
            throttled |= disk->ops[op].counts.throttle_ns > 0;
    }
    if (!throttled)
        rows__hide(rows, TOTAL_NS);
    disk_totals_list__free(&disks);
    return err;
}

/* Goes by the filters that the index can answer. */
static int show_containers(const struct query *query, struct rows *rows)
{
    struct filter quick = filter__only(&query->filter, FILTER_DEVICE | FILTER_TASK | FILTER_FILE);
    cost_list costs;
    int err = totals__by_origin(query->session, &quick, BY_CONTAINER, &costs);

    rows__show_containers(rows, costs__container_keys(&costs));
    vec_free(&costs);
    return err;
}

static int fill_slow(const struct query *query, struct rows *rows)
{
    struct slow_rows list = {query->session, rows, block__adds_devices(query, rows, REQ_DEVICE),
                             rows__wants(rows, WHY), rows__wants_private(rows, PHASES)};
    bool with_ahead = list.wants_why || list.wants_phases || rows__wants_any(rows, AHEAD, WAITER) ||
                      rows__wants_any(rows, AHEAD_CONTAINER, COLUMN_TOTAL);
    u64 limit = rows__needed(rows);
    int err = 0;

    block__remark_if_untraced(query, rows);
    if (query->brief && !query->with_private && rows__wants(rows, TOTAL_NS))
        err = hide_idle_total(query, rows);
    if (!err && query->brief && !query->with_private)
        err = show_containers(query, rows);
    if (!err && (list.wants_why || rows__wants_any(rows, WAITER, TOTAL_NS)))
        err = waiters__open_for_slowest(query->session, &query->filter, limit, &list.waiters);
    if (!err)
        err = requests__slowest(query->session, &query->filter, limit, with_ahead, add_slow, &list);
    waiters__close(list.waiters);
    return err;
}

const struct view slow_view = {
    .name = "slow",
    .rank = VIEWS_FIRST + 1,
    .help = "the slowest requests, each with its file, its stack and why it was slow",
    .columns = columns,
    .column_count = COLUMN_TOTAL,
    .late_count = CONTAINER_COLUMN_COUNT,
    .private_columns = private_columns,
    .private_count = ARRAY_SIZE(private_columns),
    .text_columns =
        "total_ns,latency_ns,time_ns,device,op,bytes,status,process,cause,file,stack,why",
    .grid_columns = REQUEST_GRID_COLUMNS,
    .filters = FILTER_ANY,
    .fill = fill_slow,
};
