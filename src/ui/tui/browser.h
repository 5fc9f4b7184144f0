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

/* Returns when the user quits. */
int browser__run(const struct browser_settings *settings);
