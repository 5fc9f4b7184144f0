#include "query/tracks.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "base/units.h"

#define DEFAULT_INTERVALS 100 /* at most */
#define MAX_INTERVALS 2000000

/* 1, 2 or 5 times a power of ten, from 1 ms up. */
static s64 round_interval(s64 span_ns)
{
    for (s64 decade = NS_PER_MS;; decade *= 10) {
        for (s64 step = 1; step <= 5; step = step == 2 ? 5 : step + 1) {
            if ((span_ns - 1) / (step * decade) < DEFAULT_INTERVALS)
                return step * decade;
        }
    }
}

static int by_rank(const void *a, const void *b)
{
    return COMPARE((*(const struct track_source *const *)a)->rank,
                   (*(const struct track_source *const *)b)->rank);
}

int tracks__end(struct session *session, const struct filter *filter, s64 *end_ns)
{
    s64 limit_ns = MIN(filter->to_ns, session__end(session));
    int err = 0;

    *end_ns = session__duration(session);
    for (const struct track_source *const *source = track_source_table; !err && *source; source++) {
        if ((*source)->extend && *end_ns < limit_ns)
            err = (*source)->extend(session, filter, end_ns);
    }
    *end_ns = MIN(*end_ns, limit_ns);
    return err;
}

int tracks__build(struct session *session, const struct filter *filter, s64 interval_ns,
                  struct tracks *tracks)
{
    s64 from_ns = MAX(filter->from_ns, session__begin(session)), to_ns;
    int err = tracks__end(session, filter, &to_ns);

    to_ns = MAX(to_ns, from_ns);
    *tracks = (struct tracks){from_ns, to_ns};
    tracks->interval_ns = interval_ns > 0 ? interval_ns : round_interval(to_ns - from_ns);
    if (err || to_ns == from_ns)
        return err;
    s64 intervals = (to_ns - from_ns - 1) / tracks->interval_ns + 1;

    if (intervals > MAX_INTERVALS)
        return fail(-EINVAL, "%s makes more than %s intervals: give a longer one, or a time range",
                    units__duration(interval_ns).text, units__count(MAX_INTERVALS).text);
    tracks->intervals = intervals;
    VEC(const struct track_source *) sources = {0};

    for (const struct track_source *const *source = track_source_table; !err && *source; source++)
        err = vec_push(&sources, *source);
    vec_sort(&sources, by_rank);
    for (size_t i = 0; err >= 0 && i < sources.count; i++)
        err = sources.items[i]->fill(session, filter, tracks);
    vec_free(&sources);
    if (err < 0)
        tracks__free(tracks);
    return MIN(err, 0);
}

static void track__free(struct track *track)
{
    if (!track)
        return;
    free((char *)track->name);
    free((char *)track->unit);
    free(track->values);
    free(track);
}

void tracks__free(struct tracks *tracks)
{
    vec_each(track, &tracks->list)
        track__free(*track);
    vec_free(&tracks->list);
    idmap__free(&tracks->by_name);
}

/* Where the track of that name is kept, or is to be. NULL when out of memory. */
static struct track **place_of(struct tracks *tracks, u32 host, const char *name)
{
    tracks->by_name.value_size = sizeof(struct track *);
    for (u64 key = hash_add(hash_bytes(name, strlen(name)), host);; key++) {
        struct track **place = idmap__put(&tracks->by_name, key);

        if (!place || !*place || ((*place)->host == host && !strcmp((*place)->name, name)))
            return place;
    }
}

struct track *tracks__get(struct tracks *tracks, u32 host, const char *unit,
                          const char *name_format, ...)
{
    char name[1024];
    va_list args;

    va_start(args, name_format);
    vsnprintf(name, sizeof(name), name_format, args);
    va_end(args);
    struct track **place = place_of(tracks, host, name);

    if (place && *place)
        return *place;
    struct track *track = place ? malloc(sizeof(*track)) : NULL;

    if (track)
        *track = (struct track){strdup(name), strdup(unit ? unit : ""), host,
                                calloc(tracks->intervals + 1, sizeof(double))};
    if (!track || !track->name || !track->unit || !track->values ||
        vec_push(&tracks->list, track)) {
        track__free(track);
        error__set("out of memory");
        return NULL;
    }
    for (size_t i = 0; i < tracks->intervals; i++)
        track->values[i] = NAN;
    return *place = track;
}

void tracks__zero(const struct tracks *tracks, struct track *track)
{
    for (size_t i = 0; i < tracks->intervals; i++)
        track->values[i] = isnan(track->values[i]) ? 0 : track->values[i];
}

static s64 length_of(const struct tracks *tracks, size_t interval)
{
    s64 left = tracks->to_ns - tracks->from_ns - (s64)interval * tracks->interval_ns;

    return MIN(tracks->interval_ns, left);
}

static void add(struct track *track, size_t interval, double value)
{
    track->values[interval] =
        value + (isnan(track->values[interval]) ? 0 : track->values[interval]);
}

void tracks__add_level(const struct tracks *tracks, struct track *track, s64 begin_ns, s64 end_ns,
                       double level)
{
    s64 at = MAX(begin_ns, tracks->from_ns), end = MIN(end_ns, tracks->to_ns);

    if (at >= end)
        return;
    for (size_t i = (at - tracks->from_ns) / tracks->interval_ns; at < end; i++) {
        s64 length = length_of(tracks, i);
        s64 until = MIN(end, tracks->from_ns + (s64)i * tracks->interval_ns + length);

        add(track, i, level * (double)(until - at) / (double)length);
        at = until;
    }
}

void tracks__add_amount(const struct tracks *tracks, struct track *track, s64 begin_ns, s64 end_ns,
                        double amount)
{
    if (end_ns > begin_ns) {
        tracks__add_level(tracks, track, begin_ns, end_ns,
                          amount * NS_PER_S / (double)((u64)end_ns - (u64)begin_ns));
    } else if (begin_ns >= tracks->from_ns && begin_ns < tracks->to_ns) {
        size_t interval = (begin_ns - tracks->from_ns) / tracks->interval_ns;

        add(track, interval, amount * NS_PER_S / (double)length_of(tracks, interval));
    }
}
