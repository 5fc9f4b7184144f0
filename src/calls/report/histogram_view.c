/* The `call-histogram` view: the sizes and durations of each kind of call. */
#include "calls/report/cells.h"

static const struct column columns[] = {
    {"call", COLUMN_TEXT, FOLD_DROP, "open, close, read, write, seek, sync, stat..."},
    {"metric", COLUMN_TEXT, FOLD_DROP, "size, in bytes; or duration, in ns"},
    {"low", COLUMN_NUMBER, FOLD_MIN, "the bucket's least value"},
    {"high", COLUMN_NUMBER, FOLD_MAX, "the next bucket's least value"},
    {"count", COLUMN_COUNT, FOLD_SUM, "calls in the bucket"},
};

struct histograms {
    u64 sizes[CALL_BUCKETS], durations[CALL_BUCKETS];
};

static void add_buckets(u64 *counts, struct list list)
{
    for (size_t i = 0; i < list.count; i++)
        counts[MIN(i, CALL_BUCKETS - 1)] += list.items[i];
}

static int add_total(void *context, const struct group_member *member,
                     const struct call_total_record *total)
{
    struct histograms *histograms = groups__get(context, member);

    if (!histograms)
        return -ENOMEM;
    add_buckets(histograms->sizes, total->sizes);
    add_buckets(histograms->durations, total->durations);
    return 0;
}

static int send_buckets(struct rows *rows, const struct group *group, const char *metric, u64 unit,
                        const u64 *counts)
{
    int err = 0;

    for (size_t i = 0; !err && i < CALL_BUCKETS; i++) {
        struct cell cells[] = {
            cell__text(call__name(group->call)),
            cell__text(metric),
            cell__count(i ? unit << (i - 1) : 0),
            cell__count_if(i < CALL_BUCKETS - 1, unit << i),
            cell__count(counts[i]),
        };

        if (counts[i])
            err = rows__add(rows, group->host, cells);
    }
    return err;
}

static int fill(const struct query *query, struct rows *rows)
{
    struct groups groups = GROUPS(BY_CALL, struct histograms);

    call_view__begin(query, rows);
    int err = calls__each_total(query->session, &query->filter, add_total, &groups);

    for (size_t i = 0; !err && i < groups__count(&groups); i++) {
        const struct histograms *histograms = groups__value(&groups, i);
        const struct group *group = groups__key(&groups, i);

        err = send_buckets(rows, group, "size", 1, histograms->sizes);
        if (!err)
            err =
                send_buckets(rows, group, "duration", CALL_DURATION_UNIT_NS, histograms->durations);
    }
    groups__free(&groups);
    return err;
}

const struct view call_histogram_view = {
    .name = "call-histogram",
    .rank = VIEWS_CALLS + 6,
    .help = "how the sizes and durations of file calls are spread",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .sort = "call,metric,low",
    .filters = CALL_FILTERS,
    .unit_column = "metric",
    .fill = fill,
};
