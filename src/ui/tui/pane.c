#include "ui/tui/pane.h"

#include "base/units.h"
#include "ui/tui/fetch.h"
#include "ui/tui/help.h"
#include "ui/tui/overview.h"

#define FIRST_ROWS 1000
#define MOST_ROWS 100000
#define GROWTH 10
#define LEAST_LINES_FOR_DETAIL 16
#define MOST_PANE_LINES 16

static int load_rows(struct pane *pane, size_t limit)
{
    struct table table;
    int err = fetch__rows(&table, pane->session, &pane->state, limit + 1);

    if (err)
        return err;
    pane->more_rows = table.row_count > limit;
    table.row_count = MIN(table.row_count, limit);
    table__free(&pane->grid.table);
    pane->grid.table = table;
    pane->row_number = -1;
    return grid__arrange(&pane->grid, &pane->state);
}

static int load_canvas(struct pane *pane)
{
    struct query query = {pane->session, pane->state.filter};
    int width = COLS - GRID_GUTTER;

    canvas__free(&pane->canvas);
    pane->buckets.count = 0;
    pane->canvas_width = COLS;
    if (pane->kind == PANE_QUERY)
        return overview__add(&pane->canvas, &query, width, &pane->buckets);
    if (pane->kind == PANE_ROW)
        detail__add_whole(pane__detail(pane), &pane->canvas, width);
    else
        help__add_keys(&pane->canvas, width);
    return pane->canvas.texts.err;
}

/* The summary opens on its slowest bucket, since that is what most have come to see. */
int pane__load(struct pane *pane)
{
    bool fresh = !pane->canvas_width;

    if (pane__is_grid(pane))
        return load_rows(pane, MAX(pane->grid.table.row_count, FIRST_ROWS));
    int err = load_canvas(pane);

    vec_each(bucket, &pane->buckets) {
        if (fresh && !bucket->of_size)
            pane->place.selected = bucket->line;
    }
    return err;
}

int pane__load_more(struct pane *pane)
{
    if (pane->grid.table.row_count >= MOST_ROWS)
        return fail(-E2BIG, "the grid holds the first %s rows: & and f filter all of them",
                    units__count(MOST_ROWS).text);
    return load_rows(pane, MIN(pane->grid.table.row_count * GROWTH, MOST_ROWS));
}

void pane__free(struct pane *pane)
{
    query_state__free(&pane->state);
    grid__free(&pane->grid);
    table__free(&pane->row);
    canvas__free(&pane->canvas);
    vec_free(&pane->buckets);
}

int pane__count(const struct pane *pane)
{
    return pane__is_grid(pane) ? (int)pane->grid.table.row_count : pane->canvas.lines;
}

static int detail_height(const struct pane *pane)
{
    bool has_code = false;

    if (!pane__count(pane) || pane->no_detail || LINES < LEAST_LINES_FOR_DETAIL)
        return 0;
    vec_each(column, &pane->grid.table.columns)
        has_code |= !strcmp(column->name, "stack") || !strcmp(column->name, "line");
    int usual = has_code ? MIN(LINES * 3 / 5, MOST_PANE_LINES) : LINES / 4;

    /* It takes the room that a short table leaves. */
    return MAX(usual, LINES - 4 - pane__count(pane) - (int)pane->grid.table.remarks.count);
}

static int remark_lines(const struct pane *pane)
{
    return MIN((int)pane->grid.table.remarks.count, LINES / 8);
}

int pane__first_line(const struct pane *pane)
{
    return pane__is_grid(pane) ? 2 : 1;
}

int pane__height(const struct pane *pane)
{
    int below = pane__is_grid(pane) ? detail_height(pane) + remark_lines(pane) : 0;

    return MAX(LINES - 1 - pane__first_line(pane) - below, 1);
}

const struct bucket *pane__bucket(const struct pane *pane)
{
    vec_each(bucket, &pane->buckets) {
        if (bucket->line == pane->place.selected)
            return bucket;
    }
    return NULL;
}

struct detail pane__detail(const struct pane *pane)
{
    return (struct detail){pane->session, &pane->row};
}

static int follow_selection(struct pane *pane)
{
    const struct table *table = &pane->grid.table;
    int selected = pane->place.selected, err;

    if (pane->row_number == selected)
        return 0;
    table__free(&pane->row);
    if (query_state__of_requests(&pane->state) && !pane->state.group_by) {
        err = fetch__request(&pane->row, pane->session, &pane->state, table, selected);
    } else {
        err = vec_append(&pane->row.columns, table->columns.items, table->columns.count);
        err = err ? err : table__add_row(&pane->row, table__row(table, selected));
    }
    pane->row_number = selected;
    pane->frame = detail__blamed_frame(pane__detail(pane));
    return err;
}

