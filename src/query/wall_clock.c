#include "query/wall_clock.h"

/* Two readings differ by less than this unless the clock was set between them. */
#define LEAST_STEP_NS NS_PER_MS
#define LONGEST_SLIP_NS (3600 * NS_PER_S)
/* Keeps the sums of a made-up result from overflowing: the year 2116. */
#define LATEST_WALL_NS (1LL << 62)

static s64 clamp_time(s64 time_ns)
{
    return MIN(MAX(time_ns, -MAX_TIME_NS), MAX_TIME_NS);
}

static bool is_plausible(s64 wall_ns)
{
    return wall_ns > 0 && wall_ns < LATEST_WALL_NS;
}

static int add_reading(void *context, const void *record, u32 host)
{
    const struct clocks_record *reading = record;
    clock_steps *steps = &((struct wall_clock *)context)->hosts.items[host];

    if (!steps->count || !is_plausible(reading->wall_ns))
        return 0;
    const struct clock_step *last = &steps->items[steps->count - 1];
    s64 time_ns = clamp_time(reading->time_ns), ahead_ns = reading->wall_ns - time_ns;

    if (time_ns <= last->from_ns || llabs(ahead_ns - last->ahead_ns) < LEAST_STEP_NS)
        return 0;
    return vec_push(steps, (struct clock_step){time_ns, ahead_ns});
}

int wall_clock__load(struct wall_clock *clock, struct session *session)
{
    *clock =
        (struct wall_clock){.begin_ns = session__begin(session), .end_ns = session__end(session)};
    tzset();
    for (u32 host = 0; host < session__host_count(session); host++) {
        s64 start_ns, wall_ns;

        reader__start(session__reader(session, host), &start_ns, &wall_ns);
        if (vec_push(&clock->hosts, (clock_steps){0}) ||
            (is_plausible(wall_ns) &&
             vec_push(&clock->hosts.items[host],
                      (struct clock_step){INT64_MIN, wall_ns - session__zero(session, host)})))
            return -ENOMEM;
    }
    return session__scan(session, &clocks_type, add_reading, clock);
}

void wall_clock__free(struct wall_clock *clock)
{
    vec_each(steps, &clock->hosts)
        vec_free(steps);
    vec_free(&clock->hosts);
}

static s64 read_steps(const clock_steps *steps, s64 time_ns)
{
    size_t at = steps->count - 1;

    while (steps->items[at].from_ns > time_ns)
        at--;
    return clamp_time(time_ns) + steps->items[at].ahead_ns;
}

bool wall_clock__read(const struct wall_clock *clock, u32 host, s64 time_ns, s64 *wall_ns)
{
    if (host >= clock->hosts.count || !clock->hosts.items[host].count)
        return false;
    *wall_ns = read_steps(&clock->hosts.items[host], time_ns);
    return true;
}

static const clock_steps *first_steps(const struct wall_clock *clock)
{
    vec_each(steps, &clock->hosts) {
        if (steps->count)
            return steps;
    }
    return NULL;
}

bool wall_clock__read_first(const struct wall_clock *clock, s64 time_ns, s64 *wall_ns)
{
    const clock_steps *steps = first_steps(clock);

    return steps && wall_clock__read(clock, steps - clock->hosts.items, time_ns, wall_ns);
}

/* When the clock first showed this time, or a later one. */
static s64 time_of(const clock_steps *steps, s64 wall_ns)
{
    for (size_t i = 0;; i++) {
        s64 time_ns = clamp_time(MIN(wall_ns, LATEST_WALL_NS) - steps->items[i].ahead_ns);

        if (i + 1 == steps->count || time_ns < steps->items[i + 1].from_ns)
            return MAX(time_ns, steps->items[i].from_ns);
    }
}

/* What a typed time can mean, in ascending order. Two days of a recording show a repeat. */
struct meanings {
    s64 times_ns[2 * 4];
    size_t count;
};

static struct meanings find_meanings(const clock_steps *steps, struct typed_time typed, s64 near_ns,
                                     int first_day)
{
    struct meanings found = {0};

    for (int days = first_day; days <= (typed.has_date ? first_day : 2); days++) {
        s64 moments[2];

        if (!typed.has_date)
            typed_time__set_date(&typed, read_steps(steps, near_ns), days);
        for (size_t i = 0, count = typed_time__moments(&typed, moments); i < count; i++)
            found.times_ns[found.count++] = time_of(steps, moments[i]);
    }
    return found;
}

static int refuse_outside(const struct wall_clock *clock, const clock_steps *steps, bool is_late)
{
    return fail(-EINVAL, "that is %s the recording, which lasted from %s to %s",
                is_late ? "after" : "before",
                wall_time__brief(read_steps(steps, clock->begin_ns)).text,
                wall_time__brief(read_steps(steps, clock->end_ns)).text);
}

static int refuse_twice(const clock_steps *steps, const s64 times_ns[static 2])
{
    return fail(-EINVAL, "that time comes twice in the recording: write '%s' or '%s'",
                wall_time__brief(read_steps(steps, times_ns[0])).text,
                wall_time__brief(read_steps(steps, times_ns[1])).text);
}

static s64 distance(const struct wall_clock *clock, s64 time_ns)
{
    return MAX(MAX(clock->begin_ns - time_ns, time_ns - clock->end_ns), 0);
}

/* The first after a start. But one just before it is a slip, unless the recording has the next. */
static const s64 *first_after(const struct wall_clock *clock, const struct meanings *found,
                              s64 after_ns)
{
    const s64 *best = found->times_ns;

    while (*best <= after_ns && best + 1 < found->times_ns + found->count &&
           (*best < after_ns - LONGEST_SLIP_NS || !distance(clock, best[1])))
        best++;
    return best;
}

static const s64 *nearest(const struct wall_clock *clock, const struct meanings *found)
{
    const s64 *best = found->times_ns;

    for (size_t i = 1; i < found->count; i++) {
        if (distance(clock, found->times_ns[i]) < distance(clock, *best))
            best = &found->times_ns[i];
    }
    return best;
}

int wall_clock__place(const struct wall_clock *clock, const struct typed_time *typed,
                      enum time_bound bound, s64 after_ns, s64 *time_ns)
{
    const clock_steps *steps = first_steps(clock);
    bool follows = after_ns != INT64_MIN;

    if (!steps)
        return fail(-EINVAL, "the result has no wall clock: give a time since its start, as 2s");
    after_ns = clamp_time(after_ns);
    struct meanings found = follows ? find_meanings(steps, *typed, after_ns, 0)
                                    : find_meanings(steps, *typed, clock->begin_ns, -1);

    if (!found.count)
        return fail(-EINVAL, "the local clock skips that time: give its offset from UTC");
    const s64 *best = follows ? first_after(clock, &found, after_ns) : nearest(clock, &found);

    if (!follows && best + 1 < found.times_ns + found.count && !distance(clock, best[1]))
        return refuse_twice(steps, best);
    *time_ns = *best;
    if (bound == BOUND_FROM ? *best > clock->end_ns : *best <= clock->begin_ns)
        return refuse_outside(clock, steps, bound == BOUND_FROM);
    return 0;
}
