/* The `code`, `processes` and `files` views. */
#include "diskio/report/cells.h"
#include "query/container_columns.h"
#include "query/table.h"

/* clang-format off */
#define SUM_COLUMNS \
    {"requests", COLUMN_COUNT, FOLD_SUM, "requests of which it is the largest origin"}, \
    {"shared_requests", COLUMN_COUNT, FOLD_SUM, "requests of which it is a smaller origin"}, \
    {"errors", COLUMN_COUNT, FOLD_SUM, "its requests that failed"}, \
    {"bytes", COLUMN_BYTES, FOLD_SUM, "its bytes in both kinds of request"}, \
    {"read_bytes", COLUMN_BYTES, FOLD_SUM, "those that were read"}, \
    {"write_bytes", COLUMN_BYTES, FOLD_SUM, "those that were written"}, \
    {"latency_ns", COLUMN_DURATION, FOLD_SUM, "the sum of their latencies, split by bytes"}, \
    {"latency_max_ns", COLUMN_DURATION, FOLD_MAX, "the longest latency among them"}
/* clang-format on */
#define SUM_COLUMN_COUNT 8

static void fill_sums(const struct cost *cost, struct cell *cells)
{
    const struct cost_sums *sums = &cost->sums;
    const struct cell own[SUM_COLUMN_COUNT] = {
        cell__count(sums->requests),
        cell__count(sums->shared_requests),
        cell__count(sums->errors),
        cell__count(sums->bytes),
        cell__count(cost->read_bytes),
        cell__count(cost->write_bytes),
        cell__latency(sums, sums->latency_ns),
        cell__latency(sums, sums->latency_max_ns),
    };

    for (size_t i = 0; i < SUM_COLUMN_COUNT; i++)
        cells[i] = own[i];
}

enum {
    DEVICE,
    OP,
    ORIGIN,
    SUMS = ORIGIN + ORIGIN_COLUMN_COUNT,
    IS_ESTIMATE = SUMS + SUM_COLUMN_COUNT,
    MOST_COLUMNS
};

enum {
    DISK_SLOT,
    ORIGIN_OBJECT,
    COUNTED
};

static const struct column private_columns[] = {
    [DISK_SLOT] = {"disk_slot", .help = "as in `requests`; with it, every layer has rows"},
    [ORIGIN_OBJECT] = {"origin", .help = "the struct origin that took longest"},
    [COUNTED] = {"counted", .help = "whether totals across devices take it in"},
};

/* Text has room for titles only where they tell processes apart. */
static bool has_roles(const cost_list *costs)
{
    vec_each(cost, costs) {
        if (cost->origin->task && title__is_role(cost->origin->task->title))
            return true;
    }
    return false;
}

static int add_costs(const struct query *query, struct rows *rows, u32 keys,
                     void (*fill_row)(const struct cost *cost, const struct rows *rows,
                                      struct cell *cells))
{
    cost_list costs;
    int status = totals__by_origin(query->session, &query->filter,
                                   keys | (query->filter.function ? ESTIMATED : 0), &costs);

    block__remark_if_untraced(query, rows);
    if (query->brief && keys & BY_PROCESS && !has_roles(&costs))
        rows__hide(rows, view__column(rows__view(rows), "title"));
    rows__show_containers(rows, costs__container_keys(&costs));
    for (size_t i = 0; !status && i < costs.count; i++) {
        const struct cost *cost = &costs.items[i];
        struct cell cells[MOST_COLUMNS];
        const struct cell private_cells[] = {
            [DISK_SLOT] = cell__number(
                cost->disk ? session__disk_number(query->session, cost->disk->id) + 1 : 0),
            [ORIGIN_OBJECT] = cell__object(cost->origin),
            [COUNTED] = cell__number(cost->counted),
        };

        fill_row(cost, rows, cells);
        status = rows__add_private(rows, cost->host, cells, private_cells);
    }
    vec_free(&costs);
    return status;
}

static const struct column code_columns[] = {
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "the whole disk, or a remote mount point"},
    [OP] = {"op", COLUMN_TEXT, FOLD_DROP, "read, write, discard, flush, metadata or other"},
    [ORIGIN] = ORIGIN_COLUMNS,
    [SUMS] = SUM_COLUMNS,
    [IS_ESTIMATE] = ESTIMATED_COLUMN,
};

