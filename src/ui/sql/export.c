/* `export sqlite`: the tables of `platio sql`, copied into a database file. */
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/safe.h"
#include "formats/exporting.h"
#include "formats/formats.h"
#include "ui/sql/tables.h"

/* Unless it is named: the rest of `slow` is `requests` in another order. */
#define SLOW_ROWS 1000

struct sqlite_export {
    const struct export_job *job;
    struct database *database;
    struct table remarks;
    int err; /* in keeping a remark */
};

/* The format is that of sqlite3_mprintf. */
static int execute(const struct sqlite_export *export, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *sql = sqlite3_vmprintf(format, args);

    va_end(args);
    if (!sql)
        return fail_memory();
    int code = sqlite3_exec(export->database->connection, sql, NULL, NULL, NULL);

    sqlite3_free(sql);
    return code ? database__fail(export->database) : 0;
}

static void keep_remark(void *context, const char *table, const char *text)
{
    struct sqlite_export *export = context;
    struct buffer safe = {0};

    safe__terminal(&safe, text, true);
    const struct cell cells[] = {cell__text(table), {CELL_TEXT, .text = buffer__text(&safe)}};

    export->err = export->err ?: safe.err ?: table__add_row(&export->remarks, cells);
    buffer__free(&safe);
}

static int write_remarks(const struct sqlite_export *export)
{
    int err = export->err ?: execute(export, "CREATE TABLE out.remarks(name TEXT, remark TEXT)");

    for (size_t row = 0; !err && row < export->remarks.row_count; row++) {
        const struct cell *cells = table__row(&export->remarks, row);

        err = execute(export, "INSERT INTO out.remarks VALUES (%Q, %Q)", cells[0].text,
                      cells[1].text);
    }
    return err;
}

static int copy_view(struct sqlite_export *export, const struct view *view, bool named)
{
    struct query *query = &export->database->options.query;
    struct table_name name = view__table_name(view);

    query->limit = view == &frames_view ? 0 : export->job->query.limit;
    if (!named && !view__honours(view, &query->filter)) {
        keep_remark(export, name.text, "Left out, since this view cannot apply the filter.");
        return 0;
    }
    if (!named && !query->limit && !strcmp(view->name, "slow")) {
        query->limit = SLOW_ROWS;
        keep_remark(export, name.text, "Holds no more than the slowest 1,000; requests has all.");
    } else if (query->limit) {
        keep_remark(export, name.text, "Holds no more rows than --limit allowed.");
    }
    int err = execute(export, "CREATE TABLE IF NOT EXISTS out.\"%w\" AS SELECT * FROM main.\"%w\"",
                      name.text, name.text);

    return err ? fail_within(err, "the table %s", name.text) : 0;
}

static const struct view *find_view(const char *name)
{
    return strcmp(name, frames_view.name) ? view__find(name) : &frames_view;
}

static int copy_views(struct sqlite_export *export)
{
    const struct view *view;
    int err = 0;

    if (!export->job->view) {
        for (size_t i = 0; !err && (view = tables__view_at(i)); i++)
            err = copy_view(export, view, false);
        return err;
    }
    char *names = strdup(export->job->view), *rest = names;

    if (!names)
        return fail_memory();
    while (!err && rest) {
        view = find_view(strsep(&rest, ","));
        err = view ? copy_view(export, view, true) : -EINVAL;
    }
    free(names);
    return err ? err : copy_view(export, &frames_view, true);
}

/*
 * SQLite opens files by name and needs to seek, and the output allows neither. So the database is
 * built in a scratch file, whose name is removed at once. Returns its descriptor, or -errno.
 */
static int attach_scratch(const struct sqlite_export *export, const char *folder)
{
    char *path;

    /* Without "./", a name that begins with "file:" is a URI. */
    if (asprintf(&path, "%s%s/platio-XXXXXX", *folder == '/' ? "" : "./", folder) < 0)
        return fail_memory();
    int fd = mkostemp(path, O_CLOEXEC);
    int err = fd < 0 ? fail_errno("cannot make a scratch file in %s (TMPDIR)", folder)
                     : execute(export,
                               "ATTACH %Q AS out; PRAGMA out.journal_mode = OFF; "
                               "PRAGMA out.synchronous = OFF",
                               path);

    if (fd >= 0)
        unlink(path);
    if (fd >= 0 && err)
        close(fd);
    free(path);
    return err ? err : fd;
}

static int send_file(int fd, FILE *stream)
{
    char block[65536];
    ssize_t size;

    while ((size = read(fd, block, sizeof(block))) > 0) {
        if (!fwrite(block, size, 1, stream))
            return fail_errno("cannot write the database");
    }
    return size ? fail_errno("cannot read the scratch file") : 0;
}

static int write_database(struct sqlite_export *export)
{
    const char *asked = getenv("TMPDIR"), *folder = asked && *asked ? asked : "/var/tmp";
    int fd = attach_scratch(export, folder);

    if (fd < 0)
        return fd;
    int err = copy_views(export) ?: write_remarks(export);
    int code = sqlite3_errcode(export->database->connection);

    if (err && (code == SQLITE_FULL || code == SQLITE_IOERR))
        error__prefix("the scratch file in %s (TMPDIR)", folder);
    err = err ? err : send_file(fd, export->job->stream);
    close(fd);
    return err;
}

static int export_sqlite(const struct export_job *job)
{
    static const struct column remark_columns[] = {{"name"}, {"remark"}};
    struct sqlite_export export = {job};
    const struct database_options options = {job->query, true, keep_remark, &export};
    int err = vec_append(&export.remarks.columns, remark_columns, ARRAY_SIZE(remark_columns));

    err = err ? err : database__open(&options, &export.database);
    err = err ? err : write_database(&export);
    database__close(export.database);
    table__free(&export.remarks);
    return err ? err : export_job__warn_of_losses(job);
}

static int check_view(const struct export_job *job, const char *name, const struct view **view)
{
    *view = find_view(name);
    return *view ? view__check(*view, &job->query) : -EINVAL;
}

static int check_sqlite(const struct export_job *job)
{
    return job->view ? export_job__check_views(job, job->view, check_view) : 0;
}

const struct exporter sqlite_exporter = {
    .name = "sqlite",
    .help = "every view, or those in --view, as tables of an SQLite database",
    .binary = true,
    .takes = TAKES_VIEW | TAKES_LIMIT | TAKES_INTERVAL,
    .check = check_sqlite,
    .run = export_sqlite,
};
