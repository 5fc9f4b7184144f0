/* The summary's histograms: one axis, and the operations side by side. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "diskio/report/ranked_disks.h"

#define LABEL_WIDTH 13
#define LONGEST_BAR 36
#define MOST_NAMED_DISKS 3

static const char *const plurals[OP_COUNT] = {"reads",   "writes", "discards",
                                              "flushes", "others", "metadata"};
static const size_t most_lines[AXIS_COUNT] = {[AXIS_LATENCY] = 8, [AXIS_SIZE] = 5};

struct series {
    enum op op;
    const struct op_totals *totals;
    size_t first_slow; /* latency bucket */
    int count_width;
};

/* The buckets from `first` up to, but not including, `end`. */
struct line {
    size_t first, end;
};

struct chart {
    struct page *page;
    struct series series[OP_COUNT];
    size_t series_count;
    int bar_width;

    enum axis axis;
    struct line lines[HISTOGRAM_RANGES];
    size_t line_count;
};

/* The buckets above the 99th percentile or ten times the median, and above twice the median. */
static size_t first_slow_bucket(const struct histogram *latency)
{
    u64 median = histogram__percentile(latency, 50), high = histogram__percentile(latency, 99);

    return histogram__range_of(MAX(2 * median, MIN(high, 10 * median))) + 1;
}

/* An operation with under 1% of the requests and of their time is left out. */
static void choose_series(struct chart *chart, const struct op_totals *ops)
{
    int room = chart->page->width - LABEL_WIDTH;
    u64 requests = 0, ns = 0;

    for (enum op op = 0; op < OP_COUNT; op++) {
        requests += ops[op].latency.count;
        ns += ops[op].counts.queue_ns + ops[op].counts.device_ns;
    }
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct op_counts *counts = &ops[op].counts;
        int width = (int)MAX(strlen(units__count(counts->requests).text), strlen(plurals[op]));

        if (ops[op].latency.count <= requests / 100 &&
            counts->queue_ns + counts->device_ns <= ns / 100)
            continue;
        chart->series[chart->series_count++] =
            (struct series){op, &ops[op], first_slow_bucket(&ops[op].latency), width};
        room -= width + 3;
    }
    chart->bar_width = MIN(MAX(room / (int)MAX(chart->series_count, 1), 1), LONGEST_BAR);
}

/* Flushes have no size. */
static bool is_drawn(const struct chart *chart, const struct series *series)
{
    return chart->axis == AXIS_LATENCY || series->totals->counts.bytes;
}

static u64 count_in(const struct chart *chart, const struct series *series, struct line line)
{
    u64 count = 0;

    for (size_t bucket = line.first; is_drawn(chart, series) && bucket < line.end; bucket++)
        count += axis__count(chart->axis, series->totals, bucket);
    return count;
}

/* The largest share that any operation has in the line. */
static double weight_of(const struct chart *chart, struct line line)
{
    double weight = 0;

    for (size_t i = 0; i < chart->series_count; i++) {
        const struct series *series = &chart->series[i];

        weight = fmax(weight, (double)count_in(chart, series, line) /
                                  (double)series->totals->counts.requests);
    }
    return weight;
}

/* The slowest line stays apart, and no line is partly in a slow tail. */
static bool may_join_next(const struct chart *chart, size_t at)
{
    const struct line *line = &chart->lines[at];

    for (size_t i = 0; chart->axis == AXIS_LATENCY && i < chart->series_count; i++) {
        size_t first_slow = chart->series[i].first_slow;

        if (at + 2 == chart->line_count || (line->first < first_slow && first_slow < line[1].end))
            return false;
    }
    return true;
}

/* Empty buckets take no line, and the lightest neighbours are joined until the chart is short. */
static void choose_lines(struct chart *chart)
{
    struct line *lines = chart->lines;

    chart->line_count = 0;
    for (size_t bucket = 0; bucket < axis__buckets(chart->axis); bucket++) {
        if (weight_of(chart, (struct line){bucket, bucket + 1}) > 0)
            lines[chart->line_count++] = (struct line){bucket, bucket + 1};
    }
    while (chart->line_count > most_lines[chart->axis]) {
        double least = INFINITY;
        size_t best = 0;

        for (size_t at = 0; at + 1 < chart->line_count; at++) {
            double weight = weight_of(chart, (struct line){lines[at].first, lines[at + 1].end});

            if (weight < least && may_join_next(chart, at)) {
                least = weight;
                best = at;
            }
        }
        if (isinf(least))
            return;
        lines[best + 1].first = lines[best].first;
        memmove(lines + best, lines + best + 1, (--chart->line_count - best) * sizeof(*lines));
    }
}

