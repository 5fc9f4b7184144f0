/* `platio view`: a stack of panes, and the keys that lead from one to the next. */
#pragma once

#include "query/view.h"

struct browser_settings {
    struct query *query;     /* its filter, and its session, which the browser may replace */
    const struct view *view; /* to begin with; NULL for the summary */
    bool mouse;
    /* Narrows a filter by "NAME=VALUE" or "NAME". The filter may keep pointers into `term`. */
    int (*narrow)(struct session *session, struct filter *filter, const char *term);
};

struct query_state;

/* Returns when the user quits. */
int browser__run(const struct browser_settings *settings);

/* Asked between keys. */
struct browser_watch {
    bool (*has_ended)(struct browser_watch *watch);
};

/*
 * Browses from a query, which it takes over, on a screen that is open. Returns 0 when the user goes
 * back from there or the watch has ended, 1 when the user quits, or -errno.
 */
int browser__visit(const struct browser_settings *settings, struct query_state *first,
                   struct browser_watch *watch);
