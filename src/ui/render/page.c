/* The page on which the sections of the summary write. */
#include <stdarg.h>

#include "base/safe.h"
#include "query/summary.h"
#include "ui/render/layout.h"
#include "ui/render/width.h"

/* What sections draw their bars to where there is no terminal. */
#define UNBOUNDED_WIDTH 100

struct text_page {
    struct page page;
    const struct text_style *style;
    FILE *stream;
    struct buffer out, safe;
    struct buffer heading; /* held back until its section has something to say */
    bool written;
    int err;
};

static void flush(struct text_page *text)
{
    int err = buffer__flush(&text->out, text->stream);

    if (!text->err)
        text->err = text->safe.err || text->heading.err ? fail_memory() : err;
}

static void begin_content(struct text_page *text)
{
    if (text->heading.size) {
        buffer__add_text(&text->out, text->written ? "\n" : "");
        buffer__printf(&text->out, text->style->bold ? BOLD("%s") "\n" : "%s\n",
                       buffer__text(&text->heading));
        buffer__reset(&text->heading);
        flush(text);
    }
    text->written = true;
}

static void write_heading(struct page *page, const char *heading)
{
    struct text_page *text = (struct text_page *)page;

    safe__terminal(buffer__reset(&text->heading), heading, page->unicode);
}

PRINTF_LIKE(2, 3) static void write_line(struct page *page, const char *format, ...)
{
    struct text_page *text = (struct text_page *)page;
    char *line;
    va_list args;

    va_start(args, format);
    int size = vasprintf(&line, format, args);

    va_end(args);
    if (size < 0) {
        text->err = fail_memory();
        return;
    }
    begin_content(text);
    safe__terminal(buffer__reset(&text->safe), line, page->unicode);
    width__wrap(&text->out, buffer__text(&text->safe), text->style->width, strspn(line, " ") + 2);
    flush(text);
    free(line);
}

static int write_table(struct page *page, const struct table *table)
{
    struct text_page *text = (struct text_page *)page;

    if (table->row_count || table->remarks.count)
        begin_content(text);
    return text__write_table(table, text->style, text->stream);
}

int text__write_summary(const struct query *query, const struct text_style *style, FILE *stream)
{
    struct text_page text = {
        .page = {style->width ? (int)style->width : UNBOUNDED_WIDTH, style->unicode, write_line,
                 write_heading, write_table},
        .style = style,
        .stream = stream,
    };
    int err = summary__write(query, &text.page);

    buffer__free(&text.out);
    buffer__free(&text.safe);
    buffer__free(&text.heading);
    return err ? err : text.err;
}
