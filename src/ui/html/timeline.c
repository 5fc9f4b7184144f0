/* The page's tracks, threads and marks. */
#include <math.h>

#include "query/tracks.h"
#include "ui/html/page_data.h"

#define MOST_INTERVALS 4000
#define MOST_VALUES 400000
#define MOST_THREADS 128
#define MOST_THREAD_INTERVALS 500
/* What thread-timeline may have to hold for all threads, of which the page takes the busiest. */
#define MOST_THREAD_ROWS 500000
#define MOST_MARKS 2000

static bool is_mark(const struct track *track)
{
    return !strcmp(track->name, "mark") || !strncmp(track->name, "mark:", strlen("mark:"));
}

static int build_tracks(const struct page_data *data, struct tracks *tracks)
{
    const struct query *query = &data->query;
    u64 room = page_data__allow(data, MOST_VALUES), count = 0;
    int err = tracks__build(query->session, &query->filter, page_data__step(data, MOST_INTERVALS),
                            tracks);

    vec_each(track, &tracks->list)
        count += !is_mark(*track);
    if (err || count * tracks->intervals <= room)
        return err;
    tracks__free(tracks);
    return tracks__build(query->session, &query->filter,
                         page_data__step(data, MAX(room / count, 1)), tracks);
}

static void add_track(struct page_data *data, const struct track *track, size_t intervals)
{
    const struct session *session = data->query.session;

    buffer__add_text(&data->json, "{\"name\":");
    page_data__add_text(data, track->name);
    buffer__add_text(&data->json, ",\"unit\":");
    page_data__add_text(data, track->unit);
    buffer__add_text(&data->json, ",\"host\":");
    page_data__add_text(
        data, session__host_count(session) > 1 ? session__host_name(session, track->host) : NULL);
    buffer__add_text(&data->json, ",\"values\":[");
    for (size_t i = 0; i < intervals; i++) {
        buffer__add_text(&data->json, i ? "," : "");
        if (isfinite(track->values[i]))
            buffer__printf(&data->json, "%.4g", track->values[i]);
        else
            buffer__add_text(&data->json, "null");
    }
    buffer__add_text(&data->json, "]}");
}

static int add_tracks(struct page_data *data)
{
    struct tracks tracks;
    size_t added = 0;
    int err = build_tracks(data, &tracks);

    if (err)
        return err;
    page_data__begin_member(data, "interval_ns");
    buffer__add_number(&data->json, tracks.interval_ns);
    page_data__begin_member(data, "tracks");
    buffer__add_char(&data->json, '[');
    vec_each(track, &tracks.list) {
        if (is_mark(*track))
            continue;
        buffer__add_text(&data->json, added++ ? "," : "");
        add_track(data, *track, tracks.intervals);
    }
    buffer__add_char(&data->json, ']');
    tracks__free(&tracks);
    return 0;
}

/* Tells the rows of `threads` apart, and finds them again in `thread-timeline`. */
static u64 thread_key(const struct table *table, size_t row)
{
    static const char *const columns[] = {"host", "pid", "tid", "process", "thread"};
    u64 key = 0;

    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        struct cell cell = table__cell(table, row, columns[i]);

        key = hash_add(key, cell.kind == CELL_TEXT     ? hash_bytes(cell.text, strlen(cell.text))
                            : cell.kind == CELL_NUMBER ? (u64)cell.number
                                                       : 0);
    }
    return key;
}

struct ranked_thread {
    size_t row;
    double busy_ns;
};

static int by_business(const void *a, const void *b)
{
    const struct ranked_thread *x = a, *y = b;

    return x->busy_ns != y->busy_ns ? COMPARE(y->busy_ns, x->busy_ns) : COMPARE(x->row, y->row);
}

/* Copies the busiest of `all` into `chosen`, and maps their keys to their rows there. */
static int choose_threads(const struct table *all, u64 room, struct table *chosen,
                          struct idmap *rows)
{
    VEC(struct ranked_thread) ranked = {0};
    int err = vec_append(&chosen->columns, all->columns.items, all->columns.count);

    vec_each(remark, &all->remarks)
        err = err ? err : table__add_remark(chosen, *remark);
    for (size_t row = 0; !err && row < all->row_count; row++) {
        double busy_ns = cell__value(table__cell(all, row, "running_ns")) +
                         cell__value(table__cell(all, row, "iowait_ns"));

        err = vec_push(&ranked, (struct ranked_thread){row, busy_ns});
    }
    vec_sort(&ranked, by_business);
    for (size_t i = 0; !err && i < MIN(ranked.count, room); i++) {
        size_t *row = idmap__put(rows, thread_key(all, ranked.items[i].row));

        if (row)
            *row = i;
        err = row ? table__add_row(chosen, table__row(all, ranked.items[i].row)) : fail_memory();
    }
    vec_free(&ranked);
    return err;
}

static int list_states(const struct query *query, const struct idmap *rows, struct table *states)
{
    static const char *const names[] = {"thread",    "time_ns",  "running_ns", "runnable_ns",
                                        "iowait_ns", "sleep_ns", NULL};
    struct table all = {0};
    int err = table__name_columns(states, names);

    if (!err && rows->count)
        err = table__query(&all, "thread-timeline", query);
    for (size_t row = 0; !err && row < all.row_count; row++) {
        const size_t *thread = idmap__find(rows, thread_key(&all, row));
        struct cell cells[ARRAY_SIZE(names) - 1];

        if (!thread)
            continue;
        cells[0] = cell__number((s64)*thread);
        for (size_t i = 1; i < ARRAY_SIZE(cells); i++)
            cells[i] = table__cell(&all, row, names[i]);
        err = table__add_row(states, cells);
    }
    table__free(&all);
    return err;
}

static int add_threads(struct page_data *data)
{
    struct query query = data->query;
    struct table all, chosen = {0}, states = {0};
    struct idmap rows = IDMAP(size_t);
    int err = table__query_if_able(&all, "threads", &query);
    u64 intervals = MAX(MOST_THREAD_ROWS / MAX(all.row_count, 1), 1);

    query.interval_ns =
        page_data__step(data, MIN(intervals, page_data__allow(data, MOST_THREAD_INTERVALS)));
    err = err ? err : choose_threads(&all, MOST_THREADS, &chosen, &rows);
    err = err ? err : list_states(&query, &rows, &states);
    page_data__begin_member(data, "thread_count");
    buffer__add_number(&data->json, (s64)all.row_count);
    page_data__begin_member(data, "thread_interval_ns");
    buffer__add_number(&data->json, query.interval_ns);
    page_data__add_table(data, "threads", &chosen);
    page_data__add_table(data, "thread_states", &states);
    table__free(&all);
    table__free(&chosen);
    table__free(&states);
    idmap__free(&rows);
    return err;
}

/* Marks belong to no process or disk, so only the filter's times apply. */
static int add_marks(struct page_data *data)
{
    struct query query = {data->query.session, filter__only(&data->query.filter, FILTER_TIME),
                          .limit = MOST_MARKS + 1};
    struct table marks;

    int err = table__query(&marks, "marks", &query);

    if (!err && marks.row_count > MOST_MARKS) {
        marks.row_count = MOST_MARKS;
        err = table__add_remark(&marks, "Later marks are left out; 'platio report marks' has all.");
    }
    page_data__add_table(data, "marks", &marks);
    table__free(&marks);
    return err;
}

int page_data__add_timeline(struct page_data *data)
{
    int err = add_tracks(data);

    err = err ? err : add_threads(data);
    return err ? err : add_marks(data);
}
