/*
 * A track is a named quantity over time, with one value for each interval. To add some, define
 * `const struct track_source NAME_track_source` and put NAME into TRACKS.
 */
#pragma once

#include "base/idmap.h"
#include "query/filter.h"

struct track {
    const char *name; /* "queue_depth:loop3": the quantity, then whose it is */
    const char *unit; /* "", "%", "B/s", "1/s"... */
    u32 host;
    double *values; /* one for each interval; NAN where nothing was measured */
};

struct tracks {
    s64 from_ns, to_ns, interval_ns; /* the last interval may be short */
    size_t intervals;
    VEC(struct track *) list;
    struct idmap by_name;
};

/* Sources run, and their tracks are listed, in this order. */
enum track_rank {
    TRACKS_CPU = 100,
    TRACKS_THREADS = 200,
    TRACKS_IO = 300,
    TRACKS_OUTSIDE = 400,
    TRACKS_DERIVED = 500, /* made from the tracks of other sources */
};

struct track_source {
    int rank;
    int (*fill)(struct session *session, const struct filter *filter, struct tracks *tracks);
    /* For a source with data after the run: raises `*end_ns` to take it in. May be NULL. */
    int (*extend)(struct session *session, const struct filter *filter, s64 *end_ns);
};

/* Ends with NULL. */
extern const struct track_source *const track_source_table[];

/* Where a timeline ends: with the filter's range, the run, or what was recorded after it. */
int tracks__end(struct session *session, const struct filter *filter, s64 *end_ns);
/* Runs every source over the filter's time range. An interval of 0 picks a round one. */
int tracks__build(struct session *session, const struct filter *filter, s64 interval_ns,
                  struct tracks *tracks);
void tracks__free(struct tracks *tracks);

/* The track of that name, made with every value NAN if it is new. NULL when out of memory. */
struct track *tracks__get(struct tracks *tracks, u32 host, const char *unit,
                          const char *name_format, ...) PRINTF_LIKE(4, 5);
/* Turns a track's NAN values into 0, for a quantity that was watched throughout. */
void tracks__zero(const struct tracks *tracks, struct track *track);
/* Adds `level`, held from begin to end, to the time average of each interval that it overlaps. */
void tracks__add_level(const struct tracks *tracks, struct track *track, s64 begin_ns, s64 end_ns,
                       double level);
/* Spreads `amount` over the span, as a rate per second. The span may be an instant. */
void tracks__add_amount(const struct tracks *tracks, struct track *track, s64 begin_ns, s64 end_ns,
                        double amount);
