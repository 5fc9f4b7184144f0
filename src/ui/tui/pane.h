/* One screen of `platio view`: the summary, a grid, or a page of text. */
#pragma once

#include "ui/tui/detail.h"
#include "ui/tui/dialog.h"
#include "ui/tui/grid.h"

enum pane_kind {
    PANE_QUERY, /* the rows of its query: the summary, or a grid */
    PANE_ROW,   /* one row in full */
    PANE_HELP,
};

struct pane {
    enum pane_kind kind;
    struct session *session;
    struct query_state state;
    struct cursor_place place;

    struct grid grid;
    bool more_rows; /* than the grid holds */
    /* The selected row, with what only the detail shows; and the selected frame of its stack. */
    struct table row;
    int row_number, frame;
    bool no_detail;

    struct canvas canvas; /* of all but a grid */
    int canvas_width;
    bucket_list buckets;
};

static inline bool pane__is_grid(const struct pane *pane)
{
    return pane->kind == PANE_QUERY && pane->state.view;
}

/* Runs its query afresh. After a failure a grid keeps the rows that it had. */
int pane__load(struct pane *pane);
/* Fetches more of a grid's rows. Fails if it holds as many as it may. */
int pane__load_more(struct pane *pane);
void pane__free(struct pane *pane);

/* Of rows or lines: how many it has, how many fit, and the screen's line of the first shown. */
int pane__count(const struct pane *pane);
int pane__height(const struct pane *pane);
int pane__first_line(const struct pane *pane);
/* NULL unless a bucket of the summary is selected. */
const struct bucket *pane__bucket(const struct pane *pane);
struct detail pane__detail(const struct pane *pane);

/* All but the last line of the screen. `name` is that of the result. */
int pane__draw(struct pane *pane, const char *name);
/* Selects the next row or line that holds the text, going down (1) or up (-1). */
int pane__search(struct pane *pane, const char *text, int direction);
