/* The `faults` and `fault-sites` views. */
#include "base/pool.h"
#include "query/groups.h"
#include "query/spans.h"
#include "query/view.h"
#include "result/records/cpu.h"

struct fault_row {
    u32 host;
    const struct task_record *task;
    const struct stack *stack;
    const struct file_record *file;
    bool anonymous;
    u64 minor, major;
};

struct fault_table {
    const struct query *query;
    u32 finer_keys;
    struct pool keys; /* they hold addresses, so rows go by arrival instead */
    VEC(struct fault_row) rows;
};

/* Adds to the row of a key. A process goes by its latest name. */
static int count(struct fault_table *table, u64 key, const struct fault_row *gain, double share)
{
    long number = pool__add(&table->keys, &key, sizeof(key));

    if (number < 0 ||
        ((size_t)number == table->rows.count && vec_push(&table->rows, (struct fault_row){0})))
        return fail_memory();
    struct fault_row *row = &table->rows.items[number];
    u64 minor = row->minor + share_of(gain->minor, share);
    u64 major = row->major + share_of(gain->major, share);

    *row = *gain;
    row->minor = minor;
    row->major = major;
    return 0;
}

static int count_process(void *context, const void *record, u32 host)
{
    const struct faults_record *faults = record;
    struct fault_table *table = context;
    const struct query *query = table->query;
    struct fault_row gain = {host, spans__task(query->session, &query->filter, faults->task),
                             .minor = faults->minor, .major = faults->major};
    double share = span__share(span__of(faults->time_ns, faults->duration_ns), &query->filter);

    if (!gain.task || share <= 0)
        return 0;
    return count(table, hash_add(hash_add(host, faults->birth), gain.task->pid), &gain, share);
}

static int count_site(void *context, const void *record, u32 host)
{
    const struct fault_site_record *site = record;
    struct fault_table *table = context;
    const struct query *query = table->query;
    struct fault_row gain = {
        .host = host,
        .task = spans__task(query->session, &query->filter, site->task),
        .stack = session__stack(query->session, site->stack),
        .file = session__file(query->session, site->file),
        .anonymous = site->anonymous,
        .minor = site->minor,
        .major = site->major,
    };
    double share = span__share(span__of(site->time_ns, site->duration_ns), &query->filter);

    if (!gain.task || share <= 0 || !filter__stack(&query->filter, gain.stack) ||
        !filter__file(&query->filter, gain.file))
        return 0;
    u64 key = hash_add(titled_process_key(host, gain.task, table->finer_keys & BY_TITLE),
                       (uintptr_t)gain.stack);

    if (gain.file && table->finer_keys & BY_DIRECTORY)
        key = hash_add(key, (uintptr_t)file__directory(gain.file));
    key = hash_add(key, gain.file ? (uintptr_t)file__name(gain.file) : gain.anonymous);
    return count(table, key, &gain, share);
}

/* The columns of `faults` are the first of `fault-sites`. */
static int fill(const struct query *query, struct rows *rows, const struct record_type *type,
                session_visitor visit)
{
    struct fault_table table = {query, rows__finer_keys(rows)};
    int err = spans__scan(query->session, type, &query->filter, visit, &table);

    remark_unavailable(query, rows, FAULTS_TOPIC);
    vec_each(row, &table.rows) {
        struct cell cells[] = {
            cell__pid(row->task),
            cell__process(row->task),
            cell__number(row->minor),
            cell__number(row->major),
            cell__text(row->anonymous ? "anonymous"
                       : row->file    ? "file"
                                      : NULL),
            cell__file(row->file),
            cell__stack(row->stack),
        };

        err = err ? err : rows__add(rows, row->host, cells);
    }
    pool__free(&table.keys);
    vec_free(&table.rows);
    return err;
}

static int fill_faults(const struct query *query, struct rows *rows)
{
    return fill(query, rows, &faults_type, count_process);
}

static int fill_sites(const struct query *query, struct rows *rows)
{
    remark_unavailable(query, rows, FAULT_SITES_TOPIC);
    rows__remark(rows, "Minor faults are estimated from samples; `faults` has exact totals.");
    return fill(query, rows, &fault_site_type, count_site);
}

#define PROCESS_COLUMNS 4

static const struct column columns[] = {
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process"},
    {"process", COLUMN_TEXT, FOLD_DROP, "its name"},
    {"minor", COLUMN_COUNT, FOLD_SUM, "faults served from memory"},
    {"major", COLUMN_COUNT, FOLD_SUM, "faults that needed I/O"},
    {"memory", COLUMN_TEXT, FOLD_DROP, "what was mapped there: file or anonymous"},
    {"file", COLUMN_PATH, FOLD_DROP, "the mapped file"},
    {"stack", COLUMN_STACK, FOLD_DROP, "the code that touched the page"},
};

const struct view faults_view = {
    .name = "faults",
    .rank = VIEWS_THREADS + 5,
    .help = "each process's page faults",
    .columns = columns,
    .column_count = PROCESS_COLUMNS,
    .sort = "major,minor,pid",
    .filters = FILTER_TASK | FILTER_TIME,
    .fill = fill_faults,
};

const struct view fault_sites_view = {
    .name = "fault-sites",
    .rank = VIEWS_THREADS + 6,
    .help = "page faults by stack and mapped file",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .sort = "major,minor,pid",
    .filters = FILTER_TASK | FILTER_FILE | FILTER_FUNCTION | FILTER_TIME,
    .fill = fill_sites,
};
