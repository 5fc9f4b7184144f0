/* Finding a view, and carrying its rows to a sink. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "query/groups.h"
#include "query/sorter.h"

struct rows {
    struct row_sink exit; /* first; passes finished rows on to `sink` */
    const struct view *view;
    const struct query *query;
    struct row_sink *sink;
    struct plan plan;

    /* Fixed at the first row, since a view may hide columns until then. */
    bool begun;
    struct column_list slots; /* the columns that are shown, then those only grouped or sorted by */
    struct column shown[PLAN_MAX_COLUMNS];
    bool wanted[PLAN_MAX_COLUMNS];
    size_t shown_count;
    struct sorter held;

    struct wall_clock clock;
    struct wall_text wall_text;
    int wall_slot; /* of `wall_time`, if that is shown; else -1 */

    u64 sent;
    int status; /* what rows__add returns from now on, once it is not 0 */
};

const struct view *view__find(const char *name)
{
    struct suggestion near = {.typed = name};

    for (const struct view *const *view = view_table; *view; view++) {
        if (!strcmp((*view)->name, name))
            return *view;
        suggestion__offer(&near, (*view)->name);
    }
    suggestion__offer(&near, "summary");
    if (!strcmp(name, "summary"))
        error__set("the summary is several tables: name one view");
    else
        error__set("no view named '%s'%s; 'platio report --list' shows the views", name,
                   suggestion__text(&near));
    return NULL;
}

int view__column(const struct view *view, const char *name)
{
    for (size_t i = 0; view && view__column_at(view, i); i++) {
        if (!strcmp(view__column_at(view, i)->name, name))
            return (int)i;
    }
    return -1;
}

bool view__honours(const struct view *view, const struct filter *filter)
{
    return !(filter__kinds(filter) & ~view->filters);
}

const char *filter_kind__options(u32 kinds)
{
    static const struct {
        enum filter_kind kind;
        const char *options;
    } names[] = {
        {FILTER_DEVICE, "--device"},
        {FILTER_REQUEST, "--op, --cause, --min-bytes, --max-bytes"},
        {FILTER_TASK, "--pid, --process, --cgroup, --container, --pod, --namespace"},
        {FILTER_FILE, "--file"},
        {FILTER_FUNCTION, "--function"},
        {FILTER_DURATION, "--slower-than, --faster-than"},
        {FILTER_TIME, "--from, --to"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (kinds & names[i].kind)
            return names[i].options;
    }
    return "";
}

static int make_plan(struct plan *plan, const struct view *view, const struct query *query)
{
    if (!view__honours(view, &query->filter))
        return fail(-EINVAL, "the view '%s' cannot be filtered by %s", view->name,
                    filter_kind__options(filter__kinds(&query->filter) & ~view->filters));
    return plan__make(plan, view, query);
}

int view__check(const struct view *view, const struct query *query)
{
    struct plan plan;

    return make_plan(&plan, view, query);
}

int view__refuse_interval(void)
{
    char names[256] = "";

    for (const struct view *const *view = view_table; *view; view++) {
        size_t used = strlen(names);

        if ((*view)->has_intervals)
            snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "", (*view)->name);
    }
    return fail(-EINVAL, "--interval applies only to these views: %s", names);
}

/* A derived column is hidden with its source. */
static bool is_shown(const struct plan *plan, size_t column)
{
    const struct derived_column *derived = plan__derived(plan, column);
    const struct plan_column *source = &plan->columns[derived ? derived->source : column];

    return column_list__find(&plan->shown, column) >= 0 &&
           (plan->columns[column].named || plan->columns[column].grouped || source->named ||
            !(plan->columns[column].hidden || source->hidden));
}

static bool filters_by(const struct rows *rows, size_t column)
{
    const struct row_filter *row_filter = rows->query->row_filter;

    return row_filter && column < 64 && (row_filter->columns >> column & 1);
}

static bool is_read(const struct rows *rows, size_t column)
{
    return filters_by(rows, column) || is_shown(&rows->plan, column) ||
           column_list__find(&rows->plan.keys, column) >= 0 ||
           column_list__find(&rows->plan.order, column) >= 0;
}

bool rows__wants(const struct rows *rows, size_t column)
{
    const struct plan *plan = &rows->plan;

    if (rows->begun)
        return rows->wanted[column];
    for (size_t i = plan->first_derived; i < plan->host; i++) {
        if (plan__derived(plan, i)->source == column && is_read(rows, i))
            return true;
    }
    return is_read(rows, column);
}

/* The position of the view's derived column of this kind, or -1. */
static int find_derived(const struct plan *plan, enum derived_kind kind)
{
    for (size_t i = plan->first_derived; i < plan->host; i++) {
        if (plan__derived(plan, i)->kind == kind)
            return (int)i;
    }
    return -1;
}

