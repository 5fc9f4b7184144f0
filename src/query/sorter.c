#include "query/sorter.h"

#include <stdint.h>
#include <string.h>

/* Rows taken in between two cuts, at least, so that a small limit does not sort too often. */
#define CUT_SLACK 1024

int sorter__init(struct sorter *sorter, const struct plan *plan, const struct column_list *slots,
                 u64 limit)
{
    *sorter = (struct sorter){.limit = limit};
    for (size_t i = 0; i < plan->keys.count; i++)
        column_list__add(&sorter->keys, column_list__find(slots, plan->keys.items[i]));
    for (size_t i = 0; i < plan->order.count; i++)
        column_list__add(&sorter->order, column_list__find(slots, plan->order.items[i]));
    for (size_t i = 0; i < slots->count; i++) {
        const struct plan_column *column = &plan->columns[slots->items[i]];

        sorter->descending[i] = column->descending;
        sorter->folds[i] =
            column_list__find(&sorter->keys, i) < 0 ? column->column.fold : FOLD_DROP;
        if (vec_push(&sorter->table.columns, column->column))
            return -ENOMEM;
    }
    return 0;
}

void sorter__free(struct sorter *sorter)
{
    table__free(&sorter->table);
    groups__free(&sorter->groups);
}

/* Unknown values come last in either direction. */
static int compare_rows(const struct sorter *sorter, const struct cell *a, const struct cell *b)
{
    for (size_t i = 0; i < sorter->order.count; i++) {
        size_t at = sorter->order.items[i];
        int order = cell__compare(a[at], b[at]);

        if (order)
            return sorter->descending[at] && a[at].kind && b[at].kind ? -order : order;
    }
    return 0;
}

static int compare_numbers(const void *left, const void *right, void *context)
{
    const struct sorter *sorter = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = compare_rows(sorter, table__row(&sorter->table, a), table__row(&sorter->table, b));

    return order ? order : COMPARE(a, b);
}

int sorter__send(struct sorter *sorter, struct row_sink *sink)
{
    size_t count = sorter->table.row_count, *numbers = calloc(count + 1, sizeof(*numbers));
    int err = 0;

    if (!numbers)
        return fail_memory();
    for (size_t i = 0; i < count; i++)
        numbers[i] = i;
    qsort_r(numbers, count, sizeof(*numbers), compare_numbers, sorter);
    for (size_t i = 0; !err && i < count && (!sorter->limit || i < sorter->limit); i++)
        err = sink->row(sink, table__row(&sorter->table, numbers[i]));
    free(numbers);
    return err;
}

/* Copies the best rows to a new table, which also lets go of the others' texts. */
static int cut_to_limit(struct sorter *sorter)
{
    struct table best = {0};
    struct table_sink copy = table__sink(&best);
    int err = copy.sink.begin(&copy.sink, sorter->table.columns.items, sorter->table.columns.count);

    if (!err)
        err = sorter__send(sorter, &copy.sink);
    table__free(&sorter->table);
    sorter->table = best;
    sorter->cut = !err;
    return err;
}

static int add_candidate(struct sorter *sorter, const struct cell *cells)
{
    if (sorter->cut &&
        compare_rows(sorter, cells, table__row(&sorter->table, sorter->limit - 1)) >= 0)
        return 0;
    int err = table__add_row(&sorter->table, cells);

    if (!err && sorter->limit && sorter->table.row_count / 2 >= MAX(sorter->limit, CUT_SLACK))
        err = cut_to_limit(sorter);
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
static long find_group(struct sorter *sorter, const struct cell *cells)
{
    u64 key[PLAN_MAX_COLUMNS][2];

    for (size_t i = 0; i < sorter->keys.count; i++) {
        struct cell cell = cells[sorter->keys.items[i]];

        if (cell.kind == CELL_TEXT) {
            cell.text = pool__text(&sorter->table.texts, cell.text);
            if (!cell.text)
                return fail_memory();
        }
        key[i][0] = cell.kind;
        key[i][1] = cell.kind == CELL_NULL ? 0 : cell.number;
    }
    return groups__add_key(&sorter->groups, key, sorter->keys.count * sizeof(key[0]));
}

static int add_to_group(struct sorter *sorter, const struct cell *cells)
{
    size_t width = sorter->table.columns.count;
    long group = find_group(sorter, cells);

    if (group < 0)
        return (int)group;
    if ((size_t)group == sorter->table.row_count)
        return table__add_row(&sorter->table, cells);
    for (size_t i = 0; i < width; i++)
        fold_cell(sorter->folds[i], &sorter->table.cells.items[group * width + i], cells[i]);
    return 0;
}

int sorter__add(struct sorter *sorter, const struct cell *cells)
{
    return sorter->keys.count ? add_to_group(sorter, cells) : add_candidate(sorter, cells);
}
