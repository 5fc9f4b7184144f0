/* The `timeline` and `marks` views. */
#include <math.h>

#include "correlate/tracks.h"
#include "views/view.h"

static const struct column timeline_columns[] = {
    {"time_ns", COLUMN_TIME, FOLD_DROP, "the start of the interval"},
    {"track", COLUMN_TEXT, FOLD_DROP, "a quantity, then whose it is"},
    {"value", COLUMN_REAL, FOLD_MAX, "its mean over the interval"},
    {"unit", COLUMN_TEXT, FOLD_DROP, "%, B/s, 1/s..."},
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
    .help = "queue depth, IOPS, transfer, CPU state and every other track, over time",
    .columns = timeline_columns,
    .column_count = ARRAY_SIZE(timeline_columns),
    .text_columns = "time_ns,track,value,unit",
    .filters = FILTER_ANY,
    .has_intervals = true,
    .fill = fill_timeline,
};

static const struct column mark_columns[] = {
    {"time_ns", COLUMN_TIME, FOLD_DROP, "when it was set"},
    {"kind", COLUMN_TEXT, FOLD_DROP, "mark, pause, resume, target-exit or end"},
    {"text", COLUMN_TEXT, FOLD_DROP, "the user's text, or how the target or collection ended"},
};

struct listing {
    const struct filter *filter;
    struct rows *rows;
};

static int add_mark(void *context, const void *record, u32 host)
{
    static const char *const kinds[] = {
        [MARK_USER] = "mark",     [MARK_PAUSE] = "pause",
        [MARK_RESUME] = "resume", [MARK_TARGET_EXIT] = "target-exit",
        [MARK_END] = "end",
    };
    const struct listing *listing = context;
    const struct mark_record *mark = record;
    const struct cell cells[] = {
        cell__number(mark->time_ns),
        cell__text(mark->kind < ARRAY_SIZE(kinds) ? kinds[mark->kind] : NULL),
        cell__text(mark->text),
    };

    return filter__time(listing->filter, mark->time_ns) ? rows__add(listing->rows, host, cells) : 0;
}

static int fill_marks(const struct query *query, struct rows *rows)
{
    return session__scan(query->session, &mark_type, add_mark,
                         &(struct listing){&query->filter, rows});
}

const struct view marks_view = {
    .name = "marks",
    .help = "the user's marks, pauses, and how the target and the collection ended",
    .columns = mark_columns,
    .column_count = ARRAY_SIZE(mark_columns),
    .sort = "time_ns",
    .filters = FILTER_TIME,
    .fill = fill_marks,
};
