/* `platio top`: shows the end of a growing result each second, and obeys the keys. */
#pragma once

#include "query/filter.h"
#include "query/terms.h"

struct live_source {
    const char *path;    /* of the result */
    const char *subject; /* for the title */
    s64 window_ns;
    const struct terms *terms;
    /* Makes the result readable up to now, with what is in flight just before `until_ns`. */
    int (*publish)(struct live_source *source, s64 *until_ns);
    bool (*has_ended)(struct live_source *source);
    /* As in struct browser_settings, for a row that is opened. */
    int (*narrow)(struct session *session, struct filter *filter, const char *term);
};

/* Needs an open screen. Returns when the user quits or the source has ended. */
int live__run(struct live_source *source);