static bool asks_for(const struct rows *rows, enum derived_kind kind)
{
    int column = find_derived(&rows->plan, kind);

    return column >= 0 && (rows->plan.columns[column].named || filters_by(rows, column));
}

u32 rows__finer_keys(const struct rows *rows)
{
    return (asks_for(rows, DERIVED_TITLE) ? BY_TITLE : 0) |
           (asks_for(rows, DERIVED_DIRECTORY) ? BY_DIRECTORY : 0) |
           (asks_for(rows, DERIVED_CONTAINER) ? BY_CONTAINER : 0) |
           (asks_for(rows, DERIVED_POD) ? BY_POD : 0) |
           (asks_for(rows, DERIVED_NAMESPACE) ? BY_NAMESPACE : 0);
}

/* After `process`, or else before `file`, which is long. */
static size_t place_for_containers(const struct rows *rows)
{
    const struct column_list *shown = &rows->plan.shown;
    int process = column_list__find(shown, view__column(rows->view, "process"));
    int file = column_list__find(shown, view__column(rows->view, "file"));

    return process >= 0 ? (size_t)process + 1 : file >= 0 ? (size_t)file : shown->count;
}

void rows__show_containers(struct rows *rows, u32 seen)
{
    static const struct {
        const char *name;
        u32 key;
    } columns[] = {{"container", BY_CONTAINER}, {"pod", BY_POD}, {"namespace", BY_NAMESPACE}};
    const char *asked = rows->query->columns;
    bool usual_text = rows->query->brief && (!asked || !*asked || *asked == '+');
    struct plan *plan = &rows->plan;
    size_t place = place_for_containers(rows);

    for (size_t i = 0; !plan->keys.count && i < ARRAY_SIZE(columns); i++) {
        int column = view__column(rows->view, columns[i].name);

        if (column < 0)
            continue;
        plan->columns[column].grouped = true;
        if (usual_text && seen & columns[i].key && column_list__find(&plan->shown, column) < 0)
            column_list__insert(&plan->shown, place++, column);
    }
}

bool rows__wants_any(const struct rows *rows, size_t first, size_t end)
{
    while (first < end && !rows__wants(rows, first))
        first++;
    return first < end;
}

bool rows__wants_private(const struct rows *rows, size_t column)
{
    return rows__wants(rows, rows->plan.first_private + column);
}

const struct view *rows__view(const struct rows *rows)
{
    return rows->view;
}

u64 rows__needed(const struct rows *rows)
{
    const struct row_filter *row_filter = rows->query->row_filter;

    return rows->plan.own_order && !(row_filter && row_filter->drops) ? rows->query->limit : 0;
}

void rows__hide(struct rows *rows, size_t column)
{
    rows->plan.columns[column].hidden = true;
}

void rows__remark(struct rows *rows, const char *format, ...)
{
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    if (rows->sink->remark)
        rows->sink->remark(rows->sink, text);
}

static bool wants_named(const struct rows *rows, const char *name)
{
    int column = view__column(rows->view, name);

    return column >= 0 && rows__wants(rows, column);
}

bool rows__wants_code(const struct rows *rows)
{
    return rows->query->filter.function || wants_named(rows, "stack") ||
           wants_named(rows, "function") || wants_named(rows, "source") ||
           wants_named(rows, "line") || wants_named(rows, "stack_note") ||
           wants_named(rows, "stack_complete");
}

static void remark_on_stacks(struct rows *rows)
{
    const struct session *session = rows->query->session;
    int kernel_stack = view__column(rows->view, "kernel_stack");

    if (!session || !rows->sink->remark)
        return;
    if (kernel_stack >= 0 && rows->plan.columns[kernel_stack].named)
        remark_unavailable(rows->query, rows, KERNEL_STACKS_TOPIC);
    if (!rows__wants_code(rows) || !session__has_sampled_stacks(session))
        return;
    if (rows->view->estimates)
        rows__remark(rows, ESTIMATES_REMARK);
    else
        rows__remark(rows, "Past --max-cost, monitor sampled the stacks of quick I/O: the rest has "
                           "none here, and `code` estimates its sums.");
}

static int begin(struct rows *rows, bool has_rows)
{
    const struct plan *plan = &rows->plan;
    int wall_time = find_derived(plan, DERIVED_WALL_TIME);

    if (has_rows || rows->query->filter.function)
        remark_on_stacks(rows);
    for (size_t i = 0; i < plan->shown.count; i++) {
        size_t column = plan->shown.items[i];

        if (!is_shown(plan, column))
            continue;
        rows->shown[rows->shown_count++] = plan->columns[column].column;
        column_list__add(&rows->slots, column);
    }
    rows->wall_slot = wall_time < 0 ? -1 : column_list__find(&rows->slots, wall_time);
    for (size_t i = 0; i < plan->column_count; i++) {
        rows->wanted[i] = rows__wants(rows, i);
        if (is_read(rows, i))
            column_list__add(&rows->slots, i);
    }
    rows->begun = true;
    int err = sorter__init(&rows->held, plan, &rows->slots, rows->query->limit);

    return err ? err : rows->sink->begin(rows->sink, rows->shown, rows->shown_count);
}

