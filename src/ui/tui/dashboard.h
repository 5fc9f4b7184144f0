/* One screen of `platio top`: devices, stalls, latencies, and the busiest processes, files and
 * lines. */
#pragma once

#include "ui/tui/query_state.h"
#include "ui/tui/screen.h"

enum panel {
    PANEL_DEVICES,
    PANEL_STUCK, /* only while something is */
    PANEL_LATENCY,
    PANEL_PROCESSES,
    PANEL_FILES,
    PANEL_LINES,
    PANEL_COUNT,
};

/* Starts zeroed. */
struct dashboard {
    int most_lines[PANEL_COUNT]; /* that each has wanted so far: panels that shrank would jump */
    /* The rows that can be opened, as last drawn, and how many were asked for. */
    int rows[PANEL_COUNT], limit;
    bool has_selection;
    enum panel panel;
    int row;
};

/* The query gives the session, the filter, and the column that orders the three lists. */
int dashboard__draw(struct dashboard *dashboard, const struct query *query, struct area area);
/* Selects the next row down (1) or up (-1), from panel to panel; at first, the top process. */
void dashboard__move(struct dashboard *dashboard, int direction);
/*
 * Sets `state` to the files and stacks behind the selected row, for the query that was last drawn.
 * Returns 1 if it did, 0 if there is no row, or -errno. `texts` keeps what the state needs.
 */
int dashboard__enter(struct dashboard *dashboard, const struct query *query,
                     struct query_state *state, struct pool *texts);
