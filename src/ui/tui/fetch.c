#include "ui/tui/fetch.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/units.h"
#include "ui/render/cell.h"

#define GROUP_COLUMNS "latency_ns,requests,latency_max_ns,read_bytes,write_bytes,errors"
#define PROGRESS_NS (200 * NS_PER_MS)
#define ROWS_PER_LOOK 4096

struct search search__new(const char *text)
{
    struct search search = {text, .stacks = IDMAP(bool)};

    for (; text && *text; text++)
        search.exact_case |= isupper((u8)*text) != 0;
    return search;
}

void search__free(struct search *search)
{
    idmap__free(&search->stacks);
    buffer__free(&search->scratch);
}

bool search__in_text(const struct search *search, const char *text)
{
    return (search->exact_case ? strstr : strcasestr)(text, search->text);
}

static bool in_stack(struct search *search, const struct stack *stack)
{
    bool *known = idmap__find(&search->stacks, (uintptr_t)stack), found = false;

    if (known)
        return *known;
    for (size_t i = 0; !found && i < stack->depth; i++) {
        frame__format(buffer__reset(&search->scratch), stack->frames[i], false);
        found = search__in_text(search, buffer__text(&search->scratch));
    }
    if ((known = idmap__put(&search->stacks, (uintptr_t)stack)))
        *known = found;
    return found;
}

bool search__in_cell(struct search *search, const struct column *column, struct cell cell)
{
    if (cell.kind == CELL_TEXT)
        return search__in_text(search, cell.text);
    if (cell.kind == CELL_STACK)
        return in_stack(search, cell.stack);
    if (cell.kind == CELL_NULL || !isdigit((u8)search->text[0]))
        return false;
    cell__format(buffer__reset(&search->scratch), column, cell);
    return search__in_text(search, buffer__text(&search->scratch));
}

struct fetch {
    struct row_filter row_filter;
    struct session *session;
    const struct query_state *state;
    const struct view *view;
    int condition_columns[MOST_CONDITIONS];
    struct search search;
    u64 searched; /* a bit for each column */
    u64 rows;
    s64 next_look_ns;
};

static int show_progress(struct fetch *fetch)
{
    char text[96];

    if (clock__now() < fetch->next_look_ns)
        return 0;
    snprintf(text, sizeof(text), "Reading: %s rows so far. Esc gives up.",
             units__count(fetch->rows).text);
    screen__message(STYLE_STRONG, text);
    fetch->next_look_ns = clock__now() + PROGRESS_NS / 2;
    return screen__interrupted() ? fail(-ECANCELED, "given up") : 0;
}

static int judge(struct row_filter *row_filter, u32 host, const struct cell *cells)
{
    struct fetch *fetch = (struct fetch *)row_filter;
    const struct query_state *state = fetch->state;

    if (++fetch->rows % ROWS_PER_LOOK == 0 && show_progress(fetch))
        return -ECANCELED;
    if (state->host && strcmp(state->host, session__host_name(fetch->session, host)) != 0)
        return 0;
    for (size_t i = 0; i < state->condition_count; i++) {
        if (cell__compare(cells[fetch->condition_columns[i]], state->conditions[i].value))
            return 0;
    }
    for (size_t i = 0; i < 64 && fetch->searched >> i; i++) {
        if ((fetch->searched >> i & 1) &&
            search__in_cell(&fetch->search, view__column_at(fetch->view, i), cells[i]))
            return 1;
    }
    return !state->text;
}

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);

    for (const char *at = list; (at = strstr(at, name)); at++) {
        if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
            return true;
    }
    return false;
}

