/* The `marks` view, and the tracks of the user's marks. */
#include <math.h>

#include "query/tracks.h"
#include "query/view.h"

/* Past this many tracks, further marks share one. */
#define MOST_NAMED_TRACKS 256

static const struct column mark_columns[] = {
    {"time_ns", COLUMN_TIME, FOLD_DROP, "when it was set"},
    {"kind", COLUMN_TEXT, FOLD_DROP, "mark, pause, resume, target-exit or end"},
    {"text", COLUMN_TEXT, FOLD_DROP, "the user's text, or how the target or collection ended"},
};

struct mark_scan {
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
    const struct mark_scan *scan = context;
    const struct mark_record *mark = record;
    const struct cell cells[] = {
        cell__number(mark->time_ns),
        cell__text(mark->kind < ARRAY_SIZE(kinds) ? kinds[mark->kind] : NULL),
        cell__text(mark->text),
    };

    return filter__time(scan->filter, mark->time_ns) ? rows__add(scan->rows, host, cells) : 0;
}

static int fill_marks(const struct query *query, struct rows *rows)
{
    return session__scan(query->session, &mark_type, add_mark,
                         &(struct mark_scan){&query->filter, rows});
}

const struct view marks_view = {
    .name = "marks",
    .rank = VIEWS_TIME + 2,
    .help = "the user's marks, pauses, and how the target and the collection ended",
    .columns = mark_columns,
    .column_count = ARRAY_SIZE(mark_columns),
    .sort = "time_ns",
    .filters = FILTER_TIME,
    .fill = fill_marks,
};

/* Each text has a track, with a value only in the intervals where it was marked. */
static int count_mark(void *context, const void *record, u32 host)
{
    struct tracks *tracks = context;
    const struct mark_record *mark = record;

    if (mark->kind != MARK_USER || mark->time_ns < tracks->from_ns ||
        mark->time_ns >= tracks->to_ns)
        return 0;
    bool named = *mark->text && tracks->list.count < MOST_NAMED_TRACKS;
    struct track *track = tracks__get(tracks, host, "", named ? "mark:%s" : "mark", mark->text);

    if (!track)
        return -ENOMEM;
    double *value = &track->values[(mark->time_ns - tracks->from_ns) / tracks->interval_ns];

    *value = isnan(*value) ? 1 : *value + 1;
    return 0;
}

static int fill_tracks(struct session *session, const struct filter *filter UNUSED,
                       struct tracks *tracks)
{
    return session__scan(session, &mark_type, count_mark, tracks);
}

const struct track_source marks_track_source = {TRACKS_OUTSIDE, fill_tracks};
