/*
 * Reads a view for SQLite, with only the columns that the statement uses. A first pass streams, in
 * bounded memory. A pass that is repeated, or that begins within another as in a join, is held in
 * memory with a hash index on the join's columns. So views nest but never interleave, which a
 * session does not allow.
 */
#include <math.h>
#include <stdio.h>

#include "base/safe.h"
#include "ui/render/cell.h"
#include "ui/sql/row_iterator.h"
#include "ui/sql/tables.h"

#define NO_ROW SIZE_MAX

/* One way of reading a table. */
struct scan {
    struct scan_plan plan;
    struct buffer columns, group_by;
    struct query query;
    u8 slots[MAX_SQL_FIELDS]; /* where each field lies in a row, from 1; 0 until it is read */

    bool was_read, is_held;
    struct table held;
    struct idmap first_rows; /* by the hash of the keys: a row's number plus 1 */
    size_t *next_rows;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct scan *scan;
    struct row_iterator *iterator;
    struct table batch;
    const struct table *rows; /* the batch, or what the scan holds */
    size_t row, passed;       /* `passed` counts the rows of earlier batches */
    bool looks_up;
};

static struct view_table *table_of(const struct cursor *cursor)
{
    return (struct view_table *)cursor->base.pVtab;
}

static bool has_bit(u64 bits, size_t number)
{
    return bits >> MIN(number, FIRST_UNTOLD_FIELD) & 1;
}

void scan__free(struct scan *scan)
{
    buffer__free(&scan->columns);
    buffer__free(&scan->group_by);
    table__free(&scan->held);
    idmap__free(&scan->first_rows);
    free(scan->next_rows);
    free(scan);
}

static bool selects_all(const struct scan *scan, const struct view_table *table)
{
    for (size_t i = 0; i < table->field_count; i++) {
        if (!table->fields[i].hidden && !has_bit(scan->plan.used, i))
            return false;
    }
    return true;
}

static bool is_derived(const struct view *view, const struct sql_field *field)
{
    return view__column(view, field->column->name) >= (int)view->column_count;
}

/* Naming `title` or `directory` splits sums, so SELECT * takes them among the default columns. */
static int choose_columns(struct scan *scan, const struct view_table *table)
{
    struct database *database = table->database;
    const struct column *last = NULL;
    bool all = selects_all(scan, table);
    size_t count = 0;
    int err = 0;

    buffer__add_text(&scan->columns, all ? "+" : "");
    for (size_t i = 0; !err && i < table->field_count; i++) {
        const struct sql_field *field = &table->fields[i];

        if (!has_bit(scan->plan.used, i) || field->role == ROLE_GROUP_BY)
            continue;
        if (all && !field->hidden && !has_bit(scan->plan.keys, i) && is_derived(table->view, field))
            continue;
        if (field->column != last)
            buffer__printf(&scan->columns, "%s%s", count++ ? "," : "", field->column->name);
        last = field->column;
        if (field->role == ROLE_STACK_ID)
            err = stack_numbers__load(&database->stack_numbers, database->options.query.session);
    }
    scan->query = database->options.query;
    scan->query.columns = count ? buffer__text(&scan->columns) : "host";
    scan->query.only_columns = true;
    scan->query.group_by = scan->group_by.size ? buffer__text(&scan->group_by) : NULL;
    return err ?: scan->columns.err ?: scan->group_by.err;
}

static int find_scan(struct view_table *table, struct scan_plan plan, const char *group_by,
                     struct scan **found)
{
    vec_each(known, &table->scans) {
        *found = *known;
        if ((*known)->plan.used == plan.used && (*known)->plan.keys == plan.keys &&
            !strcmp((*known)->query.group_by ?: "", group_by))
            return 0;
    }
    struct scan *scan = *found = malloc(sizeof(*scan));

    if (!scan)
        return fail_memory();
    *scan = (struct scan){plan, .first_rows = IDMAP(size_t)};
    buffer__add_text(&scan->group_by, group_by);
    int err = choose_columns(scan, table) ?: vec_push(&table->scans, scan);

    if (err)
        scan__free(scan);
    return err;
}

/* NULL when out of memory. */
static const char *text_of_stack(struct database *database, const struct stack *stack)
{
    const char **text = idmap__put(&database->stack_texts, (uintptr_t)stack);

    if (text && !*text) {
        stack__format_names(buffer__reset(&database->scratch), stack);
        if (!database->scratch.err)
            *text = pool__text(&database->texts, buffer__text(&database->scratch));
    }
    return text ? *text : NULL;
}

