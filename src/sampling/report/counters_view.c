/* The `counters` view. */
#include "sampling/report/cells.h"

static const struct column columns[] = {
    {"event", COLUMN_TEXT, FOLD_DROP, "as it was named"},
    {"value", COLUMN_COUNT, FOLD_SUM, "its count, scaled up for the time without a counter"},
    {"running_pct", COLUMN_PERCENT, FOLD_MIN, "the share of the time that it had a counter"},
    {"samples", COLUMN_COUNT, FOLD_SUM, "how many were kept"},
    {"basis", COLUMN_TEXT, FOLD_DROP, "counted, or sampled where the value is a sum of samples"},
    {"scope", COLUMN_TEXT, FOLD_DROP,
     "user, or all where the kernel's work for the targets counts"},
    {"frequency", COLUMN_NUMBER, FOLD_DROP, "samples a second that were asked for"},
    {"period", COLUMN_NUMBER, FOLD_DROP, "or else events between samples"},
    {"precise", COLUMN_NUMBER, FOLD_DROP, "the level of precise sampling that the kernel took"},
};

static struct cell cell__unless_zero(u64 number)
{
    return number ? cell__rounded((double)number) : (struct cell){0};
}

static int add_event(const struct query *query, struct rows *rows,
                     const struct profile_event *event)
{
    const struct pmu_event_record *record = &event->record;
    bool never_ran = event->enabled_ns > 0 && event->running_ns <= 0;
    struct cell cells[ARRAY_SIZE(columns)] = {
        cell__text(record->name),
        never_ran ? (struct cell){0} : cell__rounded(event->counted_value),
        cell__real(100 * event->running_ns / event->enabled_ns),
        record->flags & PMU_EVENT_COUNT_ONLY ? (struct cell){0} : cell__number((s64)event->samples),
        cell__text(record->flags & PMU_EVENT_ESTIMATED ? "sampled" : "counted"),
        cell__text(record->flags & PMU_EVENT_USER_ONLY ? "user" : "all"),
        cell__unless_zero(record->frequency),
        cell__unless_zero(record->period),
        cell__number(record->precise),
    };

    if (never_ran)
        rows__remark(rows, "%s: not available: it never got a counter", record->name);
    if (record->flags & PMU_EVENT_UNAVAILABLE) {
        remark_unavailable(query, rows, record->name);
        memset(cells + 1, 0, sizeof(cells) - sizeof(*cells));
    }
    return rows__add(rows, event->host, cells);
}

static int fill(const struct query *query, struct rows *rows)
{
    struct profile profile;
    int err = profile__read(&profile, query->session, &query->filter);
    const struct profile_event *cycles = profile__measure(&profile, 0, MEASURE_CYCLES);
    const struct profile_event *instructions = profile__measure(&profile, 0, MEASURE_INSTRUCTIONS);

    remark_unavailable(query, rows, SAMPLES_TOPIC);
    remark_unavailable(query, rows, PMU_TOPIC);
    if (cycles && instructions && cycles->counted_value > 0 &&
        session__host_count(query->session) == 1)
        rows__remark(rows, "%.2f instructions per cycle",
                     instructions->counted_value / cycles->counted_value);
    vec_each(event, &profile.events)
        err = err ? err : add_event(query, rows, event);
    profile__free(&profile);
    return err;
}

const struct view counters_view = {
    .name = "counters",
    .rank = VIEWS_CPU + 4,
    .help = "the targets' count of each PMU or software event",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "event,value,running_pct,samples,basis,scope",
    .filters = FILTER_TIME,
    .fill = fill,
};
