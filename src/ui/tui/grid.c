#include "ui/tui/grid.h"

#include "base/safe.h"
#include "ui/render/cell.h"
#include "ui/render/width.h"
#include "ui/tui/fetch.h"

#define GAP 2
#define MEASURED_ROWS 500
#define LEAST_TEXT_WIDTH 10

struct texts {
    struct buffer raw, safe, fitted;
};

static void texts__free(struct texts *texts)
{
    buffer__free(&texts->raw);
    buffer__free(&texts->safe);
    buffer__free(&texts->fitted);
}

/* Row -1 is the heading. A stack has shorter forms, for where `width` is small. */
static const char *cell_text(struct texts *texts, const struct grid *grid, size_t position, int row,
                             size_t width)
{
    const struct column *column = grid__column(grid, position);
    struct cell cell = row < 0 ? (struct cell){0}
                               : table__row(&grid->table, row)[grid->columns.items[position].index];

    if (row < 0)
        column__format_heading(buffer__reset(&texts->raw), column);
    else if (cell.kind == CELL_STACK)
        stack__format_within(buffer__reset(&texts->raw), cell.stack, width);
    else
        cell__format(buffer__reset(&texts->raw), column, cell);
    safe__terminal(buffer__reset(&texts->safe), buffer__text(&texts->raw), screen__unicode());
    return buffer__text(&texts->safe);
}

/* Columns only widen, so that they stay put while the rows scroll. */
static void measure(struct grid *grid, int first_row, int end_row)
{
    struct texts texts = {0};

    for (size_t i = 0; i < grid->columns.count; i++) {
        for (int row = first_row; row < MIN(end_row, (int)grid->table.row_count); row++) {
            int width = (int)width__of(cell_text(&texts, grid, i, row, SIZE_MAX));

            grid->columns.items[i].needed = MAX(grid->columns.items[i].needed, width);
        }
    }
    texts__free(&texts);
}

static int find_position(const struct grid *grid, const char *name, size_t length)
{
    for (size_t i = 0; i < grid->columns.count; i++) {
        if (!strncmp(grid__column(grid, i)->name, name, length) &&
            !grid__column(grid, i)->name[length])
            return (int)i;
    }
    return -1;
}

/* Moves the listed columns to the front of those that are not yet placed. */
static void place(struct grid *grid, const char *list, size_t *placed)
{
    while (list && *list) {
        size_t length = strcspn(list, ",");
        int at = find_position(grid, list, length);

        if (at >= (int)*placed) {
            struct grid_column *first = &grid->columns.items[(*placed)++];
            struct grid_column moved = grid->columns.items[at];

            memmove(first + 1, first, (grid->columns.items + at - first) * sizeof(moved));
            *first = moved;
        }
        list += length + (list[length] != '\0');
    }
}

static bool only_repeats_latency(const struct table *table, size_t index)
{
    if (strcmp(table->columns.items[index].name, RANK_COLUMN) != 0)
        return false;
    for (size_t row = 0; row < table->row_count; row++) {
        if (cell__compare(table__row(table, row)[index], table__cell(table, row, "latency_ns")))
            return false;
    }
    return true;
}

/* Most machines have no containers, and most containers no pod. */
static bool names_no_container(const struct table *table, size_t index,
                               const struct query_state *state)
{
    const char *name = table->columns.items[index].name;

    if ((strcmp(name, "container") != 0 && strcmp(name, "pod") != 0 &&
         strcmp(name, "namespace") != 0) ||
        (state && state->group_by && strstr(state->group_by, name)))
        return false;
    for (size_t row = 0; row < table->row_count; row++) {
        if (table__row(table, row)[index].kind)
            return false;
    }
    return true;
}

int grid__arrange(struct grid *grid, const struct query_state *state)
{
    bool ranked = state && query_state__of_requests(state);
    size_t placed = 0;

    grid->columns.count = 0;
    for (size_t i = 0; i < grid->table.columns.count; i++) {
        if (!grid->table.columns.items[i].is_private &&
            !names_no_container(&grid->table, i, state) &&
            !(ranked && only_repeats_latency(&grid->table, i)) &&
            vec_push(&grid->columns, (struct grid_column){i}))
            return -ENOMEM;
    }
    if (state) {
        place(grid, "host", &placed);
        place(grid, state->group_by, &placed);
        place(grid, ranked ? RANK_COLUMN : "pod,container", &placed);
        place(grid, fetch__leading_columns(state), &placed);
    }
    measure(grid, -1, MEASURED_ROWS);
    if (grid->first_column >= grid->columns.count)
        grid->first_column = 0;
    return 0;
}

void grid__free(struct grid *grid)
{
    table__free(&grid->table);
    vec_free(&grid->columns);
}