static struct cell cell_at(const struct cursor *cursor, size_t row, size_t number)
{
    const char *name = table_of(cursor)->fields[number].column->name;
    u8 *slot = &cursor->scan->slots[number];

    for (size_t i = 0; !*slot && i < cursor->rows->columns.count; i++)
        *slot = strcmp(cursor->rows->columns.items[i].name, name) != 0 ? 0 : i + 1;
    return *slot ? table__row(cursor->rows, row)[*slot - 1] : (struct cell){0};
}

/* As SQL sees it: never a stack. Its text is NULL when out of memory. */
static struct cell value_at(const struct cursor *cursor, size_t row, size_t number)
{
    const struct view_table *table = table_of(cursor);
    const struct sql_field *field = &table->fields[number];
    enum column_type type = field->column->type;

    if (field->role == ROLE_GROUP_BY)
        return cell__text(cursor->scan->query.group_by);
    struct cell cell = cell_at(cursor, row, number);

    if (cell.kind == CELL_STACK && field->role == ROLE_STACK_ID) {
        const s64 *id =
            idmap__find(&table->database->stack_numbers.by_address, (uintptr_t)cell.stack);

        return id ? cell__number(*id) : (struct cell){0};
    }
    if (cell.kind == CELL_STACK)
        return (struct cell){CELL_TEXT, .text = text_of_stack(table->database, cell.stack)};
    if (cell.kind == CELL_REAL && fabs(cell.real) < 0x1p62 &&
        (type == COLUMN_BYTES || type == COLUMN_DURATION || type == COLUMN_TIME))
        return cell__number(llround(cell.real));
    return cell;
}

static u64 add_to_hash(u64 hash, struct cell cell)
{
    double number = cell__value(cell) + 0.0; /* the sum turns -0 into 0 */

    if (cell.kind == CELL_TEXT && cell.text)
        return hash_add(hash, hash_bytes(cell.text, strlen(cell.text)));
    return hash_add(hash, hash_bytes(&number, sizeof(number)));
}

static bool is_key(const struct cursor *cursor, size_t number)
{
    return has_bit(cursor->scan->plan.keys, number) &&
           table_of(cursor)->fields[number].role != ROLE_GROUP_BY;
}

static void pass_remarks(const struct cursor *cursor)
{
    vec_each(remark, &cursor->rows->remarks)
        database__remark(table_of(cursor)->database, table_of(cursor)->view, *remark);
}

static int hold_rows(struct cursor *cursor)
{
    const struct view_table *table = table_of(cursor);
    struct scan *scan = cursor->scan;
    struct table_sink keeper = table__sink(&scan->held);
    int err = view__run(table->view, &scan->query, &keeper.sink);

    pass_remarks(cursor);
    if (err || !scan->plan.keys || !scan->held.row_count)
        return err;
    scan->next_rows = calloc(scan->held.row_count, sizeof(size_t));
    if (!scan->next_rows)
        return fail_memory();
    for (size_t row = scan->held.row_count; row--;) {
        u64 hash = 0;

        for (size_t i = 0; i < table->field_count; i++)
            hash = is_key(cursor, i) ? add_to_hash(hash, value_at(cursor, row, i)) : hash;
        size_t *first = idmap__put(&scan->first_rows, hash);

        if (!first)
            return fail_memory();
        scan->next_rows[row] = *first ? *first - 1 : NO_ROW;
        *first = row + 1;
    }
    return 0;
}

/* SQLite tests each row again, so the index only has to miss none. */
static void look_up(struct cursor *cursor, sqlite3_value **arguments)
{
    const struct view_table *table = table_of(cursor);
    u64 hash = 0;

    for (size_t i = 0; i < table->field_count; i++) {
        sqlite3_value *value = has_bit(cursor->scan->plan.keys, i) ? *arguments++ : NULL;

        if (!is_key(cursor, i))
            continue;
        int type = sqlite3_value_type(value);

        if (type == SQLITE_NULL) {
            cursor->row = NO_ROW;
            return;
        }
        /* A value of another type may still be equal, once it is converted. */
        if (type == SQLITE_BLOB || (type == SQLITE_TEXT) != sql_field__is_text(&table->fields[i]))
            return;
        hash = add_to_hash(
            hash, type == SQLITE_TEXT
                      ? (struct cell){CELL_TEXT, .text = (const char *)sqlite3_value_text(value)}
                      : cell__real(sqlite3_value_double(value)));
    }
    const size_t *first = idmap__find(&cursor->scan->first_rows, hash);

    cursor->looks_up = true;
    cursor->row = first ? *first - 1 : NO_ROW;
}

