/* One screen of `platio top`: devices, stalls, latencies, and the busiest processes, files and
 * lines. */
#pragma once

#include "query/view.h"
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
};

/* The query gives the session, the filter, and the column that orders the three lists. */
int dashboard__draw(struct dashboard *dashboard, const struct query *query, struct area area);
