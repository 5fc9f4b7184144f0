#include "ui/tui/dashboard.h"

#include "query/function_names.h"
#include "ui/tui/grid.h"

#define SUMS "latency_ns,requests,read_bytes,write_bytes,"
#define DEVICE_COLUMNS                                                                             \
    "device,iops,read_bandwidth,write_bandwidth,latency_p50_ns,latency_p99_ns,errors,busy_pct,"    \
    "latency_max_ns,queue_depth_avg,reads,writes"
#define STUCK_KEYS "kind,device,op,process,pid,file"
#define LINE_COLUMNS 3
#define LEAST_LINES 2 /* a heading and a row */
#define LEAST_HEIGHT_FOR_GAPS 28

static const struct {
    const char *view, *columns, *group_by;
    int share; /* of the lines that are left to deal out */
} panels[PANEL_COUNT] = {
    [PANEL_DEVICES] = {"devices", DEVICE_COLUMNS, NULL, 1},
    [PANEL_STUCK] = {"stuck", "age_ns,at_least,count," STUCK_KEYS, STUCK_KEYS, 3},
    [PANEL_LATENCY] = {.share = 2},
    [PANEL_PROCESSES] = {"processes", SUMS "process,pid,container,pod", NULL, 1},
    [PANEL_FILES] = {"files", SUMS "container,pod,file", NULL, 1},
    [PANEL_LINES] = {"code", SUMS "function,source,line", "function,source,line", 1},
};

/* The summary's headings, which are short enough for 80 columns. */
static void shorten_headings(struct table *table)
{
    static const char *const names[][2] = {
        {"latency_ns", "i/o time"},   {"read_bytes", "read"},         {"write_bytes", "written"},
        {"read_bandwidth", "read/s"}, {"write_bandwidth", "write/s"}, {"latency_p50_ns", "p50"},
        {"latency_p99_ns", "p99"},    {"latency_max_ns", "max"},      {"queue_depth_avg", "depth"},
        {"age_ns", "stuck for"},      {"at_least", "or more"},
    };

    vec_each(column, &table->columns) {
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            if (!strcmp(column->name, names[i][0]))
                column->name = names[i][1];
        }
    }
}

/* Writes each row's last three cells, a function, its source and its line, into the first one. */
static int join_line(struct table *table)
{
    size_t first = table->columns.count - LINE_COLUMNS;
    struct buffer text = {0};
    int err = 0;

    table->columns.items[first] = (struct column){"line", COLUMN_PATH};
    for (size_t row = 0; !err && row < table->row_count; row++) {
        struct cell *cells = table->cells.items + row * table->columns.count + first;

        if (!cells[0].kind)
            continue;
        function__shorten(buffer__reset(&text), cells[0].text);
        if (cells[1].kind && cells[2].kind)
            buffer__printf(&text, " %s:%lld", basename(cells[1].text), cells[2].number);
        if (text.err || !(cells[0].text = pool__text(&table->texts, buffer__text(&text))))
            err = fail_memory();
    }
    buffer__free(&text);
    return err;
}

static int query_panel(struct table *table, enum panel panel, const struct query *query, int rows)
{
    struct query own = {query->session,
                        query->filter,
                        panels[panel].columns,
                        panels[panel].group_by,
                        panel == PANEL_DEVICES ? NULL : query->sort,
                        rows};

    if (panel == PANEL_STUCK) {
        own.filter.from_ns = own.filter.to_ns - 1;
        own.sort = "age_ns";
    }
    return table__query(table, panels[panel].view, &own);
}

static int load_grid(struct grid *grid, enum panel panel, const struct query *query, int rows)
{
    int err = query_panel(&grid->table, panel, query, rows);

    shorten_headings(&grid->table);
    if (!err && panel == PANEL_LINES)
        err = join_line(&grid->table);
    err = err ? err : grid__arrange(grid, NULL);
    if (!err && panel == PANEL_LINES)
        grid->columns.count -= LINE_COLUMNS - 1;
    return err;
}

static int load_chart(struct canvas *chart, const struct query *query, struct area area)
{
    bucket_list buckets = {0};

    canvas__free(chart);
    int err = chart__add(chart, query, false, area.width - GRID_GUTTER, MAX(area.height - 1, 1),
                         &buckets);

    vec_free(&buckets);
    return err ? err : chart->texts.err;
}

static void draw_chart(const struct canvas *chart, struct area area)
{
    struct buffer heading = {0};

    canvas__line_text(chart, 0, &heading);
    screen__fill(area.y, area.x, area.width, STYLE_HEADING);
    screen__put(area.y, GRID_GUTTER, area.width, STYLE_HEADING, buffer__text(&heading));
    canvas__draw(chart,
                 (struct area){area.y + 1, GRID_GUTTER, area.height - 1, area.width - GRID_GUTTER},
                 1, -1);
    buffer__free(&heading);
}

