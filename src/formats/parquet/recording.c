#include "formats/parquet/recording.h"

#include <time.h>

#include "diskio/report/totals.h"
#include "formats/parquet/tables.h"
#include "query/stretches.h"
#include "query/table.h"

struct file_name {
    char text[96];
};

/* When the recording began, and how many ns later the stretch. Names sort by time. */
static struct file_name name_file(s64 start_wall_ns, const struct stretch *stretch, u64 variant)
{
    struct file_name name;
    struct tm date;
    char *end = name.text;

    end += strftime(end, 32, "%Y%m%dT%H%M%S", gmtime_r(&(time_t){start_wall_ns / NS_PER_S}, &date));
    end += sprintf(end, ".%09lldZ-%019lld", start_wall_ns % NS_PER_S, stretch->from_ns);
    if (variant)
        end += sprintf(end, "-%016llx", variant);
    stpcpy(end, PARQUET_SUFFIX);
    return name;
}

static int write_date(struct recording_export *export, const struct stretch *stretch,
                      struct table_job job, const char *stacks_name)
{
    const char *list = export->tables ?: USUAL_TABLES;
    struct used_stacks stacks = USED_STACKS;
    struct parquet_table table;
    int err = 0;

    job.stacks = &stacks;
    for (int more; !err && (more = parquet_table__next(&list, &table));) {
        if (more < 0)
            err = more;
        else if ((stretch->last || !table.at_end) &&
                 (table.unfiltered || view__honours(table.view, &job.query.filter)))
            err = parquet_table__write(&table, &job);
    }
    struct file_place place = job.place;

    place.name = stacks_name;
    if (!err && job.has_stacks)
        err = used_stacks__write(&stacks, place);
    used_stacks__free(&stacks);
    return err;
}

static bool is_first_of_its_day(const struct dates *dates, const struct dated_span *span)
{
    const struct dated_span *first = dates->spans.items;

    while (first->day != span->day)
        first++;
    return first == span;
}

static int count_record(void *count, const void *record UNUSED, u32 host UNUSED)
{
    ++*(u64 *)count;
    return 0;
}

/* `job` has the stretch's own session. */
static int write_stretch(struct recording_export *export, const struct stretch *stretch,
                         struct table_job job)
{
    const char *tables = export->tables;
    s64 start_ns, start_wall_ns;
    struct dates dates;
    int err = dates__load(&dates, job.query.session);

    if (err) {
        dates__free(&dates);
        return fail_within(err, "cannot export %s", session__path(job.query.session, 0));
    }
    reader__start(session__reader(job.query.session, 0), &start_ns, &start_wall_ns);
    struct file_name name = name_file(start_wall_ns, stretch, 0);
    /* Other views use other stacks, and must not take away those of the usual ones. */
    struct file_name stacks_name =
        name_file(start_wall_ns, stretch, tables ? hash_bytes(tables, strlen(tables)) : 0);

    job.dates = &dates;
    job.recording = start_wall_ns / NS_PER_US;
    job.place.name = name.text;
    /* Those that can be read, so that a damaged copy does not replace the rows of a sound one. */
    err = session__scan(job.query.session, &request_type, count_record,
                        &job.place.provenance.requests);
    vec_each(span, &dates.spans) {
        job.place.partition.day = span->day;
        if (!err && is_first_of_its_day(&dates, span))
            err = write_date(export, stretch, job, stacks_name.text);
    }
    dates__free(&dates);
    return err;
}

/* The filter as it would be if the host's result had been read alone. */
static struct filter filter_of_host(const struct query *query, u32 host)
{
    struct filter filter = query->filter;
    s64 zero_ns = session__zero(query->session, host);

    if (filter.from_ns != INT64_MIN)
        filter.from_ns = MAX(filter.from_ns, -MAX_TIME_NS) - zero_ns;
    if (filter.to_ns != INT64_MAX)
        filter.to_ns = MAX(filter.to_ns, -MAX_TIME_NS) - zero_ns;
    /* A sum belongs to its stretch whole, wherever this copy happens to begin. */
    filter.kept_from_ns = 0;
    return filter;
}

static int hash_filter(const struct filter *filter, u64 *selection)
{
    struct filter with_devices = *filter;

    with_devices.without_servers = true;
    with_devices.with_own = false;
    char *key = request_totals__filter_key(&with_devices);

    if (!key)
        return fail_memory();
    *selection = filter__kinds(filter) ? hash_bytes(key, strlen(key)) | 1 : 0;
    free(key);
    return 0;
}

static s64 end_of_copy(const struct session *session, u32 host)
{
    const struct reader *reader = session__reader(session, host);
    s64 zero_ns = session__zero(session, host), end_ns = zero_ns;

    for (size_t number = 0; number < reader__chunk_count(reader); number++) {
        struct chunk_info chunk = reader__chunk(reader, number);

        if (chunk.first_ns != INT64_MIN)
            end_ns = MAX(end_ns, MIN(chunk.last_ns, MAX_TIME_NS));
    }
    return end_ns - zero_ns;
}

int recording__name_host(const struct session *session, u32 host, struct partition_name *name)
{
    const struct fact_record *hostname = session__fact(session, host, "hostname");

    return partition__name_host(hostname && *hostname->text ? hostname->text : NULL, name);
}

int recording_export__run(struct recording_export *export, const struct query *query, u32 host)
{
    struct partition_name host_name;
    struct table_job job = {
        .query = {.filter = filter_of_host(query, host), .interval_ns = query->interval_ns},
        .all_columns = query->columns != NULL,
        .place = {export->folder, {.host = host_name.text}, .counts = &export->counts},
    };
    stretch_list stretches;
    int err = stretches__list(query->session, host, &stretches);

    job.place.provenance.known_ns = end_of_copy(query->session, host) + export->waited_ns;
    job.place.provenance.with_own = query->filter.with_own;
    job.place.provenance.by_monitor = export->by_monitor;
    err = err ? err : hash_filter(&job.query.filter, &job.place.provenance.selection);
    err = err ? err : recording__name_host(query->session, host, &host_name);
    vec_each(stretch, &stretches) {
        job.query.session = NULL;
        err = err ? err : stretch__open(stretch, query->session, host, &job.query.session);
        err = err ? err : write_stretch(export, stretch, job);
        session__close(job.query.session);
    }
    vec_free(&stretches);
    return err;
}
