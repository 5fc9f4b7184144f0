/* The summary's histograms: one axis, and the operations side by side. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "views/block/buckets.h"
#include "views/block/sections.h"

#define LABEL_WIDTH 10
#define LONGEST_BAR 36
#define MOST_NAMED_DISKS 3

static const char *const plurals[OP_COUNT] = {"reads", "writes", "discards", "flushes", "others"};

struct chart {
    struct page *page;
    enum metric metric;
    const struct op_totals *ops;
    struct series {
        enum op op;
        u64 most;
        size_t first_slow; /* bucket */
        int count_width;
    } series[OP_COUNT];
    size_t count;
    int bar_width;
};

/* The buckets above the 99th percentile or ten times the median, and above twice the median. */
static size_t first_slow_bucket(const struct histogram *latency)
{
    u64 median = histogram__percentile(latency, 50), high = histogram__percentile(latency, 99);

    return histogram__range_of(MAX(2 * median, MIN(high, 10 * median))) + 1;
}

static u64 count_at(const struct chart *chart, enum op op, size_t bucket)
{
    return metric__count(chart->metric, &chart->ops[op], bucket);
}

static void plan(struct chart *chart)
{
    int room = chart->page->width - LABEL_WIDTH;

    for (enum op op = 0; op < OP_COUNT; op++) {
        struct series series = {op, .first_slow = SIZE_MAX};

        for (size_t bucket = 0; bucket < metric__buckets(chart->metric); bucket++)
            series.most = MAX(series.most, count_at(chart, op, bucket));
        if (!series.most || (chart->metric == METRIC_SIZE && !chart->ops[op].counts.bytes))
            continue;
        if (chart->metric == METRIC_LATENCY)
            series.first_slow = first_slow_bucket(&chart->ops[op].latency);
        series.count_width = (int)MAX(strlen(units__count(chart->ops[op].counts.requests).text),
                                      strlen(plurals[op]));
        chart->series[chart->count++] = series;
    }
    /* Both charts share their columns, so every operation takes its room in each. */
    int ops = 0;

    for (enum op op = 0; op < OP_COUNT; op++) {
        u64 requests = chart->ops[op].counts.requests;

        ops += requests > 0;
        room -=
            requests ? (int)MAX(strlen(units__count(requests).text), strlen(plurals[op])) + 3 : 0;
    }
    chart->bar_width = MIN(MAX(room / MAX(ops, 1), 1), LONGEST_BAR);
}

/* Any count above 0 gets a visible bar. Returns its width. */
static int draw_bar(FILE *out, const struct chart *chart, double share)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int steps = chart->page->unicode ? 8 : 1;
    int length = (int)ceil(share * chart->bar_width * steps);

    for (int i = 0; i < length / steps; i++)
        fputs(chart->page->unicode ? "█" : "#", out);
    fputs(eighths[length % steps], out);
    return (length + steps - 1) / steps;
}

static void draw_cells(FILE *out, const struct chart *chart, size_t bucket)
{
    char label[48];

    snprintf(label, sizeof(label), "%s+", metric__bound_text(chart->metric, bucket).text);
    fprintf(out, "%*s", LABEL_WIDTH, label);
    for (const struct series *at = chart->series; at < chart->series + chart->count; at++) {
        u64 count = count_at(chart, at->op, bucket);

        fprintf(out, "  %*s%c", at->count_width, count ? units__count(count).text : "",
                count && bucket >= at->first_slow ? '*' : ' ');
        int drawn = draw_bar(out, chart, (double)count / (double)at->most);

        fprintf(out, "%*s", chart->bar_width - drawn, "");
    }
}

static void draw_heading(FILE *out, const struct chart *chart, size_t bucket UNUSED)
{
    fprintf(out, "%*s", LABEL_WIDTH, chart->metric == METRIC_LATENCY ? "latency" : "size");
    for (const struct series *at = chart->series; at < chart->series + chart->count; at++)
        fprintf(out, "  %*s %*s", at->count_width, plurals[at->op], chart->bar_width, "");
}

static void draw_tail(FILE *out, const struct chart *chart, size_t unused UNUSED)
{
    const char *before = "* slow tail: ";

    for (const struct series *at = chart->series; at < chart->series + chart->count; at++) {
        size_t first = 0;
        u64 slow = 0;

        for (size_t bucket = at->first_slow; bucket < HISTOGRAM_RANGES; bucket++) {
            first = slow ? first : bucket;
            slow += count_at(chart, at->op, bucket);
        }
        if (!slow)
            continue;
        fprintf(out, "%s%s from %s", before, counted(slow, op_names[at->op], plurals[at->op]).text,
                metric__bound_text(METRIC_LATENCY, first).text);
        before = ", ";
    }
}

static int write_drawn(const struct chart *chart, size_t bucket,
                       void (*draw)(FILE *out, const struct chart *chart, size_t bucket))
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return fail_memory();
    draw(out, chart, bucket);
    int err = fclose(out) ? fail_memory() : 0;

    while (!err && size && text[size - 1] == ' ')
        size--;
    if (!err && size)
        chart->page->line(chart->page, "%.*s", (int)size, text);
    free(text);
    return err;
}

/* Buckets that are empty for every operation take no line. */
static int write_chart(struct page *page, enum metric metric, const struct op_totals *ops)
{
    struct chart chart = {page, metric, ops};

    plan(&chart);
    int err = chart.count ? write_drawn(&chart, 0, draw_heading) : 0;

    for (size_t bucket = 0; !err && bucket < metric__buckets(metric); bucket++) {
        bool used = false;

        for (size_t i = 0; i < chart.count; i++)
            used |= count_at(&chart, chart.series[i].op, bucket) > 0;
        err = used ? write_drawn(&chart, bucket, draw_cells) : 0;
    }
    return err;
}

static int write_tail(struct page *page, const struct op_totals *ops)
{
    struct chart chart = {page, METRIC_LATENCY, ops};

    plan(&chart);
    return write_drawn(&chart, 0, draw_tail);
}

/* The targets' disks, or all of them if the targets used none; at one layer. */
static int add_disks(const struct ranked_disks *disks, struct op_totals *ops, struct page *page)
{
    char heading[256] = "Requests on ";
    bool targets_only = false;
    size_t count = 0;
    int err = 0;

    vec_each(disk, &disks->list) {
        size_t used = strlen(heading);

        if (!disk->totals->counted || (targets_only && !disk->target_ns))
            continue;
        targets_only = disk->target_ns;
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
    struct ranked_disks disks;

    if (!session__has_block_tracing(query->session))
        return 0;
    int err = ranked_disks__find(query, &disks);

    err = err ? err : add_disks(&disks, ops, page);
    err = err ? err : write_chart(page, METRIC_LATENCY, ops);
    err = err ? err : write_chart(page, METRIC_SIZE, ops);
    err = err ? err : write_tail(page, ops);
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