/* Deals lines out in turns, so that no panel starves another. */
static void share_lines(const struct dashboard *dashboard, int room, int heights[PANEL_COUNT])
{
    for (enum panel panel = 0; panel < PANEL_COUNT; panel++) {
        heights[panel] = dashboard->most_lines[panel] && room >= LEAST_LINES ? LEAST_LINES : 0;
        room -= heights[panel];
    }
    for (int before = 0; room != before;) {
        before = room;
        for (enum panel panel = 0; panel < PANEL_COUNT; panel++) {
            int wanted = heights[panel] ? MAX(dashboard->most_lines[panel] - heights[panel], 0) : 0;
            int given = MIN(MIN(panels[panel].share, wanted), room);

            heights[panel] += given;
            room -= given;
        }
    }
}

static int draw_panels(struct dashboard *dashboard, struct grid *grids, struct canvas *chart,
                       const struct query *query, struct area area)
{
    int gap = area.height >= LEAST_HEIGHT_FOR_GAPS, heights[PANEL_COUNT], err = 0;
    int shown = PANEL_COUNT - !dashboard->most_lines[PANEL_STUCK];

    share_lines(dashboard, area.height - gap * (shown - 1), heights);
    for (enum panel panel = 0; !err && panel < PANEL_COUNT; panel++) {
        if (!heights[panel])
            continue;
        area.height = heights[panel];
        if (panel == PANEL_LATENCY) {
            err = load_chart(chart, query, area);
            draw_chart(chart, area);
        } else {
            int rows = MIN((int)grids[panel].table.row_count, area.height - 1);
            bool selected = dashboard->has_selection && dashboard->panel == panel;

            /* What is stuck has not completed, and so is in none of the window's sums. */
            dashboard->rows[panel] = panel == PANEL_STUCK ? 0 : rows;
            if (selected)
                dashboard->row = MAX(MIN(dashboard->row, rows - 1), 0);
            grid__draw(&grids[panel], NULL, area, 0, selected ? dashboard->row : -1);
        }
        area.y += area.height + gap;
    }
    return err;
}

int dashboard__draw(struct dashboard *dashboard, const struct query *query, struct area area)
{
    struct grid grids[PANEL_COUNT] = {0};
    struct canvas chart = {0};
    int err = 0;

    memset(dashboard->rows, 0, sizeof(dashboard->rows));
    dashboard->limit = MAX(area.height, 1);
    for (enum panel panel = 0; !err && panel < PANEL_COUNT; panel++) {
        err = panel == PANEL_LATENCY ? load_chart(&chart, query, area)
                                     : load_grid(&grids[panel], panel, query, dashboard->limit);
        int lines = panel == PANEL_LATENCY ? chart.lines : 1 + (int)grids[panel].table.row_count;

        dashboard->most_lines[panel] = MAX(dashboard->most_lines[panel], MAX(lines, 1));
    }
    if (!grids[PANEL_STUCK].table.row_count)
        dashboard->most_lines[PANEL_STUCK] = 0;
    if (!err && (grids[PANEL_DEVICES].table.row_count || grids[PANEL_STUCK].table.row_count))
        err = draw_panels(dashboard, grids, &chart, query, area);
    else if (!err)
        screen__put(area.y, GRID_GUTTER, area.width, STYLE_PLAIN, "No request has completed.");
    for (enum panel panel = 0; panel < PANEL_COUNT; panel++)
        grid__free(&grids[panel]);
    canvas__free(&chart);
    return err;
}

void dashboard__move(struct dashboard *dashboard, int direction)
{
    int panel = (int)dashboard->panel, row = dashboard->row + direction;

    if (!dashboard->has_selection) {
        dashboard->has_selection = true;
        dashboard->panel = PANEL_PROCESSES;
        return;
    }
    while (row < 0 || row >= dashboard->rows[panel]) {
        panel += direction;
        if (panel < 0 || panel >= PANEL_COUNT)
            return;
        row = direction > 0 ? 0 : dashboard->rows[panel] - 1;
    }
    dashboard->panel = panel;
    dashboard->row = row;
}

int dashboard__enter(struct dashboard *dashboard, const struct query *query,
                     struct query_state *state, struct pool *texts)
{
    struct table table;

    if (!dashboard->has_selection)
        dashboard__move(dashboard, 1);
    enum panel panel = dashboard->panel;

    if (dashboard->row >= dashboard->rows[panel])
        return 0;
    int err = query_panel(&table, panel, query, dashboard->limit);

    if (err)
        return err;
    err = query_state__copy(state,
                            &(struct query_state){view__find(panels[panel].view), query->filter,
                                                  .group_by = panels[panel].group_by});
    err = err ? err : query_state__enter_row(state, &table, dashboard->row, texts);
    if (err)
        query_state__free(state);
    else
        query_state__set_view(state, view__find("code"));
    table__free(&table);
    return err ? err : 1;
}
