#include "ui/tui/pane.h"

#include "base/units.h"
#include "ui/tui/fetch.h"
#include "ui/tui/help.h"
#include "ui/tui/overview.h"

#define FIRST_ROWS 1000
#define MOST_ROWS 100000
#define GROWTH 10
#define LEAST_LINES_FOR_PANE 16
#define MOST_PANE_LINES 16

static int load_rows(struct scene *scene, size_t limit)
{
    struct table table;
    int err = answer__fetch(&table, scene->session, &scene->question, limit + 1);

    if (err)
        return err;
    scene->more_rows = table.row_count > limit;
    table.row_count = MIN(table.row_count, limit);
    table__free(&scene->grid.table);
    scene->grid.table = table;
    scene->row_number = -1;
    return grid__arrange(&scene->grid, &scene->question);
}

static int load_canvas(struct scene *scene)
{
    struct query query = {scene->session, scene->question.filter};
    int width = COLS - GRID_GUTTER;

    canvas__free(&scene->canvas);
    scene->buckets.count = 0;
    scene->canvas_width = COLS;
    if (scene->kind == SCENE_ANSWER)
        return overview__add(&scene->canvas, &query, width, &scene->buckets);
    if (scene->kind == SCENE_ROW)
        detail__add_whole(scene__detail(scene), &scene->canvas, width);
    else
        help__add_keys(&scene->canvas, width);
    return scene->canvas.texts.err;
}

/* The summary opens on its slowest bucket, since that is what most have come to see. */
int scene__load(struct scene *scene)
{
    bool fresh = !scene->canvas_width;

    if (scene__is_grid(scene))
        return load_rows(scene, MAX(scene->grid.table.row_count, FIRST_ROWS));
    int err = load_canvas(scene);

    vec_each(bucket, &scene->buckets) {
        if (fresh && !bucket->of_size)
            scene->place.selected = bucket->line;
    }
    return err;
}

int scene__load_more(struct scene *scene)
{
    if (scene->grid.table.row_count >= MOST_ROWS)
        return fail(-E2BIG, "the grid holds the first %s rows: & and f filter all of them",
                    units__count(MOST_ROWS).text);
    return load_rows(scene, MIN(scene->grid.table.row_count * GROWTH, MOST_ROWS));
}

void scene__free(struct scene *scene)
{
    question__free(&scene->question);
    grid__free(&scene->grid);
    table__free(&scene->row);
    canvas__free(&scene->canvas);
    vec_free(&scene->buckets);
}

int scene__count(const struct scene *scene)
{
    return scene__is_grid(scene) ? (int)scene->grid.table.row_count : scene->canvas.lines;
}

static int pane_height(const struct scene *scene)
{
    bool has_code = false;

    if (!scene__count(scene) || scene->no_pane || LINES < LEAST_LINES_FOR_PANE)
        return 0;
    vec_each(column, &scene->grid.table.columns)
        has_code |= !strcmp(column->name, "stack") || !strcmp(column->name, "line");
    int usual = has_code ? MIN(LINES * 3 / 5, MOST_PANE_LINES) : LINES / 4;

    /* It takes the room that a short table leaves. */
    return MAX(usual, LINES - 4 - scene__count(scene) - (int)scene->grid.table.remarks.count);
}

static int remark_lines(const struct scene *scene)
{
    return MIN((int)scene->grid.table.remarks.count, LINES / 8);
}

int scene__first_line(const struct scene *scene)
{
    return scene__is_grid(scene) ? 2 : 1;
}

int scene__height(const struct scene *scene)
{
    int below = scene__is_grid(scene) ? pane_height(scene) + remark_lines(scene) : 0;

    return MAX(LINES - 1 - scene__first_line(scene) - below, 1);
}

const struct bucket *scene__bucket(const struct scene *scene)
{
    vec_each(bucket, &scene->buckets) {
        if (bucket->line == scene->place.selected)
            return bucket;
    }
    return NULL;
}

struct detail scene__detail(const struct scene *scene)
{
    return (struct detail){scene->session, &scene->row};
}

static int follow_selection(struct scene *scene)
{
    const struct table *table = &scene->grid.table;
    int selected = scene->place.selected, err;

    if (scene->row_number == selected)
        return 0;
    table__free(&scene->row);
    if (question__of_requests(&scene->question) && !scene->question.group_by) {
        err = answer__fetch_request(&scene->row, scene->session, &scene->question, table, selected);
    } else {
        err = vec_append(&scene->row.columns, table->columns.items, table->columns.count);
        err = err ? err : table__add_row(&scene->row, table__row(table, selected));
    }
    scene->row_number = selected;
    scene->frame = detail__blamed_frame(scene__detail(scene));
    return err;
}

