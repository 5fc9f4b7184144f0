#include "ui/tui/dashboard.h"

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
    [PANEL_PROCESSES] = {"processes", SUMS "process,pid", NULL, 1},
    [PANEL_FILES] = {"files", SUMS "file", NULL, 1},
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
    char text[1024];

    table->columns.items[first] = (struct column){"line", COLUMN_PATH};
    for (size_t row = 0; row < table->row_count; row++) {
        struct cell *cells = table->cells.items + row * table->columns.count + first;

        if (!cells[0].kind || !cells[1].kind || !cells[2].kind)
            continue;
        snprintf(text, sizeof(text), "%.700s %s:%lld", cells[0].text, basename(cells[1].text),
                 cells[2].number);
        if (!(cells[0].text = pool__text(&table->texts, text)))
            return fail_memory();
    }
    return 0;
}

static int load_grid(struct grid *grid, enum panel panel, const struct query *query, int rows)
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
    int err = table__query(&grid->table, panels[panel].view, &own);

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

static int draw_panels(const struct dashboard *dashboard, struct grid *grids, struct canvas *chart,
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
            grid__draw(&grids[panel], NULL, area, 0, -1);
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

    for (enum panel panel = 0; !err && panel < PANEL_COUNT; panel++) {
        err = panel == PANEL_LATENCY ? load_chart(&chart, query, area)
                                     : load_grid(&grids[panel], panel, query, MAX(area.height, 1));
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