static void draw_no_rows(const struct pane *pane)
{
    struct canvas canvas = {0};

    vec_each(remark, &pane->grid.table.remarks)
        canvas__wrap(&canvas, STYLE_PLAIN, COLS - GRID_GUTTER, *remark);
    if (!canvas.lines)
        canvas__wrap(&canvas, STYLE_PLAIN, COLS, "No rows.");
    canvas__draw(&canvas, (struct area){2, GRID_GUTTER, LINES - 3, COLS - GRID_GUTTER}, 0, -1);
    canvas__free(&canvas);
}

static int draw_grid(struct pane *pane)
{
    int height = pane__height(pane), y = 2 + height;

    if (!pane__count(pane)) {
        draw_no_rows(pane);
        return 0;
    }
    int err = follow_selection(pane);

    grid__draw(&pane->grid, &pane->state, (struct area){1, 0, 1 + height, COLS}, pane->place.top,
               pane->place.selected);
    for (int i = 0; i < remark_lines(pane); i++)
        screen__put(y++, GRID_GUTTER, COLS, STYLE_WARNING, pane->grid.table.remarks.items[i]);
    if (detail_height(pane) && pane->row.row_count)
        detail__draw(pane__detail(pane), pane->frame,
                     (struct area){y, 0, detail_height(pane), COLS});
    return err;
}

/* Of a bucket only the range is marked, since a marked line would look like the longest bar. */
static void draw_canvas(const struct pane *pane)
{
    struct area area = {1, GRID_GUTTER, LINES - 2, COLS - GRID_GUTTER};
    int y = 1 + pane->place.selected - pane->place.top;

    canvas__draw(&pane->canvas, area, pane->place.top, -1);
    screen__fill(y, 0, GRID_GUTTER, STYLE_SELECTED);
    screen__put(y, 0, 1, STYLE_SELECTED, pane__bucket(pane) ? ">" : " ");
    area = (struct area){y, area.x, 1, pane__bucket(pane) ? CHART_LABEL_WIDTH : area.width};
    canvas__draw(&pane->canvas, area, pane->place.selected, pane->place.selected);
}

static void draw_title(const struct pane *pane, const char *name)
{
    struct buffer left = {0};
    char right[96] = "";

    buffer__printf(&left, "%s: ", name);
    if (pane->kind == PANE_HELP)
        buffer__add_text(&left, "help");
    else
        query_state__describe(&pane->state, &left);
    if (pane__count(pane))
        snprintf(right, sizeof(right), "%s %s of %s%s", pane__is_grid(pane) ? "row" : "line",
                 units__count(pane->place.selected + 1).text, units__count(pane__count(pane)).text,
                 pane->more_rows ? "+" : "");
    screen__title(buffer__text(&left), right);
    buffer__free(&left);
}

int pane__draw(struct pane *pane, const char *name)
{
    int err = !pane__is_grid(pane) && pane->canvas_width != COLS ? load_canvas(pane) : 0;

    cursor_place__settle(&pane->place, pane__count(pane), pane__height(pane));
    erase();
    draw_title(pane, name);
    if (pane__is_grid(pane))
        return draw_grid(pane);
    draw_canvas(pane);
    return err;
}

static bool holds(const struct pane *pane, int at, struct search *search)
{
    const struct table *table = &pane->grid.table;

    if (!pane__is_grid(pane)) {
        canvas__line_text(&pane->canvas, at, buffer__reset(&search->scratch));
        return search__in_text(search, buffer__text(&search->scratch));
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!table->columns.items[i].is_private &&
            search__in_cell(search, &table->columns.items[i], table__row(table, at)[i]))
            return true;
    }
    return false;
}

int pane__search(struct pane *pane, const char *text, int direction)
{
    struct search search = search__new(text);
    int at = pane->place.selected, err = 0;

    do {
        at += direction;
        if (at == pane__count(pane) && pane->more_rows)
            err = pane__load_more(pane);
        if (!err && (at < 0 || at >= pane__count(pane)))
            err = fail(-ENOENT, "no '%s' %s", text, direction > 0 ? "below" : "above");
    } while (!err && !holds(pane, at, &search));
    if (!err)
        pane->place.selected = at;
    search__free(&search);
    return err;
}
