/* `export parquet`: views as tables in Hive partitions. docs/fleet.md describes them. */
#include "base/log.h"
#include "base/units.h"
#include "formats/exporting.h"
#include "formats/parquet/recording.h"
#include "formats/parquet/tables.h"
#include "query/table.h"

static bool is_private(const struct session *session)
{
    for (u32 host = 0; host < session__host_count(session); host++) {
        if (!reader__is_public(session__reader(session, host)))
            return true;
    }
    return false;
}

static void tell_outcome(const struct export_job *job, const struct file_counts *counts)
{
    const char *list = job->view ? NULL : USUAL_TABLES;
    struct buffer left_out = {0};
    struct parquet_table table;

    while (parquet_table__next(&list, &table) > 0) {
        if (!table.unfiltered && !view__honours(table.view, &job->query.filter))
            buffer__printf(&left_out, "%s%s", left_out.size ? ", " : "", table.name);
    }
    if (left_out.size)
        log__info("left out, as they cannot apply the filter: %s", buffer__text(&left_out));
    buffer__free(&left_out);
    if (!counts->written && !counts->kept)
        log__warn("there are no rows to export");
    if (counts->kept)
        log__info("%s of the files in %s had these rows already, and were left as they are",
                  units__count(counts->kept).text, job->path);
}

static int export_parquet(const struct export_job *job)
{
    const struct session *session = job->query.session;
    struct parquet_folder folder;
    struct recording_export export = {&folder, job->view};
    int err = parquet_folder__open(&folder, job->path, is_private(session), user__invoking());

    for (u32 host = 0; !err && host < session__host_count(session); host++)
        err = recording_export__run(&export, &job->query, host);
    parquet_folder__close(&folder);
    if (err)
        return err;
    tell_outcome(job, &export.counts);
    return export_job__warn_of_losses(job);
}

static int check_table(const struct export_job *job, const char *name, const struct view **view)
{
    struct parquet_table table;
    int status = parquet_table__next(&name, &table);

    if (status <= 0)
        return status;
    *view = table.view;
    return table.unfiltered ? 0
                            : view__check(table.view, &(struct query){.filter = job->query.filter});
}

static int check_parquet(const struct export_job *job)
{
    const struct query *query = &job->query;

    if (query->group_by || query->sort)
        return fail(-EINVAL, "--%s does not apply to the format parquet",
                    query->sort ? "sort" : "group-by");
    if (query->columns && strcmp(query->columns, "all") != 0)
        return fail(-EINVAL, "for the format parquet, --columns can only be 'all'");
    return export_job__check_views(job, job->view ?: "requests", check_table);
}

const struct exporter parquet_exporter = {
    .name = "parquet",
    .help = "views as Parquet tables by host and date, for DuckDB or Spark",
    .writes_folder = true,
    .takes = TAKES_VIEW | TAKES_INTERVAL | TAKES_COLUMNS,
    .check = check_parquet,
    .run = export_parquet,
};
