/*
 * The columns that the engine adds to every view that has their source: `wall_time` to `time_ns`,
 * `title`, `container`, `pod` and `namespace` to `process`, `directory` to `file`, and `language`
 * to `stack`. Private to src/query.
 */
#pragma once

#include "query/view.h"
#include "query/wall_clock.h"

enum derived_kind {
    DERIVED_WALL_TIME,
    DERIVED_TITLE,
    DERIVED_DIRECTORY,
    DERIVED_LANGUAGE,
    DERIVED_CONTAINER,
    DERIVED_POD,
    DERIVED_NAMESPACE,
    DERIVED_KINDS,
};

struct derived_column {
    enum derived_kind kind;
    const struct column *column;
    size_t source; /* among the view's own columns */
};

/* Returns how many the view has. */
size_t derived__find(const struct view *view, struct derived_column found[static DERIVED_KINDS]);

/* A wall time is a number, which sorts and folds, until derived__show makes it a text. */
struct cell derived__cell(enum derived_kind kind, struct cell source,
                          const struct wall_clock *clock, u32 host);
struct cell derived__show(struct cell wall_time, struct wall_text *text);
