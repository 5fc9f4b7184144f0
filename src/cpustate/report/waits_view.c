/* The `waits` view. */
#include "result/records/waits.h"

#include "base/pool.h"
#include "query/groups.h"
#include "query/spans.h"
#include "query/view.h"

struct wait_row {
    u32 host;
    const struct task_record *task;
    const struct stack *stack;
    const char *kind;
    double count;
    u64 wait_ns, max_ns;
};

struct wait_table {
    const struct query *query;
    bool by_thread, by_title;
    struct pool keys; /* they hold addresses, so rows go by arrival instead */
    VEC(struct wait_row) rows;
};

static int add_total(void *context, const void *record, u32 host)
{
    const struct wait_total_record *total = record;
    struct wait_table *table = context;
    const struct query *query = table->query;
    struct wait_row key = {host, spans__task(query->session, &query->filter, total->task),
                           session__stack(query->session, total->stack),
                           wait_kind__name(total->kind)};
    double share = span__share(span__of(total->time_ns, total->duration_ns), &query->filter);

    if (!key.task || share <= 0 || !filter__stack(&query->filter, key.stack))
        return 0;
    u64 hash = hash_add(
        hash_add(titled_process_key(host, key.task, table->by_title), (uintptr_t)key.stack),
        (uintptr_t)key.kind);
    const u64 words[] = {hash, table->by_thread ? key.task->tid : 0};
    long number = pool__add(&table->keys, words, sizeof(words));

    if (number < 0 || ((size_t)number == table->rows.count && vec_push(&table->rows, key)))
        return fail_memory();
    struct wait_row *row = &table->rows.items[number];

    row->task = task__later(row->task, key.task);
    row->count += share * (double)total->count;
    row->wait_ns += share_of(total->wait_ns, share);
    row->max_ns = MAX(row->max_ns, total->max_ns);
    return 0;
}

enum {
    PID,
    TID,
    PROCESS,
    THREAD,
    KIND,
    COUNT,
    WAIT,
    MAX_WAIT,
    STACK,
    COLUMNS
};

static const struct column columns[COLUMNS] = {
    [PID] = {"pid", COLUMN_NUMBER, FOLD_DROP, "the process"},
    [TID] = {"tid", COLUMN_NUMBER, FOLD_DROP,
             "the thread; naming it gives each thread its own rows"},
    [PROCESS] = {"process", COLUMN_TEXT, FOLD_DROP, "the process's name"},
    [THREAD] = {"thread", COLUMN_TEXT, FOLD_DROP, "the thread's name; likewise"},
    [KIND] = {"kind", COLUMN_TEXT, FOLD_DROP, "read, write, sync, fault, aio, io_uring or other"},
    [COUNT] = {"count", COLUMN_COUNT, FOLD_SUM, "times that a thread blocked here"},
    [WAIT] = {"wait_ns", COLUMN_DURATION, FOLD_SUM, "time from blocking to wake-up, summed"},
    [MAX_WAIT] = {"max_ns", COLUMN_DURATION, FOLD_MAX, "the longest wait"},
    [STACK] = {"stack", COLUMN_STACK, FOLD_DROP, "the code that waited"},
};

static int fill(const struct query *query, struct rows *rows)
{
    rows__hide(rows, TID);
    rows__hide(rows, THREAD);
    struct wait_table table = {query, rows__wants(rows, TID) || rows__wants(rows, THREAD),
                               rows__finer_keys(rows) & BY_TITLE};
    int err = spans__scan(query->session, &wait_total_type, &query->filter, add_total, &table);

    remark_unavailable(query, rows, WAITS_TOPIC);
    vec_each(row, &table.rows) {
        struct cell cells[COLUMNS] = {
            [PID] = cell__pid(row->task),
            [TID] = cell__tid(row->task),
            [PROCESS] = cell__process(row->task),
            [THREAD] = cell__text(row->task->thread),
            [KIND] = cell__text(row->kind),
            [COUNT] = cell__number((s64)MIN(MAX(row->count + 0.5, 1), (double)SPAN_LIMIT)),
            [WAIT] = cell__number(row->wait_ns),
            [MAX_WAIT] = cell__number(row->max_ns),
            [STACK] = cell__stack(row->stack),
        };

        err = err ? err : rows__add(rows, row->host, cells);
    }
    pool__free(&table.keys);
    vec_free(&table.rows);
    return err;
}

const struct view waits_view = {
    .name = "waits",
    .rank = VIEWS_FIRST + 3,
    .help = "the stacks at which threads were blocked on I/O",
    .columns = columns,
    .column_count = COLUMNS,
    .sort = "wait_ns,pid",
    .filters = FILTER_TASK | FILTER_FUNCTION | FILTER_TIME,
    .fill = fill,
};
