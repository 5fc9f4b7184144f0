#include "formats/csv/imported.h"

#include <math.h>

#include "query/view.h"

/* Whole numbers up to here are exact in a double. */
#define LARGEST_EXACT 0x1p53

static const struct column columns[] = {
    {"time_ns", COLUMN_TIME, FOLD_MIN, "when the interval began, or the sample was taken"},
    {"name", COLUMN_TEXT, FOLD_DROP, "of the interval or counter"},
    {"kind", COLUMN_TEXT, FOLD_DROP, "interval, total (a .COUNT) or instant (an .INST)"},
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process, if the file names one"},
    {"tid", COLUMN_NUMBER, FOLD_DROP, "the thread, if the file names one"},
    {"duration_ns", COLUMN_DURATION, FOLD_SUM, "of the interval, or until the next sample"},
    {"value", COLUMN_REAL, FOLD_MAX, "of the sample, as the file has it"},
    {"increase", COLUMN_REAL, FOLD_SUM, "of a total until its next sample"},
    {"source", COLUMN_PATH, FOLD_DROP, "the name of the file that it came from"},
};

struct imported_rows {
    const struct filter *filter;
    struct rows *rows;
    bool any;
};

static struct cell id_cell(u32 id)
{
    return id ? cell__number(id) : (struct cell){0};
}

static struct cell value_cell(double value)
{
    bool whole = fabs(value) <= LARGEST_EXACT && value == floor(value);

    return whole ? cell__number((s64)value) : cell__real(value);
}

static int add_row(void *context, const struct imported_record *record, u32 host, s64 time_ns)
{
    struct imported_rows *list = context;
    const struct filter *filter = list->filter;
    s64 duration_ns = (s64)record->duration_ns;
    bool is_interval = record->kind == IMPORTED_INTERVAL;

    if (!filter__time(filter, time_ns) || duration_ns < filter->slower_than_ns ||
        duration_ns >= filter->faster_than_ns)
        return 0;
    struct cell cells[ARRAY_SIZE(columns)] = {
        cell__number(time_ns),
        cell__text(record->name),
        cell__text(imported_kind_names[record->kind]),
        id_cell(record->pid),
        id_cell(record->tid),
        is_interval || duration_ns ? cell__number(duration_ns) : (struct cell){0},
        value_cell(is_interval ? NAN : record->value),
        value_cell(record->kind == IMPORTED_TOTAL ? record->increase : NAN),
        cell__text(record->source),
    };

    list->any = true;
    return rows__add(list->rows, host, cells);
}

static int fill(const struct query *query, struct rows *rows)
{
    struct imported_rows list = {&query->filter, rows};

    if (query->filter.process || query->filter.cgroup ||
        container_choice__is_set(&query->filter.containers))
        return fail(-EINVAL, "imported data names no process or cgroup: filter it by --pid");
    int err = imported__scan(query->session, &query->filter, add_row, &list);

    if (!err && !list.any && !filter__kinds(&query->filter))
        rows__remark(rows, "Nothing was imported into this result: see 'platio import --help'.");
    return err;
}

const struct view imported_view = {
    .name = "imported",
    .rank = VIEWS_TIME + 3,
    .help = "the intervals and counter samples that came from CSV files",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "time_ns,name,kind,pid,tid,duration_ns,value,increase",
    .sort = "time_ns",
    .filters = FILTER_TIME | FILTER_DURATION | FILTER_TASK,
    .fill = fill,
};
