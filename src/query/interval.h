/*
 * What `monitor` writes at intervals, such as metrics. Each interval is a small result of its own,
 * with the records that were written in it and every definition that they use. So each record is in
 * exactly one: a request in that of its completion, though its time_ns may lie before `from_ns`.
 * Query it with FILTER_ALL, and never by time. collect/intervals.c drives the sinks.
 */
#pragma once

#include "base/user.h"
#include "query/session.h"

struct interval {
    struct session
        *session; /* closed after the call; its times count from the collection's start */
    s64 from_ns, to_ns;
    s64 from_wall_ns, to_wall_ns;
    bool paused; /* at its end */
    bool last;
    u64 failures; /* intervals so far that some sink could not write, or got only a part of */
};

/* What the user asked of one sink. */
struct interval_output {
    const struct interval_sink *sink;
    const char *path;
    s64 period_ns;
    u64 budget_bytes; /* for a sink that adds files */
};

struct interval_sink {
    const char *option; /* for messages: "--metrics" */
    /* How long an interval may wait for stacks that are still being named. */
    s64 patience_ns;
    /* Before recording begins, so that a bad path is refused. `output` outlives the state. */
    int (*open)(const struct interval_output *output, struct user owner, void **state);
    /*
     * For each interval in turn, also an empty one, on a thread of this sink's own that has no
     * added capability. It may block: the next interval then grows longer. A failure is told and
     * counted, and that interval does not come again.
     */
    int (*write)(void *state, const struct interval *interval);
    void (*close)(void *state); /* also if `open` failed, once that has set the state */
    s64 first_ns;               /* if not 0, the first interval is no longer than this */
    bool marks_cuts;            /* the result gets a `cut` record at the end of each interval */
};
