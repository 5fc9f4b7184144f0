/*
 * Views that have no time column, asked once about the whole run and once about each window of it,
 * so that the page can follow a choice of time.
 */
#include "ui/html/page_data.h"

#define MOST_WINDOWS 50
#define MOST_WHOLE_ROWS 20000
#define MOST_WINDOW_ROWS 2000
#define MOST_KEYS 5

struct profile {
    const char *member, *view, *group_by, *columns;
    /* The view's columns: what is summed, and what tells rows apart. */
    const char *weight;
    const char *keys[MOST_KEYS + 1];
    bool keeps_first_key; /* rows that differ in it are never joined */
};

static const struct profile profiles[] = {
    {"waits", "waits", NULL, "+title", "wait_ns", {"role", "stack"}},
    {"samples", "hotspots", "process,stack", "+title", "samples", {"event", "role", "stack"}, true},
    {"batches", "dpdk-batches", NULL, NULL, "count", {"host", "port", "queue", "tid", "batch"}},
};

/* A row of the page's table. The keys follow. */
enum {
    WINDOW, /* -1 for the whole run */
    JOINED, /* it stands for the lightest rows, which did not fit */
    WEIGHT,
    KEYS,
};

struct row {
    struct cell cells[KEYS + MOST_KEYS];
};

static int name_columns(const struct profile *profile, struct table *table)
{
    const char *names[KEYS + MOST_KEYS + 1] = {"window", "joined", "weight"};

    memcpy(names + KEYS, profile->keys, sizeof(profile->keys));
    return table__name_columns(table, names);
}

static int join_row(const struct profile *profile, const struct row *row, struct idmap *rest)
{
    struct cell key = profile->keeps_first_key ? row->cells[KEYS] : (struct cell){0};
    struct row *joined =
        idmap__put(rest, key.kind == CELL_TEXT ? hash_bytes(key.text, strlen(key.text)) : 0);

    if (!joined)
        return fail_memory();
    joined->cells[WINDOW] = row->cells[WINDOW];
    joined->cells[JOINED] = cell__number(1);
    joined->cells[WEIGHT] = cell__number(joined->cells[WEIGHT].number + row->cells[WEIGHT].number);
    joined->cells[KEYS] = key;
    return 0;
}

/* `role` is no column: it is the process's title where that says more than its name. */
static struct cell key_cell(const struct table *answer, size_t row, const char *key)
{
    if (strcmp(key, "role") != 0)
        return table__cell(answer, row, key);
    const struct task_record task = {.process = table__cell(answer, row, "process").text ?: "",
                                     .title = table__cell(answer, row, "title").text};

    return cell__text(task__role(&task));
}

static int add_window(const struct profile *profile, const struct query *query, s64 window,
                      u64 room, struct table *table)
{
    struct idmap rest = IDMAP(struct row);
    const struct row *joined;
    struct table answer;
    int err = table__query_if_able(&answer, profile->view, query);

    for (size_t i = 0; !err && window < 0 && i < answer.remarks.count; i++)
        err = table__add_remark(table, answer.remarks.items[i]);
    for (size_t at = 0; !err && at < answer.row_count; at++) {
        struct row row = {
            {cell__number(window), cell__number(0), table__cell(&answer, at, profile->weight)}};

        for (size_t key = 0; profile->keys[key]; key++)
            row.cells[KEYS + key] = key_cell(&answer, at, profile->keys[key]);
        if (row.cells[WEIGHT].kind == CELL_NUMBER)
            err = at < room ? table__add_row(table, row.cells) : join_row(profile, &row, &rest);
    }
    idmap_each(joined, &rest)
        err = err ? err : table__add_row(table, joined->cells);
    idmap__free(&rest);
    table__free(&answer);
    return err;
}

static int add_profile(struct page_data *data, const struct profile *profile, s64 window_ns)
{
    struct query query = {data->query.session, data->query.filter, .group_by = profile->group_by,
                          .columns = profile->columns, .sort = profile->weight};
    s64 windows = (data->to_ns - data->from_ns - 1) / window_ns + 1;
    struct table table;
    int err = name_columns(profile, &table);

    err = err ? err
              : add_window(profile, &query, -1, page_data__allow(data, MOST_WHOLE_ROWS), &table);
    for (s64 window = 0; !err && table.row_count && window < windows; window++) {
        query.filter.from_ns = data->from_ns + window * window_ns;
        query.filter.to_ns = window + 1 < windows ? query.filter.from_ns + window_ns : data->to_ns;
        err = add_window(profile, &query, window, page_data__allow(data, MOST_WINDOW_ROWS), &table);
    }
    page_data__add_table(data, profile->member, &table);
    table__free(&table);
    return err;
}

int page_data__add_profiles(struct page_data *data)
{
    s64 window_ns = page_data__step(data, MOST_WINDOWS);
    int err = 0;

    page_data__begin_member(data, "window_ns");
    buffer__add_number(&data->json, window_ns);
    for (size_t i = 0; !err && i < ARRAY_SIZE(profiles); i++)
        err = add_profile(data, &profiles[i], window_ns);
    return err;
}
