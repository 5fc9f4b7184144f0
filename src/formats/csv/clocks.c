#include "formats/csv/clocks.h"

#include "query/session.h"

struct clock_scan {
    struct clock_map *map;
    enum stamp_clock clock;
};

static int add_pair(void *context, const void *record, u32 host UNUSED)
{
    const struct clock_scan *scan = context;
    const struct clocks_record *clocks = record;
    struct clock_map *map = scan->map;
    u64 stamp = scan->clock == STAMP_RAW   ? (u64)clocks->raw_ns
                : scan->clock == STAMP_TSC ? clocks->tsc
                                           : (u64)clocks->wall_ns;
    const struct clock_pair *last =
        map->pairs.count ? &map->pairs.items[map->pairs.count - 1] : NULL;

    if (!stamp || (last && clocks->time_ns <= last->time_ns))
        return 0;
    if (last && stamp <= last->stamp)
        return fail(-EINVAL, "its clock went back during collection, so a stamp can mean two "
                             "moments: use CLOCK_MONOTONIC_RAW");
    return vec_push(&map->pairs, (struct clock_pair){stamp, clocks->time_ns});
}

static long double slope(const struct clock_pair *from, const struct clock_pair *to)
{
    return ((long double)to->time_ns - from->time_ns) / (to->stamp - from->stamp);
}

int clock_map__load(struct clock_map *map, struct session *session, enum stamp_clock clock)
{
    s64 start_ns, start_wall_ns;
    int err = 0;

    *map = (struct clock_map){.ns_per_tick = 1};
    reader__start(session__reader(session, 0), &start_ns, &start_wall_ns);
    if (clock != STAMP_MONOTONIC)
        err = session__scan(session, &clocks_type, add_pair, &(struct clock_scan){map, clock});
    if (err)
        return err;
    if (clock == STAMP_MONOTONIC || (clock == STAMP_UTC && !map->pairs.count))
        return vec_push(&map->pairs,
                        (struct clock_pair){clock == STAMP_UTC ? start_wall_ns : start_ns});
    if (map->pairs.count < (clock == STAMP_TSC ? 2 : 1))
        return fail(-EINVAL, "the result has no readings of %s to line it up with",
                    clock == STAMP_TSC ? "the TSC" : "CLOCK_MONOTONIC_RAW");
    if (clock == STAMP_TSC)
        map->ns_per_tick = slope(map->pairs.items, &map->pairs.items[map->pairs.count - 1]);
    return 0;
}

void clock_map__free(struct clock_map *map)
{
    vec_free(&map->pairs);
}

long double clock_map__place(const struct clock_map *map, u64 stamp)
{
    /* `low` ends at the last pair that is not after the stamp, or at the first of all. */
    size_t low = 0, high = map->pairs.count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (map->pairs.items[middle].stamp <= stamp)
            low = middle;
        else
            high = middle;
    }
    const struct clock_pair *pair = &map->pairs.items[low];
    bool between = stamp >= pair->stamp && low + 1 < map->pairs.count;

    return pair->time_ns + ((long double)stamp - pair->stamp) *
                               (between ? slope(pair, pair + 1) : map->ns_per_tick);
}
