/* The `overlap` view. */
#include "correlate/overlap/overlap.h"

#include "query/view.h"
#include "result/records/waits.h"

static const struct column columns[] = {
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process"},
    {"process", COLUMN_TEXT, FOLD_DROP, "its name"},
    {"compute_only_ns", COLUMN_DURATION, FOLD_SUM,
     "time with a thread running and no I/O under way"},
    {"io_only_ns", COLUMN_DURATION, FOLD_SUM, "time with I/O under way and no thread running"},
    {"both_ns", COLUMN_DURATION, FOLD_SUM, "time with both"},
    {"neither_ns", COLUMN_DURATION, FOLD_SUM, "the rest of its life"},
    {"saving_ns", COLUMN_DURATION, FOLD_SUM, "the most that perfect overlap could save"},
    {"saving_pct", COLUMN_PERCENT, FOLD_DROP, "that, as a share of its life"},
};

static int fill(const struct query *query, struct rows *rows)
{
    const struct process_overlap *process;
    struct overlap overlap;
    /* Whoever asks for the top few, as the summary does, should not wait for every request. */
    int err = overlap__measure(&overlap, query->session, &query->filter,
                               query->limit ? OVERLAP_SAMPLE : 0);

    remark_unavailable(query, rows, WAITS_TOPIC);
    if (overlap.estimated)
        rows__remark(rows, "Estimated from a sample of the requests; --limit 0 reads them all.");
    idmap_each(process, &overlap.processes) {
        const u64 *ns = process->phase_ns;
        struct cell cells[] = {
            cell__pid(process->task),
            cell__process(process->task),
            cell__number(ns[PHASE_COMPUTE_ONLY]),
            cell__number(ns[PHASE_IO_ONLY]),
            cell__number(ns[PHASE_BOTH]),
            cell__number(ns[PHASE_NEITHER]),
            cell__number(overlap__saving_ns(process)),
            cell__percent(overlap__saving_ns(process), overlap__life_ns(process)),
        };

        err = err ? err : rows__add(rows, process->host, cells);
    }
    overlap__free(&overlap);
    return err;
}

const struct view overlap_view = {
    .name = "overlap",
    .rank = VIEWS_THREADS + 3,
    .help = "how far each process overlaps computing and I/O",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .sort = "saving_ns,io_only_ns,compute_only_ns,pid",
    .filters = FILTER_TASK | FILTER_TIME,
    .fill = fill,
};
