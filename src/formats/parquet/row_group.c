#include "formats/parquet/row_group.h"

#define MOST_ROWS (1 << 18)
#define MOST_HELD_BYTES (8 << 20)
#define POOL_ENTRY_BYTES 64 /* about what a pool spends on each, beside its contents */

struct shape {
    const s64 *values;
    u32 width, rows, number;
};

struct placed_row {
    s64 key;
    u32 row;
};

/* The order in which a group's rows are written. */
struct order {
    VEC(struct shape) shapes;
    VEC(struct placed_row) rows;
};

long row_group__text(struct row_group *group, const char *text)
{
    struct recent_text *recent = &group->recent[hash_add(0, (uintptr_t)text) % RECENT_TEXTS];

    if (recent->copy && !strcmp(recent->copy, text))
        return recent->number;
    size_t known = pool__count(&group->texts), size = strlen(text);
    long number = pool__add(&group->texts, text, size);

    if (number < 0)
        return number;
    group->held_bytes += (size_t)number == known ? size + POOL_ENTRY_BYTES : 0;
    *recent = (struct recent_text){pool__get(&group->texts, number, NULL), number};
    return number;
}

static int add_own(struct own_values *own, size_t row, s64 value)
{
    if (!row)
        own->first = value;
    if (!own->all.count && value == own->first)
        return 0;
    if (vec_reserve(&own->all, row + 1))
        return -ENOMEM;
    while (own->all.count < row)
        own->all.items[own->all.count++] = own->first;
    own->all.items[own->all.count++] = value;
    return 0;
}

int row_group__add(struct row_group *group, const s64 *values)
{
    const struct parquet_schema *schema = group->file->schema;
    size_t width = 0, known = pool__count(&group->shapes);
    s64 shape[PARQUET_MAX_COLUMNS];

    for (size_t i = 0; i < schema->count; i++) {
        if (schema->columns[i].repeats)
            shape[width++] = values[i];
        else if (add_own(&group->own[i], group->row_shapes.count, values[i]))
            return -ENOMEM;
    }
    long number = pool__add(&group->shapes, shape, width * sizeof(*shape));

    if (number < 0 || vec_push(&group->row_shapes, number))
        return -ENOMEM;
    group->held_bytes += (size_t)number == known ? width * sizeof(*shape) + POOL_ENTRY_BYTES : 0;
    if (group->row_shapes.count < MOST_ROWS && group->held_bytes < MOST_HELD_BYTES)
        return 0;
    return row_group__flush(group);
}

static int by_values(const void *a, const void *b)
{
    const struct shape *x = a, *y = b;

    for (size_t i = 0; i < x->width; i++) {
        if (x->values[i] != y->values[i])
            return COMPARE(x->values[i], y->values[i]);
    }
    return 0;
}

static int by_key(const void *a, const void *b)
{
    const struct placed_row *x = a, *y = b;

    return x->key != y->key ? COMPARE(x->key, y->key) : COMPARE(x->row, y->row);
}

/* One thread's requests mostly come in order. */
static void sort_rows(struct placed_row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (rows[i].key < rows[i - 1].key) {
            qsort(rows, count, sizeof(*rows), by_key);
            return;
        }
    }
}

static void turn_around(struct placed_row *rows, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct placed_row first = rows[i];

        rows[i] = rows[count - 1 - i];
        rows[count - 1 - i] = first;
    }
}

static int list_shapes(const struct row_group *group, struct order *order)
{
    for (u32 number = 0; number < pool__count(&group->shapes); number++) {
        size_t size;
        const s64 *values = pool__get(&group->shapes, number, &size);

        if (vec_push(&order->shapes, (struct shape){values, size / sizeof(s64), 0, number}))
            return -ENOMEM;
    }
    vec_each(number, &group->row_shapes)
        order->shapes.items[*number].rows++;
    vec_sort(&order->shapes, by_values);
    return 0;
}

static int place_rows(const struct row_group *group, struct order *order)
{
    u32 *next = calloc(order->shapes.count + 1, sizeof(*next)), place = 0;
    const s64 *keys = NULL;

    if (!next || vec_reserve(&order->rows, group->row_shapes.count)) {
        free(next);
        return fail_memory();
    }
    for (size_t i = 0; !keys && i < group->file->schema->count; i++)
        keys = group->own[i].all.count ? group->own[i].all.items : NULL;
    vec_each(shape, &order->shapes) {
        next[shape->number] = place;
        place += shape->rows;
    }
    for (u32 row = 0; row < group->row_shapes.count; row++)
        order->rows.items[next[group->row_shapes.items[row]]++] =
            (struct placed_row){keys ? keys[row] : 0, row};
    vec_each(shape, &order->shapes) {
        struct placed_row *rows = order->rows.items + next[shape->number] - shape->rows;

        sort_rows(rows, shape->rows);
        /* To and fro, since one jump back to the start would widen a whole block of deltas. */
        if ((shape - order->shapes.items) % 2)
            turn_around(rows, shape->rows);
    }
    free(next);
    return 0;
}

/* These two return whether all rows have one value, and then set only the first. */
static bool gather_shared(const struct order *order, size_t in_shape, s64 *values)
{
    bool constant = true;

    *values = order->shapes.items->values[in_shape];
    vec_each(shape, &order->shapes) {
        if (!(constant = shape->values[in_shape] == *values))
            break;
    }
    vec_each(shape, &order->shapes) {
        for (u32 left = constant ? 0 : shape->rows; left; left--)
            *values++ = shape->values[in_shape];
    }
    return constant;
}

static bool gather_own(const struct order *order, const struct own_values *own, s64 *values)
{
    *values = own->first;
    for (size_t at = 0; at < own->all.count; at++)
        values[at] = own->all.items[order->rows.items[at].row];
    return !own->all.count;
}

static int write_columns(const struct row_group *group, const struct order *order, s64 *values)
{
    const struct parquet_schema *schema = group->file->schema;
    int err = 0;

    for (size_t i = 0, in_shape = 0; !err && i < schema->count; i++) {
        bool constant = schema->columns[i].repeats ? gather_shared(order, in_shape++, values)
                                                   : gather_own(order, &group->own[i], values);

        err = parquet_file__add_column(group->file, values, group->row_shapes.count, constant,
                                       &group->texts);
    }
    return err;
}

int row_group__flush(struct row_group *group)
{
    struct order order = {0};

    if (!group->row_shapes.count)
        return 0;
    s64 *values = malloc(group->row_shapes.count * sizeof(*values));
    int err = values ? list_shapes(group, &order) : fail_memory();

    err = err ? err : place_rows(group, &order);
    err = err ? err : write_columns(group, &order, values);
    free(values);
    vec_free(&order.shapes);
    vec_free(&order.rows);
    for (size_t i = 0; i < PARQUET_MAX_COLUMNS; i++)
        group->own[i].all.count = 0;
    group->row_shapes.count = group->held_bytes = 0;
    pool__free(&group->shapes);
    pool__free(&group->texts);
    memset(group->recent, 0, sizeof(group->recent));
    return err;
}

void row_group__free(struct row_group *group)
{
    for (size_t i = 0; i < PARQUET_MAX_COLUMNS; i++)
        vec_free(&group->own[i].all);
    vec_free(&group->row_shapes);
    pool__free(&group->shapes);
    pool__free(&group->texts);
}