static void prepare_row_filter(struct fetch *fetch)
{
    const struct query_state *state = fetch->state;
    const struct view *view = fetch->view;
    const char *searched =
        query_state__of_requests(state) ? state->view->grid_columns : view->text_columns;
    int device = view__column(view, "device");

    for (size_t i = 0; state->text && i < 64 && view__column_at(view, i); i++) {
        const char *name = view__column_at(view, i)->name;
        bool is_own = i < view->column_count; /* a derived one would split the rows */

        if ((is_own && (!searched || is_listed(searched, name))) ||
            (state->group_by && is_listed(state->group_by, name)))
            fetch->searched |= 1ULL << i;
    }
    fetch->row_filter = (struct row_filter){
        fetch->searched, state->text || state->host || state->condition_count, judge};
    for (size_t i = 0; i < state->condition_count; i++) {
        fetch->condition_columns[i] = view__column(view, state->conditions[i].column.name);
        fetch->row_filter.columns |= 1ULL << fetch->condition_columns[i];
    }
    /* It is always filled, and a group that asked for it would add the layers of disks together. */
    if (device >= 0)
        fetch->row_filter.columns &= ~(1ULL << device);
}

/* `code` sums from the index or on every core, where `requests` would list each one in order. */
static const struct view *choose_view(const struct query_state *state)
{
    const struct view *code = view__find("code");
    struct query grouped = {.filter = FILTER_ALL, .group_by = state->group_by};

    if (!query_state__of_requests(state) ||
        (!state->group_by && (!state->sort || !strcmp(state->sort, RANK_COLUMN))))
        return state->view;
    /* A text may stand in a column that only single requests have. */
    bool summed = state->group_by && !state->text && !view__check(code, &grouped);

    for (size_t i = 0; i < state->condition_count; i++)
        summed &= view__column(code, state->conditions[i].column.name) >= 0;
    return summed ? code : view__find("requests");
}

const char *fetch__leading_columns(const struct query_state *state)
{
    const struct view *view = state->view;

    if (!state->group_by)
        return view->grid_columns ? view->grid_columns : view->text_columns;
    return query_state__of_requests(state) ? "latency_ns,rows," GROUP_COLUMNS : view->text_columns;
}

int fetch__rows(struct table *table, struct session *session, const struct query_state *state,
                u64 limit)
{
    struct fetch fetch = {.session = session,
                          .state = state,
                          .view = choose_view(state),
                          .search = search__new(state->text),
                          .next_look_ns = clock__now() + PROGRESS_NS};
    bool single = query_state__of_requests(state) && !state->group_by;
    char columns[512], sort[80];
    struct query query = {
        session,        state->filter, single ? columns : "all", state->group_by,
        .limit = limit, .brief = true, .with_private = single,   .row_filter = &fetch.row_filter};

    /* Only the selected request needs the costly columns, and `id` finds it again. */
    if (single)
        snprintf(columns, sizeof(columns), "%s%s,id",
                 view__column(fetch.view, RANK_COLUMN) >= 0 ? RANK_COLUMN "," : "",
                 state->view->grid_columns);

    if (state->sort) {
        snprintf(sort, sizeof(sort), "%c%s", state->descending ? '-' : '+', state->sort);
        query.sort = single && !strcmp(sort, "+time_ns") ? NULL : sort;
    } else if (query_state__of_requests(state) && !single) {
        query.sort = "latency_ns";
    }
    prepare_row_filter(&fetch);
    int err = table__query(table, fetch.view->name, &query);

    search__free(&fetch.search);
    return err;
}

int fetch__request(struct table *request, struct session *session, const struct query_state *state,
                   const struct table *table, size_t row)
{
    struct query query = {session, state->filter, "+id", .with_private = true};
    struct table moment;

    *request = (struct table){0};
    query.filter.by_completion = false;
    query.filter.from_ns = table__cell(table, row, "time_ns").number;
    query.filter.to_ns = query.filter.from_ns + 1;
    int err = table__query(&moment, "slow", &query);

    for (size_t i = 0; !err && !request->row_count && i < moment.row_count; i++) {
        if (cell__compare(table__cell(&moment, i, "id"), table__cell(table, row, "id")))
            continue;
        err = vec_append(&request->columns, moment.columns.items,
                         moment.columns.count - 1); /* less `id` */
        err = err ? err : table__add_row(request, table__row(&moment, i));
    }
    table__free(&moment);
    return err || request->row_count ? err
                                     : fail(-ENOENT, "the request is no longer in the result");
}
