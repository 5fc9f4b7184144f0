#include "formats/exporting.h"

#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "correlate/quality/quality.h"
#include "query/table.h"

int exporter__check(const struct exporter *exporter, const struct export_job *job)
{
    const u32 takes = exporter->takes;
    const struct query *query = &job->query;
    const struct {
        bool given;
        const char *name;
    } options[] = {
        {job->view && !(takes & TAKES_VIEW), "view"},
        {job->metric && !(takes & TAKES_METRIC), "metric"},
        {query->interval_ns && !(takes & TAKES_INTERVAL), "interval"},
        {query->columns && !(takes & TAKES_COLUMNS), "columns"},
        {query->group_by && !(takes & TAKES_COLUMNS), "group-by"},
        {query->sort && !(takes & TAKES_COLUMNS), "sort"},
        {query->limit && !(takes & TAKES_LIMIT), "limit"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        if (options[i].given)
            return fail(-EINVAL, "--%s does not apply to the format %s", options[i].name,
                        exporter->name);
    }
    return exporter->check ? exporter->check(job) : 0;
}

int export_job__check_views(const struct export_job *job, const char *list,
                            int (*check)(const struct export_job *job, const char *name,
                                         const struct view **view))
{
    char *names = strdup(list), *rest = names;
    int err = names ? 0 : fail_memory();
    bool has_intervals = false;

    while (!err && rest) {
        const struct view *view = NULL;

        err = check(job, strsep(&rest, ","), &view);
        has_intervals |= view && view->has_intervals;
    }
    free(names);
    return !err && job->query.interval_ns && !has_intervals ? view__refuse_interval() : err;
}

int export_job__check_requests(const struct export_job *job, const char *format)
{
    if (session__host_count(job->query.session) > 1)
        return fail(-EINVAL, "the format %s cannot tell hosts apart: export one result at a time",
                    format);
    if (!session__has_block_tracing(job->query.session))
        return fail(-EINVAL, "the result has no block requests; 'platio collect disk-io' records "
                             "them");
    return 0;
}

int export_job__warn_of_losses(const struct export_job *job)
{
    const struct filter all = FILTER_ALL;
    struct quality quality;
    int err = quality__measure(job->query.session, &all, EVERY_HOST, &quality);

    if (!err && (quality.lost_events || quality.damaged_chunks))
        log__warn("the result lacks %s events and %s damaged chunks, and so does the export",
                  units__count(quality.lost_events).text,
                  units__count(quality.damaged_chunks).text);
    quality__free(&quality);
    return err;
}

u64 export_job__clock(const struct export_job *job, s64 time_ns)
{
    s64 start_ns, wall_ns, begin_ns, end_ns;

    reader__start(session__reader(job->query.session, 0), &start_ns, &wall_ns);
    session__span(job->query.session, 0, &begin_ns, &end_ns);
    s64 clock_ns = (s64)((u64)start_ns - (u64)begin_ns + (u64)time_ns);

    return MAX(clock_ns, 0);
}
