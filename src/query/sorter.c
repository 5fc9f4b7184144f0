#include "query/sorter.h"

#include <stdint.h>
#include <string.h>

/* Rows taken in between two cuts, at least, so that a small limit does not sort too often. */
#define CUT_SLACK 1024

int held_rows__init(struct held_rows *held, const struct plan *plan,
                    const struct column_list *slots, u64 limit)
{
    *held = (struct held_rows){.limit = limit};
    for (size_t i = 0; i < plan->keys.count; i++)
        column_list__add(&held->keys, column_list__find(slots, plan->keys.items[i]));
    for (size_t i = 0; i < plan->order.count; i++)
        column_list__add(&held->order, column_list__find(slots, plan->order.items[i]));
    for (size_t i = 0; i < slots->count; i++) {
        const struct plan_column *column = &plan->columns[slots->items[i]];

        held->descending[i] = column->descending;
        held->folds[i] = column_list__find(&held->keys, i) < 0 ? column->column.fold : FOLD_DROP;
        if (vec_push(&held->table.columns, column->column))
            return -ENOMEM;
    }
    return 0;
}

void held_rows__free(struct held_rows *held)
{
    table__free(&held->table);
    groups__free(&held->groups);
}

/* Unknown values come last in either direction. */
static int compare_rows(const struct held_rows *held, const struct cell *a, const struct cell *b)
{
    for (size_t i = 0; i < held->order.count; i++) {
        size_t at = held->order.items[i];
        int order = cell__compare(a[at], b[at]);

        if (order)
            return held->descending[at] && a[at].kind && b[at].kind ? -order : order;
    }
    return 0;
}

static int compare_numbers(const void *left, const void *right, void *context)
{
    const struct held_rows *held = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = compare_rows(held, table__row(&held->table, a), table__row(&held->table, b));

    return order ? order : COMPARE(a, b);
}

int held_rows__send(struct held_rows *held, struct row_sink *sink)
{
    size_t count = held->table.row_count, *numbers = calloc(count + 1, sizeof(*numbers));
    int err = 0;

    if (!numbers)
        return fail_memory();
    for (size_t i = 0; i < count; i++)
        numbers[i] = i;
    qsort_r(numbers, count, sizeof(*numbers), compare_numbers, held);
    for (size_t i = 0; !err && i < count && (!held->limit || i < held->limit); i++)
        err = sink->row(sink, table__row(&held->table, numbers[i]));
    free(numbers);
    return err;
}

/* Copies the best rows to a new table, which also lets go of the others' texts. */
static int cut_to_limit(struct held_rows *held)
{
    struct table best = {0};
    struct table_sink copy = table__sink(&best);
    int err = copy.sink.begin(&copy.sink, held->table.columns.items, held->table.columns.count);

    if (!err)
        err = held_rows__send(held, &copy.sink);
    table__free(&held->table);
    held->table = best;
    held->cut = !err;
    return err;
}

static int add_candidate(struct held_rows *held, const struct cell *cells)
{
    if (held->cut && compare_rows(held, cells, table__row(&held->table, held->limit - 1)) >= 0)
        return 0;
    int err = table__add_row(&held->table, cells);

    if (!err && held->limit && held->table.row_count / 2 >= MAX(held->limit, CUT_SLACK))
        err = cut_to_limit(held);
    return err;
}

static struct cell add_cells(struct cell a, struct cell b)
{
    s64 sum;

    if (a.kind != CELL_NUMBER || b.kind != CELL_NUMBER)
        return cell__real(cell__value(a) + cell__value(b));
    if (__builtin_add_overflow(a.number, b.number, &sum))
        sum = a.number < 0 ? INT64_MIN : INT64_MAX;
    return cell__number(sum);
}

static bool is_numeric(struct cell cell)
{
    return cell.kind == CELL_NUMBER || cell.kind == CELL_REAL;
}

static void fold_cell(enum fold fold, struct cell *total, struct cell cell)
{
    if (fold == FOLD_DROP || !is_numeric(cell))
        return;
    if (is_numeric(*total) && fold == FOLD_SUM)
        *total = add_cells(*total, cell);
    else if (!is_numeric(*total) || cell__compare(cell, *total) == (fold == FOLD_MAX ? 1 : -1))
        *total = cell;
}

/* The number of the row's group, or -ENOMEM. */
static long find_group(struct held_rows *held, const struct cell *cells)
{
    u64 key[PLAN_MAX_COLUMNS][2];

    for (size_t i = 0; i < held->keys.count; i++) {
        struct cell cell = cells[held->keys.items[i]];

        if (cell.kind == CELL_TEXT) {
            cell.text = pool__text(&held->table.texts, cell.text);
            if (!cell.text)
                return fail_memory();
        }
        key[i][0] = cell.kind;
        key[i][1] = cell.kind == CELL_NULL ? 0 : cell.number;
    }
    return groups__add_key(&held->groups, key, held->keys.count * sizeof(key[0]));
}

static int add_to_group(struct held_rows *held, const struct cell *cells)
{
    size_t width = held->table.columns.count;
    long group = find_group(held, cells);

    if (group < 0)
        return (int)group;
    if ((size_t)group == held->table.row_count)
        return table__add_row(&held->table, cells);
    for (size_t i = 0; i < width; i++)
        fold_cell(held->folds[i], &held->table.cells.items[group * width + i], cells[i]);
    return 0;
}

int held_rows__add(struct held_rows *held, const struct cell *cells)
{
    return held->keys.count ? add_to_group(held, cells) : add_candidate(held, cells);
}