int grid__sorted_by(const struct grid *grid, const struct query_state *state, bool *descending)
{
    const char *name = state->sort ? state->sort : state->view->sort;

    if (!name && query_state__of_requests(state) &&
        find_position(grid, RANK_COLUMN, strlen(RANK_COLUMN)) >= 0)
        name = RANK_COLUMN;
    else if (!name && query_state__of_requests(state))
        name = state->group_by || !strcmp(state->view->name, "slow") ? "latency_ns" : "time_ns";
    int at = name ? find_position(grid, name, strcspn(name, ",")) : -1;

    *descending =
        state->sort ? state->descending : at >= 0 && column__is_quantity(grid__column(grid, at));
    return at;
}

static int shown_width(const struct grid *grid, size_t position, int longest_text)
{
    int needed = grid->columns.items[position].needed;

    return column__is_numeric(grid__column(grid, position)) ? needed : MIN(needed, longest_text);
}

/* Long texts are cut to under half of the screen, unless every column fits with more. */
static int choose_longest_text(const struct grid *grid, int width)
{
    int longest = width;

    for (; longest > width * 2 / 5; longest--) {
        int total = 0;

        for (size_t i = grid->first_column; i < grid->columns.count; i++)
            total += shown_width(grid, i, longest) + GAP;
        if (total <= width)
            break;
    }
    return MAX(longest, 1);
}

/* Numbers are never cut: one that does not fit waits off the screen. */
static void lay_out(struct grid *grid, struct area area)
{
    int x = area.x + GRID_GUTTER, end = area.x + area.width - 1;
    int longest_text = choose_longest_text(grid, end - x);

    grid->more_columns = false;
    for (size_t i = 0; i < grid->columns.count; i++) {
        struct grid_column *column = &grid->columns.items[i];

        column->x = x;
        column->width = 0;
        if (i < grid->first_column || grid->more_columns)
            continue;
        column->width = shown_width(grid, i, longest_text);
        if (column->width > end - x) {
            bool cut = !column__is_numeric(grid__column(grid, i)) && end - x >= LEAST_TEXT_WIDTH;

            column->width = cut ? end - x : 0;
            grid->more_columns = true;
        }
        x += column->width + GAP;
    }
}

void grid__reveal(struct grid *grid, size_t position, int width)
{
    for (grid->first_column = 0; grid->first_column < position; grid->first_column++) {
        lay_out(grid, (struct area){.width = width});
        if (grid->columns.items[position].width)
            return;
    }
}

static void draw_row(struct texts *texts, const struct grid *grid, int y, int row, enum style style)
{
    for (size_t i = 0; i < grid->columns.count; i++) {
        const struct grid_column *shown = &grid->columns.items[i];
        const struct column *column = grid__column(grid, i);
        bool keeps_end = row >= 0 && (column->type == COLUMN_PATH || column->type == COLUMN_STACK);

        if (!shown->width)
            continue;
        width__fit(buffer__reset(&texts->fitted), cell_text(texts, grid, i, row, shown->width),
                   shown->width, keeps_end ? CUT_LEFT : CUT_RIGHT, screen__unicode());
        const char *text = buffer__text(&texts->fitted);
        int margin = column__is_numeric(column) ? shown->width - (int)width__of(text) : 0;

        screen__put(y, shown->x + margin, shown->width, style, text);
    }
}

static void draw_heading_marks(const struct grid *grid, const struct query_state *state,
                               struct area area)
{
    static const char *const arrows[2][2] = {{"^", "v"}, {"▲", "▼"}};
    bool descending;
    int sorted = grid__sorted_by(grid, state, &descending);

    if (grid->first_column)
        screen__put(area.y, area.x, 1, STYLE_HEADING, "<");
    if (grid->more_columns)
        screen__put(area.y, area.x + area.width - 1, 1, STYLE_HEADING, ">");
    /* Last, since the arrow of a column that ends at the edge has the same place as that mark. */
    if (sorted >= 0 && grid->columns.items[sorted].width) {
        const struct grid_column *shown = &grid->columns.items[sorted];
        struct texts texts = {0};
        int length = (int)width__of(cell_text(&texts, grid, sorted, -1, SIZE_MAX));
        bool at_end = column__is_numeric(grid__column(grid, sorted)) || length > shown->width;

        screen__put(area.y, shown->x + (at_end ? shown->width : length), 1, STYLE_HEADING,
                    arrows[screen__unicode()][descending]);
        texts__free(&texts);
    }
}

void grid__draw(struct grid *grid, const struct query_state *state, struct area area, int top,
                int selected)
{
    int end = MIN(top + area.height - 1, (int)grid->table.row_count);
    struct texts texts = {0};

    measure(grid, top, end);
    lay_out(grid, area);
    screen__fill(area.y, area.x, area.width, STYLE_HEADING);
    draw_row(&texts, grid, area.y, -1, STYLE_HEADING);
    if (state)
        draw_heading_marks(grid, state, area);
    for (int row = top, y = area.y + 1; row < end; row++, y++) {
        if (row == selected) {
            screen__fill(y, area.x, area.width, STYLE_SELECTED);
            screen__put(y, area.x, 1, STYLE_SELECTED, ">");
        }
        draw_row(&texts, grid, y, row, row == selected ? STYLE_SELECTED : STYLE_PLAIN);
    }
    texts__free(&texts);
}
