#include <stdio.h>

#include "ui/sql/tables.h"

int database__fail(const struct database *database)
{
    if (sqlite3_errcode(database->connection) == SQLITE_NOMEM)
        return fail_memory();
    return fail(-EINVAL, "%s", sqlite3_errmsg(database->connection));
}

void database__remark(struct database *database, const struct view *view, const char *text)
{
    struct table_name name = view__table_name(view);
    size_t known = pool__count(&database->remarks);
    struct buffer key = {0};

    buffer__printf(&key, "%s %s", name.text, text);
    if (key.err || (size_t)pool__add(&database->remarks, key.bytes, key.size) >= known)
        database->options.take_remark(database->options.context, name.text, text);
    buffer__free(&key);
}

static int watch_writes(void *context, int action, const char *table UNUSED,
                        const char *column UNUSED, const char *schema, const char *trigger UNUSED)
{
    const struct database *database = context;
    bool writes = schema && (action == SQLITE_INSERT || action == SQLITE_UPDATE);
    const char *path = writes ? sqlite3_db_filename(database->connection, schema) : NULL;

    if (path && *path)
        database->options.before_writing(path);
    return SQLITE_OK;
}

int database__open(const struct database_options *options, struct database **database)
{
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    struct database *opened = *database = calloc(1, sizeof(*opened));

    if (!opened)
        return fail_memory();
    opened->options = *options;
    opened->stack_texts = IDMAP(const char *);
    if (sqlite3_open_v2(":memory:", &opened->connection, flags, NULL) || tables__register(opened) ||
        percentile__register(opened->connection)) {
        int err = database__fail(opened);

        database__close(opened);
        *database = NULL;
        return err;
    }
    /* Else a mistyped "name" is silently taken for the string 'name'. */
    sqlite3_db_config(opened->connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    if (options->before_writing)
        sqlite3_set_authorizer(opened->connection, watch_writes, opened);
    return 0;
}

void database__close(struct database *database)
{
    if (!database)
        return;
    sqlite3_close(database->connection);
    pool__free(&database->remarks);
    idmap__free(&database->stack_numbers.by_address);
    idmap__free(&database->stack_texts);
    pool__free(&database->texts);
    buffer__free(&database->scratch);
    free(database);
}