/* Any count above 0 gets a visible bar. */
static void draw_bar(FILE *out, const struct chart *chart, const struct series *series, u64 count)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int steps = chart->page->unicode ? 8 : 1;
    u64 most = 1;

    for (size_t i = 0; i < chart->line_count; i++)
        most = MAX(most, count_in(chart, series, chart->lines[i]));
    int length = (int)ceil((double)count / (double)most * chart->bar_width * steps);

    for (int i = 0; i < length / steps; i++)
        fputs(chart->page->unicode ? "█" : "#", out);
    fprintf(out, "%s%*s", eighths[length % steps], chart->bar_width - (length + steps - 1) / steps,
            "");
}

static void draw_counts(FILE *out, const struct chart *chart, struct line line)
{
    fprintf(out, "%*s", LABEL_WIDTH, axis__range_text(chart->axis, line.first, line.end).text);
    for (size_t i = 0; i < chart->series_count; i++) {
        const struct series *series = &chart->series[i];
        u64 count = count_in(chart, series, line);
        bool slow = count && chart->axis == AXIS_LATENCY && line.first >= series->first_slow;

        fprintf(out, "  %*s%c", series->count_width, count ? units__count(count).text : "",
                slow ? '*' : ' ');
        draw_bar(out, chart, series, count);
    }
}

static void draw_heading(FILE *out, const struct chart *chart, struct line line UNUSED)
{
    fprintf(out, "%*s", LABEL_WIDTH, chart->axis == AXIS_LATENCY ? "LATENCY" : "SIZE");
    for (size_t i = 0; i < chart->series_count; i++) {
        const struct series *series = &chart->series[i];

        fprintf(out, "  %*s %*s", series->count_width,
                is_drawn(chart, series) ? plurals[series->op] : "", chart->bar_width, "");
    }
}

static void draw_tails(FILE *out, const struct chart *chart, struct line line UNUSED)
{
    const char *before = "* slow tail: ";

    for (size_t i = 0; chart->axis == AXIS_LATENCY && i < chart->series_count; i++) {
        const struct series *series = &chart->series[i];
        struct line tail = {series->first_slow, HISTOGRAM_RANGES};
        u64 slow = count_in(chart, series, tail);

        if (!slow)
            continue;
        while (!histogram__range_count(&series->totals->latency, tail.first))
            tail.first++;
        fprintf(out, "%s%s from %s", before,
                counted(slow, op_names[series->op], plurals[series->op]).text,
                axis__bound_text(AXIS_LATENCY, tail.first).text);
        before = ", ";
    }
}

static int write_drawn(const struct chart *chart, struct line line,
                       void (*draw)(FILE *out, const struct chart *chart, struct line line))
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return fail_memory();
    draw(out, chart, line);
    int err = fclose(out) ? fail_memory() : 0;

    while (!err && size && text[size - 1] == ' ')
        size--;
    if (!err && size)
        chart->page->line(chart->page, "%.*s", (int)size, text);
    free(text);
    return err;
}

static int write_chart(struct chart *chart, enum axis axis)
{
    chart->axis = axis;
    choose_lines(chart);
    if (!chart->line_count)
        return 0;
    int err = write_drawn(chart, chart->lines[0], draw_heading);

    for (size_t i = 0; !err && i < chart->line_count; i++)
        err = write_drawn(chart, chart->lines[i], draw_counts);
    return err ? err : write_drawn(chart, chart->lines[0], draw_tails);
}

/* At one layer: the disks where the targets spent at least a tenth as long as on their first. */
static int add_disks(const struct ranked_disks *disks, struct op_totals *ops, struct page *page)
{
    char heading[256] = "Requests on ";
    u64 most_ns = 0;
    size_t count = 0;
    int err = 0;

    vec_each(disk, &disks->list) {
        size_t used = strlen(heading);

        if (!disk->totals->counted || disk->target_ns < (most_ns + 9) / 10)
            continue;
        most_ns = MAX(most_ns, disk->target_ns);
        snprintf(heading + used, sizeof(heading) - used, "%s%s", count++ ? ", " : "",
                 disk->totals->disk ? disk->totals->disk->name : "an unknown device");
        for (enum op op = 0; !err && op < OP_COUNT; op++)
            err = op_totals__merge(&ops[op], &disk->totals->ops[op]);
    }
    if (count > MOST_NAMED_DISKS)
        snprintf(heading, sizeof(heading), "Requests on %zu devices", count);
    page->heading(page, heading);
    return err;
}

static int write_histograms(const struct query *query, struct page *page)
{
    struct op_totals ops[OP_COUNT] = {0};
    struct chart chart = {page};
    struct ranked_disks disks;

    if (!session__has_block_tracing(query->session))
        return 0;
    int err = ranked_disks__find(query, &disks);

    err = err ? err : add_disks(&disks, ops, page);
    choose_series(&chart, ops);
    for (enum axis axis = 0; !err && axis < AXIS_COUNT; axis++)
        err = write_chart(&chart, axis);
    for (enum op op = 0; op < OP_COUNT; op++)
        histogram__free(&ops[op].latency);
    ranked_disks__free(&disks);
    return err;
}

const struct summary_section histograms_summary_section = {
    .rank = SUMMARY_HISTOGRAMS,
    .members = {{"histogram", 0}},
    .write = write_histograms,
};
