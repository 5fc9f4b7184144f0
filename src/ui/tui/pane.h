/* One screen of `platio view`: the summary, a grid, or a page of text. */
#pragma once

#include "ui/tui/detail.h"
#include "ui/tui/dialog.h"
#include "ui/tui/grid.h"

enum scene_kind {
    SCENE_ANSWER, /* to its question: the summary, or a grid */
    SCENE_ROW,    /* one row in full */
    SCENE_HELP,
};

struct scene {
    enum scene_kind kind;
    struct session *session;
    struct question question;
    struct cursor_place place;

    struct grid grid;
    bool more_rows; /* than the grid holds */
    /* The selected row, with what only the pane shows; and the selected frame of its stack. */
    struct table row;
    int row_number, frame;
    bool no_pane;

    struct canvas canvas; /* of all but a grid */
    int canvas_width;
    bucket_list buckets;
};

static inline bool scene__is_grid(const struct scene *scene)
{
    return scene->kind == SCENE_ANSWER && scene->question.view;
}

/* Answers its question afresh. After a failure a grid keeps the rows that it had. */
int scene__load(struct scene *scene);
/* Fetches more of a grid's rows. Fails if it holds as many as it may. */
int scene__load_more(struct scene *scene);
void scene__free(struct scene *scene);

/* Of rows or lines: how many it has, how many fit, and the screen's line of the first shown. */
int scene__count(const struct scene *scene);
int scene__height(const struct scene *scene);
int scene__first_line(const struct scene *scene);
/* NULL unless a bucket of the summary is selected. */
const struct bucket *scene__bucket(const struct scene *scene);
struct detail scene__detail(const struct scene *scene);

/* All but the last line of the screen. `name` is that of the result. */
int scene__draw(struct scene *scene, const char *name);
/* Selects the next row or line that holds the text, going down (1) or up (-1). */
int scene__search(struct scene *scene, const char *text, int direction);