static void draw_no_rows(const struct scene *scene)
{
    struct canvas canvas = {0};

    vec_each(remark, &scene->grid.table.remarks)
        canvas__wrap(&canvas, STYLE_PLAIN, COLS - GRID_GUTTER, *remark);
    if (!canvas.lines)
        canvas__wrap(&canvas, STYLE_PLAIN, COLS, "No rows.");
    canvas__draw(&canvas, (struct area){2, GRID_GUTTER, LINES - 3, COLS - GRID_GUTTER}, 0, -1);
    canvas__free(&canvas);
}

static int draw_grid(struct scene *scene)
{
    int height = scene__height(scene), y = 2 + height;

    if (!scene__count(scene)) {
        draw_no_rows(scene);
        return 0;
    }
    int err = follow_selection(scene);

    grid__draw(&scene->grid, &scene->question, (struct area){1, 0, 1 + height, COLS},
               scene->place.top, scene->place.selected);
    for (int i = 0; i < remark_lines(scene); i++)
        screen__put(y++, GRID_GUTTER, COLS, STYLE_WARNING, scene->grid.table.remarks.items[i]);
    if (pane_height(scene) && scene->row.row_count)
        detail__draw(scene__detail(scene), scene->frame,
                     (struct area){y, 0, pane_height(scene), COLS});
    return err;
}

/* Of a bucket only the range is marked, since a marked line would look like the longest bar. */
static void draw_canvas(const struct scene *scene)
{
    struct area area = {1, GRID_GUTTER, LINES - 2, COLS - GRID_GUTTER};
    int y = 1 + scene->place.selected - scene->place.top;

    canvas__draw(&scene->canvas, area, scene->place.top, -1);
    screen__fill(y, 0, GRID_GUTTER, STYLE_SELECTED);
    screen__put(y, 0, 1, STYLE_SELECTED, scene__bucket(scene) ? ">" : " ");
    area = (struct area){y, area.x, 1, scene__bucket(scene) ? CHART_LABEL_WIDTH : area.width};
    canvas__draw(&scene->canvas, area, scene->place.selected, scene->place.selected);
}

static void draw_title(const struct scene *scene, const char *name)
{
    struct buffer left = {0};
    char right[96] = "";

    buffer__printf(&left, "%s: ", name);
    if (scene->kind == SCENE_HELP)
        buffer__add_text(&left, "help");
    else
        question__describe(&scene->question, &left);
    if (scene__count(scene))
        snprintf(right, sizeof(right), "%s %s of %s%s", scene__is_grid(scene) ? "row" : "line",
                 units__count(scene->place.selected + 1).text,
                 units__count(scene__count(scene)).text, scene->more_rows ? "+" : "");
    screen__title(buffer__text(&left), right);
    buffer__free(&left);
}

int scene__draw(struct scene *scene, const char *name)
{
    int err = !scene__is_grid(scene) && scene->canvas_width != COLS ? load_canvas(scene) : 0;

    cursor_place__settle(&scene->place, scene__count(scene), scene__height(scene));
    erase();
    draw_title(scene, name);
    if (scene__is_grid(scene))
        return draw_grid(scene);
    draw_canvas(scene);
    return err;
}

static bool holds(const struct scene *scene, int at, struct search *search)
{
    const struct table *table = &scene->grid.table;

    if (!scene__is_grid(scene)) {
        canvas__line_text(&scene->canvas, at, buffer__reset(&search->scratch));
        return search__in_text(search, buffer__text(&search->scratch));
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!table->columns.items[i].is_private &&
            search__in_cell(search, &table->columns.items[i], table__row(table, at)[i]))
            return true;
    }
    return false;
}

int scene__search(struct scene *scene, const char *text, int direction)
{
    struct search search = search__new(text);
    int at = scene->place.selected, err = 0;

    do {
        at += direction;
        if (at == scene__count(scene) && scene->more_rows)
            err = scene__load_more(scene);
        if (!err && (at < 0 || at >= scene__count(scene)))
            err = fail(-ENOENT, "no '%s' %s", text, direction > 0 ? "below" : "above");
    } while (!err && !holds(scene, at, &search));
    if (!err)
        scene->place.selected = at;
    search__free(&search);
    return err;
}
