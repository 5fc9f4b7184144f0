/* Declares each view to SQLite as a virtual table, and answers its planner. */
#include "ui/sql/tables.h"

#include <stdio.h>

/* The planner needs only to know that tables of events are far longer than tables of sums. */
#define EVENT_ROWS 1e6
#define SUM_ROWS 100

struct view_module {
    sqlite3_module methods;
    struct database *database;
    const struct view *view;
};

struct table_name view__table_name(const struct view *view)
{
    struct table_name name;

    snprintf(name.text, sizeof(name.text), "%s", view->name);
    for (char *dash = name.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

const struct view *tables__view_at(size_t index)
{
    size_t count = 0;

    while (view_table[count])
        count++;
    return index < count ? view_table[index] : index == count ? &frames_view : NULL;
}

int view_table__fail(struct view_table *table, int err)
{
    sqlite3_free(table->base.zErrMsg);
    table->base.zErrMsg = sqlite3_mprintf("%s", error__text());
    return err == -ENOMEM ? SQLITE_NOMEM : SQLITE_ERROR;
}

bool sql_field__is_text(const struct sql_field *field)
{
    enum column_type type = field->column->type;

    return field->role != ROLE_STACK_ID &&
           (type == COLUMN_TEXT || type == COLUMN_PATH || type == COLUMN_STACK);
}

/* A column of reals may also hold counts and texts, which any declared type would convert. */
static const char *type_of(const struct sql_field *field)
{
    return sql_field__is_text(field)               ? "TEXT"
           : field->column->type == COLUMN_REAL    ? ""
           : field->column->type == COLUMN_PERCENT ? "REAL"
                                                   : "INTEGER";
}

static int refuse_row(struct row_sink *sink UNUSED, const struct cell *cells UNUSED)
{
    return 1;
}

/* A view hides the columns that would split its rows, and says which only once it runs. */
static int find_usual_columns(const struct view_table *table, struct table *usual)
{
    struct query query = table->database->options.query;
    struct table_sink keeper = table__sink(usual);

    query.limit = 1;
    keeper.sink.row = refuse_row;
    return view__run(table->view, &query, &keeper.sink);
}

static bool has_column(const struct column *columns, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(columns[i].name, name))
            return true;
    }
    return false;
}

static int add_field(struct view_table *table, struct buffer *sql, const struct table *usual,
                     struct sql_field field)
{
    const char *name = field.column->name;

    if (table->field_count == MAX_SQL_FIELDS)
        return fail(-E2BIG, "the view '%s' has too many columns", table->view->name);
    field.hidden = !has_column(usual->columns.items, usual->columns.count, name);
    buffer__printf(sql, "%s\"%s%s\" %s%s", table->field_count ? ", " : "CREATE TABLE x(", name,
                   field.role == ROLE_STACK_ID ? "_id" : "", type_of(&field),
                   field.hidden ? " HIDDEN" : "");
    table->fields[table->field_count++] = field;
    return sql->err;
}

static int declare(struct view_table *table, sqlite3 *connection)
{
    static const struct column group_by = {"group_by"}, host = {"host"};
    const struct view *view = table->view;
    struct table usual = {0};
    struct buffer sql = {0};
    int err = find_usual_columns(table, &usual);

    /* An argument goes to the first hidden column. */
    if (!err && view->parse_groups)
        err = add_field(table, &sql, &usual, (struct sql_field){ROLE_GROUP_BY, &group_by});
    if (!err && !has_column(view->columns, view->column_count, host.name))
        err = add_field(table, &sql, &usual, (struct sql_field){ROLE_VALUE, &host});
    for (size_t i = 0; !err && view__listed_column(view, i); i++) {
        const struct column *column = view__listed_column(view, i);

        err = add_field(table, &sql, &usual, (struct sql_field){ROLE_VALUE, column});
        if (!err && column->type == COLUMN_STACK)
            err = add_field(table, &sql, &usual, (struct sql_field){ROLE_STACK_ID, column});
    }
    buffer__add_char(&sql, ')');
    if (!err && sqlite3_declare_vtab(connection, buffer__text(&sql)))
        err = database__fail(table->database);
    buffer__free(&sql);
    table__free(&usual);
    return err;
}

