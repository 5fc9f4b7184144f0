#include "formats/metrics/series.h"

#include <math.h>
#include <string.h>

#include "base/pool.h"

#define HALF_LIFE_NS (300 * NS_PER_S)
/* A key must cost this many times more than a shown one to take its place. */
#define STICKINESS 2
/* Keys that are not shown are remembered, so that one which comes back goes on where it was. */
#define MOST_HIDDEN 1024

static u64 hash_of(const char *labels)
{
    return hash_bytes(labels, strlen(labels));
}

static void free_series(struct series *series)
{
    free(series->labels);
    free(series->gain);
}

static struct series *add(struct series_set *set, const char *labels)
{
    size_t width = set->counters + set->gauges, *place = NULL;
    struct series series = {strdup(labels), .gain = calloc(2 * width, sizeof(u64))};

    if (series.labels && series.gain && !vec_reserve(&set->all, set->all.count + 1))
        place = idmap__put(&set->places, hash_of(labels));
    if (!place) {
        free_series(&series);
        error__set_memory();
        return NULL;
    }
    series.total = series.gain + width;
    set->all.items[ *place = set->all.count++] = series;
    return &set->all.items[*place];
}

struct series *series_set__get(struct series_set *set, const char *labels)
{
    if (!set->all.count && !add(set, set->other))
        return NULL;
    const size_t *place = idmap__find(&set->places, hash_of(labels));

    return place ? &set->all.items[*place] : add(set, labels);
}

static int by_rank(const void *a, const void *b)
{
    const struct series *x = a, *y = b;
    double first = x->score * (x->shown ? STICKINESS : 1),
           second = y->score * (y->shown ? STICKINESS : 1);

    if (first != second)
        return COMPARE(second, first);
    return x->shown != y->shown ? COMPARE(y->shown, x->shown) : strcmp(x->labels, y->labels);
}

/* Returns whether there was any. */
static bool move_gain(const struct series_set *set, struct series *from, struct series *to)
{
    u64 any = 0;

    for (size_t i = 0; i < set->counters + set->gauges; i++) {
        to->total[i] =
            i < set->counters ? to->total[i] + from->gain[i] : MAX(to->total[i], from->gain[i]);
        any |= from->gain[i];
        from->gain[i] = 0;
    }
    return any;
}

void series_set__settle(struct series_set *set, s64 elapsed_ns)
{
    struct series *all = set->all.items;
    double fading = exp2(-(double)elapsed_ns / HALF_LIFE_NS);
    size_t kept = MIN(set->all.count, 1 + set->most_shown + MOST_HIDDEN);

    if (!set->all.count)
        return;
    vec_each(series, &set->all) {
        series->score = series->score * fading + series->weight;
        series->weight = 0;
        memset(series->total + set->counters, 0, set->gauges * sizeof(u64));
    }
    qsort(all + 1, set->all.count - 1, sizeof(*all), by_rank);
    all->shown |= move_gain(set, all, all);
    for (size_t i = 1; i < set->all.count; i++) {
        all[i].shown = i <= set->most_shown;
        if (move_gain(set, &all[i], all[i].shown ? &all[i] : all))
            all->shown |= !all[i].shown;
        if (i < kept) {
            *(size_t *)idmap__find(&set->places, hash_of(all[i].labels)) = i;
        } else {
            idmap__remove(&set->places, hash_of(all[i].labels));
            free_series(&all[i]);
        }
    }
    set->all.count = kept;
}

void series_set__free(struct series_set *set)
{
    vec_each(series, &set->all)
        free_series(series);
    vec_free(&set->all);
    idmap__free(&set->places);
}