static void fill_code_row(const struct cost *cost, const struct rows *rows, struct cell *cells)
{
    cells[DEVICE] = cell__disk(cost->disk);
    cells[OP] = cell__text(op_names[cost->op]);
    origin__fill(cost->origin, rows, ORIGIN, cells);
    fill_sums(cost, cells + SUMS);
    cells[IS_ESTIMATE] = cell__number(cost->estimated);
}

static int fill_code(const struct query *query, struct rows *rows)
{
    bool asks_for_layers = query->filter.devices.count || (query->group_by && *query->group_by);
    u32 keys = origin__choose_keys(rows, ORIGIN) | BY_DISK | BY_OP;

    if ((asks_for_layers && rows__wants(rows, DEVICE)) || rows__wants_private(rows, DISK_SLOT))
        keys |= EVERY_LAYER;
    if (rows__wants_private(rows, ORIGIN_OBJECT))
        keys = (keys | ESTIMATED) & ~ACROSS_FILES;
    return add_costs(query, rows, keys, fill_code_row);
}

const struct view code_view = {
    .name = "code",
    .rank = VIEWS_FIRST + 2,
    .help = "the stacks and files that caused block I/O, costliest first",
    .columns = code_columns,
    .column_count = ARRAY_SIZE(code_columns),
    .private_columns = private_columns,
    .private_count = ARRAY_SIZE(private_columns),
    .text_columns = "latency_ns,requests,bytes,device,op,cause,process,file,stack",
    .grid_columns = "latency_ns,requests,bytes,stack,file,op,cause,process,device",
    .sort = "latency_ns",
    .filters = FILTER_ANY,
    .estimates = true,
    .fill = fill_code,
};

static const struct column process_columns[] = {
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process whose actions made the I/O necessary"},
    {"process", COLUMN_TEXT, FOLD_DROP, "its name at the time"},
    {"cgroup", COLUMN_PATH, FOLD_DROP, "the control group in which it caused the most"},
    {"target", COLUMN_BOOL, FOLD_DROP, "whether it was a target of the collection"},
    SUM_COLUMNS,
};

static void fill_process_row(const struct cost *cost, const struct rows *rows UNUSED,
                             struct cell *cells)
{
    const struct task_record *task = cost->origin->task;

    cells[0] = cell__pid(task);
    cells[1] = cell__process(task);
    cells[2] = cell__text(task ? task->cgroup : NULL);
    cells[3] = task ? cell__number(origin__is_target(cost->origin)) : (struct cell){0};
    fill_sums(cost, cells + 4);
}

static int fill_processes(const struct query *query, struct rows *rows)
{
    bool by_cgroup = query->group_by && *query->group_by && rows__wants(rows, 2);

    return add_costs(query, rows, BY_PROCESS | (by_cgroup ? BY_CGROUP : 0) | rows__finer_keys(rows),
                     fill_process_row);
}

const struct view processes_view = {
    .name = "processes",
    .rank = VIEWS_ORIGINS,
    .help = "the block I/O that each process caused, whoever submitted it",
    .columns = process_columns,
    .column_count = ARRAY_SIZE(process_columns),
    .text_columns = "pid,process,requests,read_bytes,write_bytes,latency_ns,latency_max_ns,title",
    .sort = "latency_ns",
    .filters = FILTER_ANY,
    .estimates = true,
    .fill = fill_processes,
};

static const struct column file_columns[] = {
    {"file", COLUMN_PATH, FOLD_DROP, "its path, as the process saw it"},
    SUM_COLUMNS,
    CONTAINER_COLUMNS(""),
};

static void fill_file_row(const struct cost *cost, const struct rows *rows UNUSED,
                          struct cell *cells)
{
    cells[0] = cell__file(cost->origin->file);
    fill_sums(cost, cells + 1);
    container__fill(cost->origin->task, cells + 1 + SUM_COLUMN_COUNT);
}

static int fill_files(const struct query *query, struct rows *rows)
{
    return add_costs(query, rows, BY_FILE_NAME | BY_CONTAINER | rows__finer_keys(rows),
                     fill_file_row);
}

const struct view files_view = {
    .name = "files",
    .rank = VIEWS_ORIGINS + 1,
    .help = "the block I/O of each file",
    .columns = file_columns,
    .column_count = ARRAY_SIZE(file_columns),
    .late_count = CONTAINER_COLUMN_COUNT,
    .text_columns = "requests,read_bytes,write_bytes,latency_ns,latency_max_ns,file",
    .sort = "latency_ns",
    .filters = FILTER_ANY,
    .estimates = true,
    .fill = fill_files,
};
