/* Runs statements, and presents their rows as views so that every renderer can write them. */
#include "base/suggest.h"
#include "ui/sql/tables.h"

struct statement_view {
    struct view view; /* first, since `fill` finds the rest by it */
    struct database *database;
    sqlite3_stmt *statement;
    int step; /* what the last one returned */
    VEC(struct column) columns;
    struct pool names;
};

/* Lasts until the next step. A blob goes into `hex`. */
static struct cell cell_at(sqlite3_stmt *statement, int column, struct buffer *hex)
{
    int type = sqlite3_column_type(statement, column);

    if (type == SQLITE_INTEGER)
        return cell__number(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT)
        return cell__real(sqlite3_column_double(statement, column));
    const u8 *bytes = sqlite3_column_text(statement, column);

    if (type == SQLITE_BLOB) {
        buffer__reset(hex);
        for (int i = 0; bytes && i < sqlite3_column_bytes(statement, column); i++)
            buffer__printf(hex, "%02X", bytes[i]);
        return (struct cell){CELL_TEXT, .text = buffer__text(hex)};
    }
    return (struct cell){bytes ? CELL_TEXT : CELL_NULL, .text = (const char *)bytes};
}

static int fill(const struct query *query UNUSED, struct rows *rows)
{
    struct statement_view *self = (struct statement_view *)rows__view(rows);
    size_t count = self->columns.count;
    struct cell *cells = calloc(count, sizeof(*cells));
    struct buffer *hex = calloc(count, sizeof(*hex));
    int status = cells && hex ? 0 : fail_memory();

    while (!status && self->step == SQLITE_ROW) {
        for (size_t i = 0; !status && i < count; i++) {
            cells[i] = cell_at(self->statement, (int)i, &hex[i]);
            status = hex[i].err;
        }
        status = status ? status : rows__add(rows, 0, cells);
        if (!status)
            self->step = sqlite3_step(self->statement);
    }
    for (size_t i = 0; hex && i < count; i++)
        buffer__free(&hex[i]);
    free(hex);
    free(cells);
    return !status && self->step != SQLITE_DONE ? database__fail(self->database) : status;
}

/* The type only aligns text, so the first row is enough to tell it by. */
static int add_column(struct statement_view *self, int number)
{
    const char *name = sqlite3_column_name(self->statement, number) ?: "";
    const char *declared = sqlite3_column_decltype(self->statement, number) ?: "";
    bool is_text =
        !strcmp(declared, "TEXT") ||
        (self->step == SQLITE_ROW && sqlite3_column_type(self->statement, number) == SQLITE_TEXT);
    struct buffer unique = {0};

    /* In JSON, a second column of one name would hide the first. */
    buffer__add_text(&unique, name);
    for (int i = 1; !unique.err && pool__find(&self->names, unique.bytes, unique.size) >= 0; i++)
        buffer__printf(buffer__reset(&unique), "%s:%d", name, i);
    long kept = unique.err ? -ENOMEM : pool__add(&self->names, unique.bytes, unique.size);

    buffer__free(&unique);
    if (kept < 0)
        return fail_memory();
    return vec_push(&self->columns, (struct column){pool__get(&self->names, kept, NULL),
                                                    is_text ? COLUMN_TEXT : COLUMN_NUMBER});
}

static int run_statement(struct database *database, sqlite3_stmt *statement, statement_visitor take,
                         void *context)
{
    struct statement_view self = {
        {"answer", .is_plain = true, .fill = fill}, database, statement, sqlite3_step(statement)};
    int err = self.step == SQLITE_ROW || self.step == SQLITE_DONE ? 0 : database__fail(database);

    for (int i = 0; !err && i < sqlite3_column_count(statement); i++)
        err = add_column(&self, i);
    self.view.columns = self.columns.items;
    self.view.column_count = self.columns.count;
    if (!err && self.columns.count)
        err = take(context, &self.view, &(struct query){.filter = FILTER_ALL});
    vec_free(&self.columns);
    pool__free(&self.names);
    return err;
}

static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

static int explain_refusal(const struct database *database)
{
    const char *message = sqlite3_errmsg(database->connection);
    struct suggestion near = {.typed = after(message, "no such table: ")};
    const struct view *view;

    if (after(message, "no such column: "))
        return fail(-EINVAL, "%s; 'platio report VIEW --list' shows a table's columns", message);
    if (!strcmp(message, "near \"-\": syntax error"))
        return fail(-EINVAL, "%s; in SQL, call-trace and the like are spelt call_trace", message);
    if (!near.typed)
        return database__fail(database);
    for (size_t i = 0; (view = tables__view_at(i)); i++)
        suggestion__offer(&near, view->name);
    return fail(
        -EINVAL,
        "%s%s; 'platio report --list' shows the views, of which all but the summary are tables",
        message, suggestion__text(&near));
}

int database__run(struct database *database, const char *sql, statement_visitor take, void *context)
{
    int err = 0;

    while (!err && *sql) {
        sqlite3_stmt *statement = NULL;

        if (sqlite3_prepare_v2(database->connection, sql, -1, &statement, &sql))
            return explain_refusal(database);
        if (statement)
            err = run_statement(database, statement, take, context);
        sqlite3_finalize(statement);
    }
    return err;
}