static int connect_table(sqlite3 *connection, void *context, int argc UNUSED,
                         const char *const *argv UNUSED, sqlite3_vtab **connected, char **message)
{
    const struct view_module *module = context;
    struct view_table *table = calloc(1, sizeof(*table));

    if (!table)
        return SQLITE_NOMEM;
    table->database = module->database;
    table->view = module->view;
    if (declare(table, connection)) {
        *message = sqlite3_mprintf("%s", error__text());
        free(table);
        return SQLITE_ERROR;
    }
    *connected = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
    struct view_table *table = (struct view_table *)base;

    vec_each(scan, &table->scans)
        scan__free(*scan);
    vec_free(&table->scans);
    free(table);
    return SQLITE_OK;
}

/* Whether a hash of the field's bytes or value finds every row that the constraint lets pass. */
static bool can_look_up(sqlite3_index_info *info, int number, const struct sql_field *field)
{
#if SQLITE_VERSION_NUMBER >= 3038000
    /* One pass serves a whole list. */
    if (sqlite3_vtab_in(info, number, -1))
        return false;
#endif
    return *type_of(field) && !sqlite3_stricmp(sqlite3_vtab_collation(info, number), "BINARY");
}

static double guess_rows(const struct view *view)
{
    for (size_t i = 0; i < view->column_count; i++) {
        if (view->columns[i].type == COLUMN_TIME)
            return EVENT_ROWS;
    }
    return SUM_ROWS;
}

static int plan_scan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct view_table *table = (struct view_table *)base;
    struct scan_plan plan = {info->colUsed};
    double rows = guess_rows(table->view);
    bool looks_up = false;
    int arguments = 0;

    for (int i = 0; i < (int)MIN(table->field_count, FIRST_UNTOLD_FIELD); i++) {
        bool is_argument = table->fields[i].role == ROLE_GROUP_BY, asked = false;

        for (int number = 0; number < info->nConstraint && !(plan.keys >> i & 1); number++) {
            const struct sqlite3_index_constraint *constraint = &info->aConstraint[number];

            if (constraint->iColumn != i || constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
                continue;
            asked = true;
            if (!constraint->usable ||
                !(is_argument || can_look_up(info, number, &table->fields[i])))
                continue;
            info->aConstraintUsage[number].argvIndex = ++arguments;
            plan.keys |= 1ULL << i;
            looks_up |= !is_argument;
        }
        if (is_argument && asked && !(plan.keys >> i & 1))
            return SQLITE_CONSTRAINT;
    }
    /* A table that is looked up in is held in memory, so a long one should be the outer loop. */
    info->estimatedCost = !looks_up ? rows : rows == EVENT_ROWS ? rows / 2 : 1;
    info->estimatedRows = (s64)(looks_up ? rows / SUM_ROWS : rows);
    info->idxStr = sqlite3_mprintf(SCAN_PLAN_FORMAT, plan.used | plan.keys, plan.keys);
    info->needToFreeIdxStr = true;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int register_view(struct database *database, const struct view *view, const char *name)
{
    struct view_module *module = malloc(sizeof(*module));

    if (!module)
        return SQLITE_NOMEM;
    /* Without xCreate, a module is a table by its own name. */
    *module = (struct view_module){
        {.xConnect = connect_table, .xBestIndex = plan_scan, .xDisconnect = disconnect_table},
        database,
        view};
    cursor__fill_module(&module->methods);
    return sqlite3_create_module_v2(database->connection, name, &module->methods, module, free);
}

int tables__register(struct database *database)
{
    const struct view *view;
    int code = SQLITE_OK;

    for (size_t i = 0; !code && (view = tables__view_at(i)); i++) {
        code = register_view(database, view, view__table_name(view).text);
        if (!code && strchr(view->name, '-'))
            code = register_view(database, view, view->name);
    }
    return code;
}