static int pass_on(struct row_sink *exit, const struct cell *cells)
{
    struct rows *rows = (struct rows *)exit;
    struct cell shown[PLAN_MAX_COLUMNS];

    if (rows->wall_slot < 0)
        return rows->sink->row(rows->sink, cells);
    memcpy(shown, cells, rows->shown_count * sizeof(*cells));
    shown[rows->wall_slot] = derived__show(cells[rows->wall_slot], &rows->wall_text);
    return rows->sink->row(rows->sink, shown);
}

/* For one of the view's own columns, or a derived one. */
static inline struct cell cell_at(const struct rows *rows, u32 host, const struct cell *cells,
                                  size_t column)
{
    const struct derived_column *derived = plan__derived(&rows->plan, column);

    return derived ? derived__cell(derived->kind, cells[derived->source], &rows->clock, host)
                   : cell__plain(cells[column]);
}

static int ask_row_filter(struct rows *rows, u32 host, const struct cell *cells)
{
    int wall_time = find_derived(&rows->plan, DERIVED_WALL_TIME);
    struct cell row[PLAN_MAX_COLUMNS];

    for (size_t i = 0; i < rows->plan.host; i++) {
        row[i] = cell_at(rows, host, cells, i);
        if ((int)i == wall_time)
            row[i] =
                filters_by(rows, i) ? derived__show(row[i], &rows->wall_text) : (struct cell){0};
    }
    return rows->query->row_filter->keep(rows->query->row_filter, host, row);
}

static int add_row(struct rows *rows, u32 host, const struct cell *cells,
                   const struct cell *private_cells, bool counts)
{
    struct cell row[PLAN_MAX_COLUMNS];

    if (!rows->begun)
        rows->status = begin(rows, true);
    if (rows->status)
        return rows->status;
    int kept = rows->query->row_filter ? ask_row_filter(rows, host, cells) : 1;

    if (kept <= 0)
        return rows->status = kept;
    for (size_t i = 0; i < rows->slots.count; i++) {
        size_t column = rows->slots.items[i];

        if (column < rows->plan.host)
            row[i] = cell_at(rows, host, cells, column);
        else if (column == rows->plan.host)
            row[i] = cell__text(session__host_name(rows->query->session, host));
        else if (column < rows->plan.first_private)
            row[i] = cell__number(column == rows->plan.rows ? counts : host);
        else
            row[i] =
                private_cells ? private_cells[column - rows->plan.first_private] : (struct cell){0};
    }
    if (rows->plan.order.count) {
        rows->status = sorter__add(&rows->held, row);
    } else {
        rows->status = pass_on(&rows->exit, row);
        if (!rows->status && ++rows->sent == rows->query->limit)
            rows->status = 1;
    }
    return rows->status;
}

int rows__add(struct rows *rows, u32 host, const struct cell *cells)
{
    return add_row(rows, host, cells, NULL, true);
}

int rows__add_private(struct rows *rows, u32 host, const struct cell *cells,
                      const struct cell *private_cells)
{
    return add_row(rows, host, cells, private_cells, true);
}

bool rows__takes_shares(const struct rows *rows)
{
    const struct column_list *keys = &rows->plan.keys;

    for (size_t i = 0; i < keys->count; i++) {
        if (rows->plan.columns[keys->items[i]].column.fold == FOLD_SUM)
            return false;
    }
    return keys->count;
}

int rows__add_share(struct rows *rows, u32 host, const struct cell *cells,
                    const struct cell *private_cells, bool first)
{
    return add_row(rows, host, cells, private_cells, first);
}

static int load_clock(struct rows *rows)
{
    int column = find_derived(&rows->plan, DERIVED_WALL_TIME);

    if (column < 0 || !rows->query->session || !is_read(rows, column))
        return 0;
    int err = wall_clock__load(&rows->clock, rows->query->session);

    if (!err && rows->plan.columns[column].named &&
        !wall_clock__read_first(&rows->clock, 0, &(s64){0}))
        rows__remark(rows, "wall_time: not available: the trace was imported without a clock");
    return err;
}

int view__run(const struct view *view, const struct query *query, struct row_sink *sink)
{
    struct rows rows = {{.row = pass_on}, view, query, sink};
    int err = make_plan(&rows.plan, view, query) ?: load_clock(&rows);

    if (!err)
        err = view->fill(query, &rows);
    if (err >= 0 && !rows.begun)
        rows.status = begin(&rows, false);
    if (err >= 0)
        err = rows.status;
    if (!err && rows.plan.order.count)
        err = sorter__send(&rows.held, &rows.exit);
    sorter__free(&rows.held);
    wall_clock__free(&rows.clock);
    return MIN(err, 0);
}
