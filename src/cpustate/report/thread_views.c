/* The `threads` and `thread-timeline` views. */
#include "base/idmap.h"
#include "query/groups.h"
#include "query/spans.h"
#include "query/view.h"
#include "result/records/waits.h"

#define MAX_ROWS 2000000
#define DEFAULT_INTERVALS 100
#define SHORTEST_DEFAULT_NS (100 * NS_PER_MS)

struct thread_row {
    u32 host;
    const struct task_record *task;
    s64 time_ns;
    u64 duration_ns, running_ns, runnable_ns, iowait_ns;
};

struct thread_table {
    const struct query *query;
    s64 interval_ns; /* 0 for one row for each thread */
    struct idmap rows;
    bool by_title;
};

static int add_part(struct thread_table *table, struct thread_row key,
                    const struct thread_span_record *thread, struct span part)
{
    const char *name = key.task->thread;
    u64 hash =
        hash_add(hash_add(titled_process_key(key.host, key.task, table->by_title), key.task->tid),
                 hash_bytes(name, strlen(name)));
    struct thread_row *row = idmap__put(&table->rows, hash_add(hash, key.time_ns));
    double share = (double)(part.end_ns - part.begin_ns) / (double)thread->duration_ns;

    if (!row)
        return fail_memory();
    if (!row->task)
        *row = key;
    row->task = task__later(row->task, key.task);
    if (table->rows.count > MAX_ROWS)
        return fail(-E2BIG, "more than %d rows: give a longer interval, a time range or a process",
                    MAX_ROWS);
    row->duration_ns += part.end_ns - part.begin_ns;
    row->running_ns += share_of(thread->running_ns, share);
    row->runnable_ns += share_of(thread->runnable_ns, share);
    row->iowait_ns += share_of(thread->iowait_ns, share);
    return 0;
}

static int add_span(void *context, const void *record, u32 host)
{
    const struct thread_span_record *thread = record;
    struct thread_table *table = context;
    const struct filter *filter = &table->query->filter;
    struct thread_row key = {host, spans__task(table->query->session, filter, thread->task)};
    struct span span = span__clip(span__of(thread->time_ns, thread->duration_ns), filter);
    s64 interval_ns = table->interval_ns, origin_ns = MAX(filter->from_ns, 0);
    int err = 0;

    if (!key.task || span.end_ns <= span.begin_ns)
        return 0;
    if (!interval_ns)
        return add_part(table, key, thread, span);
    span.end_ns = MIN(span.end_ns, session__end(table->query->session) + interval_ns);
    for (s64 at_ns = MAX(span.begin_ns, origin_ns); !err && at_ns < span.end_ns;
         at_ns = key.time_ns + interval_ns) {
        key.time_ns = at_ns - (at_ns - origin_ns) % interval_ns;
        err = add_part(table, key, thread,
                       (struct span){at_ns, MIN(span.end_ns, key.time_ns + interval_ns)});
    }
    return err;
}

/* `threads` has all but the first. */
static const struct column columns[] = {
    {"time_ns", COLUMN_TIME, FOLD_MIN, "the start of the interval"},
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process"},
    {"tid", COLUMN_NUMBER, FOLD_DROP, "the thread"},
    {"process", COLUMN_TEXT, FOLD_DROP, "the process's name"},
    {"thread", COLUMN_TEXT, FOLD_DROP, "the thread's name"},
    {"running_ns", COLUMN_DURATION, FOLD_SUM, "time on a CPU"},
    {"runnable_ns", COLUMN_DURATION, FOLD_SUM, "time waiting for a CPU"},
    {"iowait_ns", COLUMN_DURATION, FOLD_SUM, "time blocked on I/O"},
    {"sleep_ns", COLUMN_DURATION, FOLD_SUM, "time asleep for any other reason"},
};

static int fill(const struct query *query, struct rows *rows, s64 interval_ns)
{
    struct thread_table table = {query, interval_ns, IDMAP(struct thread_row),
                                 rows__finer_keys(rows) & BY_TITLE};
    int err = spans__scan(query->session, &thread_span_type, &query->filter, add_span, &table);
    const struct thread_row *row;

    remark_unavailable(query, rows, WAITS_TOPIC);
    idmap_each(row, &table.rows) {
        u64 awake_ns = row->running_ns + row->runnable_ns + row->iowait_ns;
        struct cell cells[] = {
            cell__number(row->time_ns),
            cell__pid(row->task),
            cell__tid(row->task),
            cell__process(row->task),
            cell__text(row->task->thread),
            cell__number(row->running_ns),
            cell__number(row->runnable_ns),
            cell__number(row->iowait_ns),
            cell__number(row->duration_ns - MIN(row->duration_ns, awake_ns)),
        };

        err = err ? err : rows__add(rows, row->host, cells + !interval_ns);
    }
    idmap__free(&table.rows);
    return err;
}

static int fill_threads(const struct query *query, struct rows *rows)
{
    return fill(query, rows, 0);
}

static int fill_timeline(const struct query *query, struct rows *rows)
{
    s64 span_ns = MIN(query->filter.to_ns, session__duration(query->session)) -
                  MAX(query->filter.from_ns, session__begin(query->session));
    s64 interval_ns = SHORTEST_DEFAULT_NS;

    while (span_ns / interval_ns > DEFAULT_INTERVALS)
        interval_ns *= 10;
    return fill(query, rows,
                query->interval_ns > 0 ? MIN(query->interval_ns, SPAN_LIMIT) : interval_ns);
}

const struct view threads_view = {
    .name = "threads",
    .rank = VIEWS_THREADS,
    .help = "each thread's time running, runnable, blocked on I/O and asleep",
    .columns = columns + 1,
    .column_count = ARRAY_SIZE(columns) - 1,
    .sort = "iowait_ns,running_ns,tid",
    .filters = FILTER_TASK | FILTER_TIME,
    .fill = fill_threads,
};

const struct view thread_timeline_view = {
    .name = "thread-timeline",
    .rank = VIEWS_TIME + 1,
    .help = "the times of `threads` for each interval",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .sort = "+time_ns,pid,tid",
    .filters = FILTER_TASK | FILTER_TIME,
    .has_intervals = true,
    .fill = fill_timeline,
};
