/* The `stalls` and `dirty` views: what buffered writes cost before they reach a disk. */
#include "diskio/report/cells.h"

static const struct column stall_columns[] = {
    ORIGIN_COLUMNS,
    {"count", COLUMN_COUNT, FOLD_SUM, "times that the kernel paused it for too much dirty data"},
    {"stall_ns", COLUMN_DURATION, FOLD_SUM, "the sum of the pauses"},
    {"stall_max_ns", COLUMN_DURATION, FOLD_MAX, "the longest"},
};

static const struct column dirty_columns[] = {
    ORIGIN_COLUMNS,
    {"bytes", COLUMN_BYTES, FOLD_SUM, "what it had dirtied that was still unwritten at the end"},
    {"at_least", COLUMN_BOOL, FOLD_MAX, "there may be more, as the table of dirtiers was full"},
    ESTIMATED_COLUMN,
};

static int add_writers(const struct query *query, struct rows *rows, bool stalls)
{
    cost_list costs;
    int status = (stalls ? totals__stalls : totals__dirty)(query->session, &query->filter,
                                                           origin__choose_keys(rows, 0), &costs);

    block__remark_if_untraced(query, rows);
    for (size_t i = 0; !status && i < costs.count; i++) {
        const struct cost_sums *sums = &costs.items[i].sums;
        struct cell cells[] = {
            [ORIGIN_COLUMN_COUNT] = cell__count(stalls ? sums->requests : sums->bytes),
            stalls ? cell__count(sums->latency_ns) : cell__number(sums->at_least),
            stalls ? cell__count(sums->latency_max_ns) : cell__number(costs.items[i].estimated),
        };

        origin__fill(costs.items[i].origin, rows, 0, cells);
        status = rows__add(rows, costs.items[i].host, cells);
    }
    vec_free(&costs);
    return status;
}

static int fill_stalls(const struct query *query, struct rows *rows)
{
    return add_writers(query, rows, true);
}

static int fill_dirty(const struct query *query, struct rows *rows)
{
    return add_writers(query, rows, false);
}

const struct view stalls_view = {
    .name = "stalls",
    .rank = VIEWS_THREADS + 2,
    .help = "writers that the kernel paused because too much data was dirty",
    .columns = stall_columns,
    .column_count = ARRAY_SIZE(stall_columns),
    .text_columns = "stall_ns,count,stall_max_ns,pid,process,file,stack",
    .sort = "stall_ns",
    .filters = FILTER_TASK | FILTER_FILE | FILTER_FUNCTION | FILTER_DURATION | FILTER_TIME,
    .fill = fill_stalls,
};

const struct view dirty_view = {
    .name = "dirty",
    .rank = VIEWS_ORIGINS + 3,
    .help = "data that the targets wrote but that had not reached a disk by the end",
    .columns = dirty_columns,
    .column_count = ARRAY_SIZE(dirty_columns),
    .text_columns = "bytes,at_least,pid,process,file,stack",
    .sort = "bytes",
    .filters = FILTER_TASK | FILTER_FILE | FILTER_FUNCTION,
    .estimates = true,
    .fill = fill_dirty,
};
