#include "ui/tui/chart.h"

#include <math.h>

#include "base/units.h"

#define LONGEST_BAR 40

struct chart {
    bucket_list buckets;
    u64 peaks[OP_COUNT];
    int count_widths[OP_COUNT], bar_width;
};

static const char *const plurals[OP_COUNT] = {"READS",   "WRITES", "DISCARDS",
                                              "FLUSHES", "OTHERS", "METADATA"};

static int gather(struct chart *chart, const struct table *table, bool of_size)
{
    for (size_t row = 0; row < table->row_count; row++) {
        struct bucket bucket = {0, of_size, table__cell(table, row, "low").number,
                                table__cell(table, row, "high").number};
        size_t count = chart->buckets.count;

        /* Flushes have no size. */
        if (strcmp(table__cell(table, row, "metric").text, of_size ? "size" : "latency") != 0 ||
            (of_size && !bucket.low))
            continue;
        if ((!count || chart->buckets.items[count - 1].low != bucket.low) &&
            vec_push(&chart->buckets, bucket))
            return -ENOMEM;
        for (enum op op = 0; op < OP_COUNT; op++) {
            if (!strcmp(table__cell(table, row, "op").text, op_names[op]))
                chart->buckets.items[chart->buckets.count - 1].counts[op] +=
                    table__cell(table, row, "count").number;
        }
    }
    return 0;
}

static void join_fastest(bucket_list *buckets, size_t most)
{
    while (buckets->count > MAX(most, 1)) {
        buckets->items[1].low = buckets->items[0].low;
        for (enum op op = 0; op < OP_COUNT; op++)
            buckets->items[1].counts[op] += buckets->items[0].counts[op];
        vec_drop_front(buckets, 1);
    }
}

static void measure(struct chart *chart, int width)
{
    int room = width - CHART_LABEL_WIDTH, series = 0;

    for (enum op op = 0; op < OP_COUNT; op++) {
        vec_each(bucket, &chart->buckets)
            chart->peaks[op] = MAX(chart->peaks[op], bucket->counts[op]);
        if (!chart->peaks[op])
            continue;
        chart->count_widths[op] =
            (int)MAX(strlen(units__count(chart->peaks[op]).text), strlen(plurals[op]));
        room -= chart->count_widths[op] + 3;
        series++;
    }
    chart->bar_width = MIN(MAX(room / MAX(series, 1), 1), LONGEST_BAR);
}

/* Any count above 0 gets a visible bar. */
static void add_bar(struct canvas *canvas, double share, int width)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int steps = screen__unicode() ? 8 : 1, length = (int)ceil(share * width * steps);
    int end = canvas->x + width;

    for (; length >= steps; length -= steps)
        canvas__add(canvas, STYLE_CHART, "%s", steps > 1 ? "█" : "#");
    canvas__add(canvas, STYLE_CHART, "%s", eighths[length]);
    canvas__add(canvas, STYLE_PLAIN, "%*s", end - canvas->x, "");
}

static struct units_text bound_text(const struct bucket *bucket, s64 bound)
{
    return bucket->of_size ? units__size((double)bound) : units__duration(bound);
}

static void add_bucket(struct canvas *canvas, const struct chart *chart,
                       const struct bucket *bucket)
{
    canvas__add(canvas, STYLE_PLAIN, "%7s - %-7s", bound_text(bucket, bucket->low).text,
                bound_text(bucket, bucket->high).text);
    for (enum op op = 0; op < OP_COUNT; op++) {
        u64 count = bucket->counts[op];

        if (!chart->peaks[op])
            continue;
        canvas__add(canvas, STYLE_PLAIN, "  %*s ", chart->count_widths[op],
                    count ? units__count(count).text : "");
        add_bar(canvas, (double)count / (double)chart->peaks[op], chart->bar_width);
    }
    canvas__end_line(canvas);
}

static void add_heading(struct canvas *canvas, const struct chart *chart, bool of_size)
{
    canvas__add(canvas, STYLE_STRONG, "%-*s", CHART_LABEL_WIDTH, of_size ? "SIZE" : "LATENCY");
    for (enum op op = 0; op < OP_COUNT; op++) {
        if (chart->peaks[op])
            canvas__add(canvas, STYLE_STRONG, "  %*s %*s", chart->count_widths[op], plurals[op],
                        chart->bar_width, "");
    }
    canvas__end_line(canvas);
}

int chart__add(struct canvas *canvas, const struct query *query, bool of_size, int width,
               size_t most, bucket_list *buckets)
{
    struct query grouped = {query->session, query->filter, .group_by = "metric,low,high,op",
                            .sort = "low"};
    struct chart chart = {0};
    struct table table;
    int err = table__query(&table, "histogram", &grouped);

    if (!err)
        err = gather(&chart, &table, of_size);
    if (!err && chart.buckets.count) {
        join_fastest(&chart.buckets, most);
        measure(&chart, width);
        add_heading(canvas, &chart, of_size);
        vec_each(bucket, &chart.buckets) {
            bucket->line = canvas->lines;
            add_bucket(canvas, &chart, bucket);
        }
        err = vec_append(buckets, chart.buckets.items, chart.buckets.count);
    }
    vec_free(&chart.buckets);
    table__free(&table);
    return err;
}
