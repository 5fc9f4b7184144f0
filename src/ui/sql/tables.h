/* What the files of src/ui/sql share. Private. */
#pragma once

#include <sqlite3.h>

#include "base/buffer.h"
#include "ui/sql/database.h"

/* The session's distinct stacks, numbered from 1 in the order in which they were recorded. */
struct stack_numbers {
    struct idmap by_address; /* s64 */
    bool loaded;
};

struct database {
    struct database_options options;
    sqlite3 *connection;
    bool is_streaming; /* a view has stopped halfway, until its cursor wants more */
    struct pool remarks;
    struct stack_numbers stack_numbers;
    struct idmap stack_texts; /* const char *, by the stack's address */
    struct pool texts;
    struct buffer scratch;
};

/* A column as SQL sees it. */
struct sql_field {
    enum {
        ROLE_VALUE,
        ROLE_STACK_ID,
        ROLE_GROUP_BY, /* the table's argument */
    } role;
    const struct column *column;
    bool hidden; /* from SELECT * */
};

#define MAX_SQL_FIELDS 96
/* When SQLite says which are used, one bit stands for this field and all later ones. */
#define FIRST_UNTOLD_FIELD 63

struct view_table {
    sqlite3_vtab base;
    struct database *database;
    const struct view *view;
    struct sql_field fields[MAX_SQL_FIELDS];
    size_t field_count;
    VEC(struct scan *) scans;
};

/* What the planner chose: a bit for each field. The arguments follow the order of the fields. */
struct scan_plan {
    u64 used, keys;
};

#define SCAN_PLAN_FORMAT "%llx %llx"

/* With underscores for dashes. */
struct table_name {
    char text[64];
};
struct table_name view__table_name(const struct view *view);

/* The views of view_table, then `frames`; NULL past the last. */
const struct view *tables__view_at(size_t index);
int tables__register(struct database *database);
/* Hands the pending message to SQLite. */
int view_table__fail(struct view_table *table, int err);
bool sql_field__is_text(const struct sql_field *field);

/* Sets the module's methods for cursors. */
void cursor__fill_module(sqlite3_module *module);
void scan__free(struct scan *scan);

extern const struct view frames_view;
int stack_numbers__load(struct stack_numbers *numbers, struct session *session);

int percentile__register(sqlite3 *connection);

/* Sets the message from SQLite's. */
int database__fail(const struct database *database);
void database__remark(struct database *database, const struct view *view, const char *text);
