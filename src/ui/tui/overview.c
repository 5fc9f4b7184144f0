#include "ui/tui/overview.h"

#include <stdarg.h>

#include "query/summary.h"

struct overview {
    struct page page;
    struct canvas *canvas;
    const struct query *query;
    bucket_list *buckets;
    char heading[256]; /* held back until its section has something to say */
    bool charted[2];   /* latency and size */
    int err;
};

static void set_heading(struct page *page, const char *text)
{
    struct overview *overview = (struct overview *)page;

    snprintf(overview->heading, sizeof(overview->heading), "%s", text);
}

static struct canvas *begin_content(struct page *page)
{
    struct overview *overview = (struct overview *)page;

    if (overview->heading[0]) {
        if (overview->canvas->lines)
            canvas__end_line(overview->canvas);
        canvas__wrap(overview->canvas, STYLE_ACCENT, page->width, overview->heading);
    }
    overview->heading[0] = '\0';
    return overview->canvas;
}

PRINTF_LIKE(2, 3) static void add_line(struct page *page, const char *format, ...)
{
    char line[4096];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    canvas__wrap(begin_content(page), line[0] == '!' ? STYLE_WARNING : STYLE_PLAIN, page->width,
                 line);
}

static int add_table(struct page *page, const struct table *table)
{
    if (table->row_count || table->remarks.count)
        canvas__add_table(begin_content(page), table, page->width);
    return 0;
}

static void add_chart(struct overview *overview, bool of_size)
{
    struct canvas *canvas = overview->canvas;
    int lines = canvas->lines;

    if (overview->charted[of_size] || overview->err)
        return;
    overview->charted[of_size] = true;
    canvas__end_line(canvas);
    overview->err = chart__add(canvas, overview->query, of_size, overview->page.width, SIZE_MAX,
                               overview->buckets);
    if (canvas->lines == lines + 1)
        canvas->lines = lines;
}

/* Latency moves up, to be on the first screen. The commands to try next are keys here. */
static bool replaces(struct page *page, int rank)
{
    if (rank >= SUMMARY_WAITING)
        add_chart((struct overview *)page, false);
    if (rank == SUMMARY_HISTOGRAMS)
        add_chart((struct overview *)page, true);
    return rank == SUMMARY_HISTOGRAMS || rank == SUMMARY_NEXT;
}

int overview__add(struct canvas *canvas, const struct query *query, int width, bucket_list *buckets)
{
    struct overview overview = {
        {width, screen__unicode(), add_line, set_heading, add_table, replaces},
        canvas,
        query,
        buckets,
    };
    int err = summary__write(query, &overview.page);

    return err ? err : overview.err ? overview.err : canvas->texts.err;
}