static void stop_streaming(struct cursor *cursor)
{
    if (cursor->iterator)
        table_of(cursor)->database->is_streaming = false;
    row_iterator__stop(cursor->iterator);
    cursor->iterator = NULL;
}

static int next_batch(struct cursor *cursor)
{
    cursor->passed += cursor->batch.row_count;
    cursor->row = 0;
    int more = row_iterator__next(cursor->iterator);

    pass_remarks(cursor);
    if (more <= 0)
        stop_streaming(cursor);
    return MIN(more, 0);
}

static int begin_pass(struct cursor *cursor, sqlite3_value **arguments)
{
    struct view_table *table = table_of(cursor);
    struct scan *scan = cursor->scan;
    bool streams = !scan->was_read && !table->database->is_streaming;
    int err = 0;

    scan->was_read = true;
    cursor->rows = streams ? &cursor->batch : &scan->held;
    if (streams) {
        err = row_iterator__start(table->view, &scan->query, &cursor->batch, &cursor->iterator);
        table->database->is_streaming = !err;
        return err ? err : next_batch(cursor);
    }
    if (!scan->is_held)
        err = hold_rows(cursor);
    scan->is_held = true;
    if (!err && scan->plan.keys)
        look_up(cursor, arguments);
    return err;
}

static int filter(sqlite3_vtab_cursor *base, int number UNUSED, const char *plan_text,
                  int count UNUSED, sqlite3_value **arguments)
{
    struct cursor *cursor = (struct cursor *)base;
    struct view_table *table = table_of(cursor);
    const char *group_by = NULL;
    struct scan_plan plan;

    stop_streaming(cursor);
    table__free(&cursor->batch);
    *cursor = (struct cursor){*base};
    if (sscanf(plan_text, SCAN_PLAN_FORMAT, &plan.used, &plan.keys) != 2) // NOLINT(cert-err34-c)
        return SQLITE_INTERNAL;
    if (table->view->parse_groups && has_bit(plan.keys, 0))
        group_by = (const char *)sqlite3_value_text(arguments[0]);
    int err =
        find_scan(table, plan, group_by ?: "", &cursor->scan) ?: begin_pass(cursor, arguments);

    return err ? view_table__fail(table, err) : SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;

    cursor->row = cursor->looks_up ? cursor->scan->next_rows[cursor->row] : cursor->row + 1;
    int err = cursor->iterator && cursor->row == cursor->batch.row_count ? next_batch(cursor) : 0;

    return err ? view_table__fail(table_of(cursor), err) : SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    const struct cursor *cursor = (struct cursor *)base;

    return !cursor->rows || cursor->row >= cursor->rows->row_count;
}

static int give_value(sqlite3_vtab_cursor *base, sqlite3_context *context, int number)
{
    const struct cursor *cursor = (struct cursor *)base;
    struct database *database = table_of(cursor)->database;
    struct cell cell = value_at(cursor, cursor->row, number);

    if (cell.kind == CELL_NUMBER)
        sqlite3_result_int64(context, cell.number);
    else if (cell.kind == CELL_REAL)
        sqlite3_result_double(context, cell.real);
    if (cell.kind != CELL_TEXT)
        return SQLITE_OK;
    if (cell.text && database->options.escapes) {
        safe__terminal(buffer__reset(&database->scratch), cell.text, true);
        cell.text = buffer__text(&database->scratch);
    }
    if (!cell.text || database->scratch.err)
        return SQLITE_NOMEM;
    sqlite3_result_text(context, cell.text, -1, SQLITE_TRANSIENT);
    return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct cursor *cursor = (struct cursor *)base;

    *rowid = (s64)cursor->passed + (s64)cursor->row + 1;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table UNUSED, sqlite3_vtab_cursor **opened)
{
    struct cursor *cursor = calloc(1, sizeof(*cursor));

    *opened = (sqlite3_vtab_cursor *)cursor;
    return cursor ? SQLITE_OK : SQLITE_NOMEM;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;

    stop_streaming(cursor);
    table__free(&cursor->batch);
    free(cursor);
    return SQLITE_OK;
}

void cursor__fill_module(sqlite3_module *module)
{
    module->xOpen = open_cursor;
    module->xClose = close_cursor;
    module->xFilter = filter;
    module->xNext = next;
    module->xEof = is_at_end;
    module->xColumn = give_value;
    module->xRowid = give_rowid;
}
