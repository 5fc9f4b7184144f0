/* A table on the screen. Without a query it keeps its order of columns, and gets no marks. */
#pragma once

#include "ui/tui/query_state.h"

#define GRID_GUTTER 2

struct grid_column {
    size_t index; /* in the table */
    int needed;   /* by its heading and the cells that were measured */
    int x, width; /* as last drawn; the width is 0 if it was off the screen */
};

struct grid {
    struct table table;
    VEC(struct grid_column) columns; /* in the order shown */
    size_t first_column;
    bool more_columns; /* to the right of the last that was drawn whole */
};

/* Orders and measures the columns, once the table is filled. */
int grid__arrange(struct grid *grid, const struct query_state *state);
void grid__free(struct grid *grid);

/* The heading takes the first line of the area. */
void grid__draw(struct grid *grid, const struct query_state *state, struct area area, int top,
                int selected);
/* Scrolls until a column is on a screen of this width. */
void grid__reveal(struct grid *grid, size_t position, int width);
/* The position of the column that orders the rows, or -1; and its direction. */
int grid__sorted_by(const struct grid *grid, const struct query_state *state, bool *descending);

static inline const struct column *grid__column(const struct grid *grid, size_t position)
{
    return &grid->table.columns.items[grid->columns.items[position].index];
}
