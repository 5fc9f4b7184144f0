/* What the page shows as reports have it: the summary's first lines, and a few whole views. */
#include <stdarg.h>

#include "query/summary.h"
#include "query/wall_clock.h"
#include "ui/html/page_data.h"

#define MOST_LISTED_ROWS 500

struct headlines {
    struct page page;
    struct table table;
    int err;
};

PRINTF_LIKE(2, 3) static void keep_line(struct page *page, const char *format, ...)
{
    struct headlines *headlines = (struct headlines *)page;
    char line[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    if (!headlines->err)
        headlines->err = table__add_row(&headlines->table, (struct cell[]){cell__text(line)});
}

static void skip_heading(struct page *page UNUSED, const char *text UNUSED)
{
}

static int skip_table(struct page *page UNUSED, const struct table *table UNUSED)
{
    return 0;
}

static int add_headlines(struct page_data *data)
{
    struct headlines headlines = {{200, true, keep_line, skip_heading, skip_table}};
    int err = table__name_columns(&headlines.table, (const char *const[]){"text", NULL});

    for (const struct summary_section *const *at = summary_section_table; !err && *at; at++) {
        if ((*at)->rank == SUMMARY_TRUST && (*at)->write)
            err = (*at)->write(&data->query, &headlines.page);
    }
    page_data__add_table(data, "headlines", &headlines.table);
    table__free(&headlines.table);
    return err < 0 ? err : headlines.err;
}

static int list_view(struct page_data *data, const char *view, bool brief, struct table *table)
{
    struct query query = data->query;

    query.limit = MOST_LISTED_ROWS + 1;
    query.brief = brief;
    int err = table__query_if_able(table, view, &query);

    if (!err && table->row_count > MOST_LISTED_ROWS) {
        table->row_count = MOST_LISTED_ROWS;
        err = table__add_remark(table, "Later rows are left out; 'platio report' has all.");
    }
    page_data__add_listing(data, view, table);
    return err;
}

static int add_brief_view(struct page_data *data, const char *view)
{
    struct table table;
    int err = list_view(data, view, true, &table);

    table__free(&table);
    return err;
}

/* The findings in words, and as numbers where and when each incident was. */
static int add_advice(struct page_data *data)
{
    static const char *const names[] = {"finding", "from_ns", "to_ns", "device", "host", NULL};
    struct table advice, incidents = {0};
    int err = list_view(data, "advice", false, &advice);

    err = err ? err : table__name_columns(&incidents, names);
    for (size_t row = 0; !err && row < advice.row_count; row++) {
        struct cell cells[ARRAY_SIZE(names) - 1] = {cell__count(row)};

        for (size_t i = 1; i < ARRAY_SIZE(cells); i++)
            cells[i] = table__cell(&advice, row, names[i]);
        if (table__cell(&advice, row, "from_ns").kind != CELL_NULL)
            err = table__add_row(&incidents, cells);
    }
    page_data__add_table(data, "incidents", &incidents);
    table__free(&advice);
    table__free(&incidents);
    return err;
}

static int add_clock_row(struct table *table, const struct wall_clock *clock, s64 time_ns)
{
    struct wall_text text = {0};
    s64 wall_ns;

    if (!wall_clock__read_first(clock, time_ns, &wall_ns))
        return 0;
    /* The text has whole microseconds. */
    const struct cell cells[] = {cell__number(time_ns),
                                 cell__text(wall_time__format(&text, wall_ns)),
                                 cell__number(wall_ns % NS_PER_US)};

    return table__add_row(table, cells);
}

/* What the first host's clock showed at the page's start, and after each time that it was set. */
static int add_clock(struct page_data *data)
{
    static const char *const names[] = {"time_ns", "wall_time", "more_ns", NULL};
    struct wall_clock clock;
    struct table table = {0};
    int err = wall_clock__load(&clock, data->query.session);
    size_t host = 0;

    err = err ? err : table__name_columns(&table, names);
    err = err ? err : add_clock_row(&table, &clock, data->from_ns);
    while (table.row_count && !clock.hosts.items[host].count)
        host++;
    for (size_t i = 0; !err && table.row_count && i < clock.hosts.items[host].count; i++) {
        s64 set_ns = clock.hosts.items[host].items[i].from_ns;

        if (set_ns > data->from_ns && set_ns < data->to_ns)
            err = add_clock_row(&table, &clock, set_ns);
    }
    page_data__add_table(data, "clock", &table);
    table__free(&table);
    wall_clock__free(&clock);
    return err;
}

int page_data__add_overview(struct page_data *data)
{
    static const char *const brief_views[] = {"devices", "pcie", "memory", "dpdk", "quality"};
    const struct fact_record *analysis = session__fact(data->query.session, 0, "analysis");
    int err = add_headlines(data);

    page_data__begin_member(data, "analysis");
    page_data__add_text(data, analysis ? analysis->text : NULL);
    page_data__begin_member(data, "from_ns");
    buffer__add_number(&data->json, data->from_ns);
    page_data__begin_member(data, "to_ns");
    buffer__add_number(&data->json, data->to_ns);
    err = err ? err : add_clock(data);
    err = err ? err : add_advice(data);
    for (size_t i = 0; !err && i < ARRAY_SIZE(brief_views); i++)
        err = add_brief_view(data, brief_views[i]);
    return err;
}
