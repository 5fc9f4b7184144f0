/* The `timeline` view. */
#include <math.h>

#include "query/tracks.h"
#include "query/view.h"

static const struct column timeline_columns[] = {
    {"time_ns", COLUMN_TIME, FOLD_DROP, "the start of the interval"},
    {"track", COLUMN_TEXT, FOLD_DROP, "a quantity, then whose it is"},
    {"value", COLUMN_REAL, FOLD_MAX, "its mean over the interval, or the latency that it names"},
    {"unit", COLUMN_TEXT, FOLD_DROP, "%, B/s, 1/s, ns..."},
    {"interval_ns", COLUMN_DURATION, FOLD_DROP, "the length of the interval"},
};

static int fill_timeline(const struct query *query, struct rows *rows)
{
    struct tracks tracks;
    int status = tracks__build(query->session, &query->filter, query->interval_ns, &tracks);

    for (size_t i = 0; !status && i < tracks.intervals; i++) {
        s64 time_ns = tracks.from_ns + (s64)i * tracks.interval_ns;

        for (size_t at = 0; !status && at < tracks.list.count; at++) {
            const struct track *track = tracks.list.items[at];
            const struct cell cells[] = {
                cell__number(time_ns),
                cell__text(track->name),
                cell__real(track->values[i]),
                cell__text(track->unit),
                cell__number(MIN(tracks.interval_ns, tracks.to_ns - time_ns)),
            };

            status = isnan(track->values[i]) ? 0 : rows__add(rows, track->host, cells);
        }
    }
    tracks__free(&tracks);
    return status;
}

const struct view timeline_view = {
    .name = "timeline",
    .rank = VIEWS_TIME,
    .help = "queue depth, IOPS, transfer, CPU state and every other track, over time",
    .columns = timeline_columns,
    .column_count = ARRAY_SIZE(timeline_columns),
    .text_columns = "time_ns,track,value,unit",
    .filters = FILTER_ANY,
    .has_intervals = true,
    .fill = fill_timeline,
};
