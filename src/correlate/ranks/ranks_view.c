/* The `ranks` view: each rank's I/O against the mean. */
#include "base/units.h"
#include "correlate/ranks/ranks.h"
#include "query/summary.h"

#define FIRST_IO_COLUMN 6

static const struct column columns[] = {
    {"rank", COLUMN_NUMBER, FOLD_DROP, "as the launcher numbered it"},
    {"pid", COLUMN_NUMBER, FOLD_DROP, "of its command; descendants count towards it"},
    {"exit_status", COLUMN_NUMBER, FOLD_MAX, "unknown if it outlived the recording"},
    {"elapsed_ns", COLUMN_DURATION, FOLD_MAX, "how long it ran while being recorded"},
    {"bytes_vs_mean", COLUMN_REAL, FOLD_MAX, "its bytes over the mean of all ranks; 1 is even"},
    {"time_vs_mean", COLUMN_REAL, FOLD_MAX, "its time in I/O over the mean of all ranks"},
    RANK_IO_COLUMNS,
};

struct load {
    double bytes, time_ns;
};

/* Calls also cover network file systems, so they are the measure wherever all hosts have them. */
static struct load load_of(const struct rank_io *io, bool by_calls)
{
    if (by_calls)
        return (struct load){(double)(io->read_bytes + io->write_bytes), (double)io->call_ns};
    return (struct load){(double)(io->device_read_bytes + io->device_write_bytes),
                         (double)io->latency_ns};
}

static int add_event(void *context, const struct rank_event *event)
{
    struct rank_io *totals = context;

    rank_io__add(&totals[event->rank], &event->io);
    return 0;
}

static int add_rows(const struct ranks *ranks, const struct rank_io *totals,
                    const struct session *session, struct rows *rows)
{
    bool by_calls = true;
    struct load mean = {0};
    int err = 0;

    vec_each(rank, &ranks->list)
        by_calls &= host__has_calls(session, rank->host);
    for (size_t i = 0; i < ranks->list.count; i++) {
        mean.bytes += load_of(&totals[i], by_calls).bytes;
        mean.time_ns += load_of(&totals[i], by_calls).time_ns;
    }
    mean.bytes /= (double)ranks->list.count;
    mean.time_ns /= (double)ranks->list.count;
    if (!by_calls && mean.bytes > 0)
        rows__remark(rows, "Without file calls, ranks are compared by their block requests.");
    for (size_t i = 0; i < ranks->list.count && !err; i++) {
        const struct rank *rank = &ranks->list.items[i];
        struct load load = load_of(&totals[i], by_calls);
        struct cell cells[ARRAY_SIZE(columns)] = {
            cell__number(rank->number),
            cell__number(rank->pid),
            rank->status < 0 ? (struct cell){0} : cell__number(rank->status),
            cell__number(rank->end_ns - rank->begin_ns),
            cell__real(load.bytes / mean.bytes),
            cell__real(load.time_ns / mean.time_ns),
        };

        rank_io__cells(&totals[i], host__has_calls(session, rank->host),
                       host__has_requests(session, rank->host), cells + FIRST_IO_COLUMN);
        err = rows__add(rows, rank->host, cells);
    }
    return err;
}

static void remark_on_missing(const struct ranks *ranks, const struct session *session,
                              struct rows *rows)
{
    const struct fact_record *size = session__fact(session, 0, "ranks");

    if (size && size->number > (s64)ranks->list.count)
        rows__remark(rows,
                     "These are %zu of the job's %lld ranks; add other hosts' results with -r.",
                     ranks->list.count, size->number);
}

static int fill(const struct query *query, struct rows *rows)
{
    struct ranks ranks;
    int err = ranks__read(&ranks, query->session, rows);
    struct rank_io *totals = calloc(ranks.list.count + 1, sizeof(*totals));

    if (!err && !totals)
        err = fail_memory();
    if (!err)
        err = ranks__scan(&ranks, query, rows, add_event, totals);
    if (!err && ranks.list.count) {
        remark_on_missing(&ranks, query->session, rows);
        err = add_rows(&ranks, totals, query->session, rows);
    }
    free(totals);
    ranks__free(&ranks);
    return err;
}

const struct view ranks_view = {
    .name = "ranks",
    .rank = VIEWS_RANKS,
    .help = "each rank of a parallel job, and how uneven their I/O is",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "rank,elapsed_ns,read_bytes,write_bytes,call_ns,requests,bytes_vs_mean,"
                    "time_vs_mean",
    .filters = RANK_FILTERS,
    .fill = fill,
};

/* The first row is that rank's. */
static void name_slowest(const struct table *table, const struct session *session,
                         struct page *page)
{
    bool by_calls = true, has_host = session__host_count(session) > 1;

    for (size_t row = 0; row < table->row_count; row++)
        by_calls &= table__cell(table, row, "call_ns").kind == CELL_NUMBER;
    page->line(
        page,
        "The slowest of %s ranks is rank %lld%s%s: %s in %s, %.2f times the mean (see `ranks`).",
        units__count(table->row_count).text, table__cell(table, 0, "rank").number,
        has_host ? " on " : "", has_host ? table__cell(table, 0, "host").text : "",
        units__duration(table__cell(table, 0, by_calls ? "call_ns" : "latency_ns").number).text,
        by_calls ? "file calls" : "requests", table__cell(table, 0, "time_vs_mean").real);
}

static int write_section(const struct query *query, struct page *page)
{
    struct query ranked = {query->session, query->filter, .sort = "time_vs_mean"};
    struct table table;

    if (!session__fact(query->session, 0, "launcher") ||
        !view__honours(&ranks_view, &query->filter))
        return 0;
    int err = table__query(&table, ranks_view.name, &ranked);

    if (err)
        return err;
    if (table.row_count > 1 && table__cell(&table, 0, "time_vs_mean").kind == CELL_REAL)
        name_slowest(&table, query->session, page);
    table__free(&table);
    return 0;
}

const struct summary_section ranks_summary_section = {
    .rank = SUMMARY_WAITING + 50,
    .write = write_section,
};
