/* The `quality` view. */
#include <stdio.h>

#include "correlate/quality/quality.h"
#include "diskio/report/cells.h"

static const struct column columns[] = {
    {"name", COLUMN_TEXT, FOLD_DROP, "a figure, or the level and topic of a note"},
    {"value", COLUMN_TEXT, FOLD_SUM, "a number, or the note"},
};

static const struct column private_columns[] = {{"time_ns", .help = "when a note was given"}};

struct figure {
    const char *name;
    struct cell value;
    struct cell time_ns; /* of a note */
};

static int add_figures(struct rows *rows, u32 host, const struct figure *figures, size_t count)
{
    int status = 0;

    for (size_t i = 0; !status && i < count; i++)
        status = rows__add_private(rows, host,
                                   (struct cell[]){cell__text(figures[i].name), figures[i].value},
                                   &figures[i].time_ns);
    return status;
}

static int add_fixed(const struct query *query, struct rows *rows, u32 host,
                     const struct quality *quality)
{
    const struct mark_record *end = session__mark(query->session, host, MARK_END);
    const struct op_counts *counts = &quality->counts;
    s64 begin_ns, end_ns;

    session__span(query->session, host, &begin_ns, &end_ns);
    const struct figure always[] = {
        {"lost_events", cell__count(quality->lost_events)},
        {"attributed_bytes_pct", cell__percent(quality->attributed_bytes, quality->data_bytes)},
        {"complete_stacks_pct", cell__percent(quality->complete_stacks, quality->stack_requests)},
        {"damaged_chunks", cell__count(quality->damaged_chunks)},
        {"finished", cell__number(end != NULL)},
        {"end_reason", cell__text(end ? end->text : "none: it still runs, or was killed")},
        {"duration_ns", cell__number(end_ns - begin_ns)},
        {"discarded_ns", cell__number(begin_ns - session__zero(query->session, host))},
        {"paused_ns", cell__number(end_ns - begin_ns -
                                   session__recorded_ns(query->session, host, begin_ns, end_ns))},
        {"result_bytes", cell__count(reader__size(session__reader(query->session, host)))},
        {"own_cost_pct",
         cell__percent(quality->own_ns, (u64)MAX(MIN(quality->machine_ns, MAX_TIME_NS), 0))},
    };
    const struct figure block[] = {
        {"requests", cell__count(counts->requests)},
        {"unrecorded_requests", cell__count(counts->lost)},
        {"unfinished_requests", cell__count(counts->unfinished)},
        {"failed_requests", cell__count(counts->errors)},
        {"untimed_requests", cell__count(counts->untimed)},
        {"exact_bytes_pct", cell__percent(quality->exact_bytes, quality->data_bytes)},
        {"file_bytes_pct", cell__percent(quality->file_bytes, quality->data_bytes)},
        {"own_code_pct", cell__percent(quality->own_code_stacks, quality->stack_requests)},
        {"unsampled_requests", cell__count(quality->unsampled_requests)},
        {"own_requests", cell__count(counts->own_requests)},
        {"own_bytes", cell__count(counts->own_bytes)},
        {"dirty_bytes", cell__count(quality->dirty_bytes)},
        {"dirty_bytes_at_least", cell__number(quality->dirty_at_least)},
        {"writer_stalls", cell__count(quality->stalls)},
        {"writer_stall_ns", cell__count(quality->stall_ns)},
    };
    int status = add_figures(rows, host, always, ARRAY_SIZE(always));

    if (status || !(counts->requests || session__has_block_tracing(query->session)))
        return status;
    return add_figures(rows, host, block, ARRAY_SIZE(block));
}

static int add_build(const struct query *query, struct rows *rows, u32 host)
{
    static const char *const names[] = {"bpf_build", "bpf_build_reason"};
    int status = 0;

    for (size_t i = 0; !status && i < ARRAY_SIZE(names); i++) {
        const struct fact_record *fact = session__fact(query->session, host, names[i]);

        if (fact)
            status = add_figures(rows, host, &(struct figure){names[i], cell__text(fact->text)}, 1);
    }
    return status;
}

static int add_host(const struct query *query, struct rows *rows, u32 host)
{
    static const char *const levels[] = {
        [NOTE_INFO] = "note", [NOTE_UNAVAILABLE] = "unavailable", [NOTE_WARNING] = "warning"};
    struct quality quality;
    int status = quality__measure(query->session, &query->filter, host, &quality);

    status = status ? status : add_fixed(query, rows, host, &quality);
    status = status ? status : add_build(query, rows, host);
    vec_each(tally, &quality.tallies) {
        struct figure figure = {tally->name, cell__count(tally->count)};

        status = status ? status : add_figures(rows, host, &figure, 1);
    }
    vec_each(note, &quality.notes) {
        char name[256];

        snprintf(name, sizeof(name), "%s:%s", levels[note->level], note->topic);
        status = status ? status
                        : add_figures(rows, host,
                                      &(struct figure){name, cell__text(note->text),
                                                       cell__number(note->time_ns)},
                                      1);
    }
    quality__free(&quality);
    return status;
}

static int fill(const struct query *query, struct rows *rows)
{
    int status = 0;

    for (u32 host = 0; !status && host < session__host_count(query->session); host++)
        status = add_host(query, rows, host);
    return status;
}

const struct view quality_view = {
    .name = "quality",
    .rank = VIEWS_FIRST + 4,
    .help = "how far the result can be trusted: losses, attribution, stacks and notes",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .private_columns = private_columns,
    .private_count = ARRAY_SIZE(private_columns),
    .filters = FILTER_ANY,
    .fill = fill,
};
