#include "formats/parquet/dates.h"

#include <string.h>

#define MOST_SPANS 10000

static s64 wall_of(const struct dates *dates, s64 time_ns)
{
    s64 wall_ns = 0;

    wall_clock__read(&dates->clock, 0, time_ns, &wall_ns);
    return MAX(wall_ns, 0);
}

s64 dates__day(const struct dates *dates, s64 time_ns)
{
    return wall_of(dates, time_ns) / NS_PER_DAY;
}

s64 dates__timestamp(const struct dates *dates, s64 time_ns)
{
    return wall_of(dates, time_ns) / NS_PER_US;
}

static int take_first_reading(void *time_ns, const void *record, u32 host UNUSED)
{
    *(s64 *)time_ns = ((const struct clocks_record *)record)->time_ns;
    return 1;
}

/* In a later part of a recording, the first reading says more than the one from its start. */
static int load_clock(struct dates *dates, struct session *session)
{
    s64 first_ns = INT64_MIN;
    int err = wall_clock__load(&dates->clock, session);

    err = err ? err : session__scan(session, &clocks_type, take_first_reading, &first_ns);
    if (err < 0)
        return err;
    clock_steps *steps = dates->clock.hosts.items;

    if (!steps->count)
        return fail(-EINVAL, "it was imported without a clock, so its rows have no date");
    if (session__begin(session) && steps->count > 1 && steps->items[1].from_ns == first_ns)
        steps->items[0].ahead_ns = steps->items[1].ahead_ns;
    return 0;
}

/* A request may have begun before the session did. */
static void find_range(const struct session *session, s64 *first_ns, s64 *last_ns)
{
    const struct reader *reader = session__reader(session, 0);

    *first_ns = session__begin(session);
    *last_ns = session__end(session);
    for (size_t number = 0; number < reader__chunk_count(reader); number++) {
        struct chunk_info chunk = reader__chunk(reader, number);

        if (chunk.first_ns == INT64_MIN)
            continue;
        *first_ns = MAX(MIN(*first_ns, chunk.first_ns), -MAX_TIME_NS);
        *last_ns = MIN(MAX(*last_ns, chunk.last_ns), MAX_TIME_NS);
    }
}

/* At midnight, or when the clock is set. */
static s64 next_change(const struct dates *dates, s64 time_ns)
{
    s64 next_ns = time_ns + NS_PER_DAY - wall_of(dates, time_ns) % NS_PER_DAY;

    vec_each(step, dates->clock.hosts.items) {
        if (step->from_ns > time_ns)
            return MIN(next_ns, step->from_ns);
    }
    return next_ns;
}

int dates__load(struct dates *dates, struct session *session)
{
    s64 first_ns, last_ns;

    *dates = (struct dates){0};
    int err = load_clock(dates, session);

    if (err)
        return err;
    find_range(session, &first_ns, &last_ns);
    struct dated_span span = {INT64_MIN, INT64_MAX, dates__day(dates, first_ns)};

    for (s64 at_ns = first_ns; (at_ns = next_change(dates, at_ns)) <= last_ns;) {
        s64 day = dates__day(dates, at_ns);

        if (day == span.day)
            continue;
        if (dates->spans.count == MOST_SPANS)
            return fail(-E2BIG, "its times reach over more than %d days", MOST_SPANS);
        if (vec_push(&dates->spans, (struct dated_span){span.from_ns, at_ns, span.day}))
            return -ENOMEM;
        span = (struct dated_span){at_ns, INT64_MAX, day};
    }
    return vec_push(&dates->spans, span);
}

void dates__free(struct dates *dates)
{
    wall_clock__free(&dates->clock);
    vec_free(&dates->spans);
}
