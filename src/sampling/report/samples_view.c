/* The `samples` view. */
#include "sampling/report/cells.h"

static const struct column columns[] = {
    {"time_ns", COLUMN_TIME, FOLD_DROP, "when it was taken"},
    {"event", COLUMN_TEXT, FOLD_DROP, "what was sampled"},
    {"value", COLUMN_COUNT, FOLD_SUM, "the events that it stands for; ns for cpu-clock"},
    {"cpu", COLUMN_NUMBER, FOLD_DROP, "where the thread ran"},
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process"},
    {"tid", COLUMN_NUMBER, FOLD_DROP, "the thread"},
    {"process", COLUMN_TEXT, FOLD_DROP, "the process's name"},
    {"thread", COLUMN_TEXT, FOLD_DROP, "the thread's name"},
    {"stack", COLUMN_STACK, FOLD_DROP, "the user frames"},
    {"kernel_stack", COLUMN_STACK, FOLD_DROP, "the kernel's frames above them"},
};

struct sample_scan {
    const struct query *query;
    struct rows *rows;
    struct profile profile;
};

static int add_sample(void *context, const void *record, u32 host)
{
    const struct sample_record *sample = record;
    struct sample_scan *scan = context;
    const struct query *query = scan->query;
    struct profile_entry entry;

    if (!profile__resolve(&scan->profile, query->session, &query->filter, sample, &entry))
        return 0;
    const struct cell cells[ARRAY_SIZE(columns)] = {
        cell__number(sample->time_ns),
        cell__text(entry.event->record.name),
        cell__rounded((double)sample->weight * entry.event->scale),
        cell__number(sample->cpu),
        cell__pid(entry.task),
        cell__tid(entry.task),
        cell__process(entry.task),
        cell__text(entry.task->thread),
        cell__stack(entry.stack),
        cell__stack(entry.kernel_stack),
    };

    return rows__add(scan->rows, host, cells);
}

static int fill(const struct query *query, struct rows *rows)
{
    struct sample_scan scan = {query, rows};
    int err = profile__read_events(&scan.profile, query->session, &query->filter);

    remark_on_samples(query, rows, &scan.profile);
    if (!err)
        err = session__scan_between(query->session, &sample_type, query->filter.from_ns,
                                    query->filter.to_ns, add_sample, &scan);
    profile__free(&scan.profile);
    return err;
}

const struct view samples_view = {
    .name = "samples",
    .rank = VIEWS_CPU + 5,
    .help = "every CPU sample by time, with its stack",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "time_ns,event,cpu,tid,thread,stack",
    .sort = "time_ns",
    .filters = SAMPLE_FILTERS,
    .fill = fill,
};
