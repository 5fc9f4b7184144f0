#include "ui/render/text.h"

#include <langinfo.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/units.h"

#define USUAL_WIDTH 80
#define LEAST_WIDTH 20
/* Longer tables are laid out in pieces, each with its headings, so that memory stays bounded. */
#define ROWS_AT_ONCE 10000

struct text_style text_style__for(FILE *stream)
{
    struct text_style style = {.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8")};
    const char *columns = getenv("COLUMNS"), *terminal = getenv("TERM");
    const char *no_color = getenv("NO_COLOR");
    long asked = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;

    if (!isatty(fileno(stream)))
        return style;
    if (asked > 0 && asked <= UINT16_MAX)
        style.width = asked;
    else if (!ioctl(fileno(stream), TIOCGWINSZ, &size))
        style.width = size.ws_col;
    style.width = style.width ? MAX(style.width, LEAST_WIDTH) : USUAL_WIDTH;
    style.bold = terminal && strcmp(terminal, "dumb") != 0 && !(no_color && *no_color);
    return style;
}

struct text_sink {
    struct table_sink base; /* its own `row` is replaced */
    const struct text_style *style;
    FILE *stream;
    struct table remarks; /* apart from the rows, since they follow the last piece */
    u64 limit, row_count;
    bool more;
};

static int write_piece(struct text_sink *text)
{
    struct table *table = text->base.table;
    int err = text__write_table(table, text->style, text->stream);

    table->row_count = table->cells.count = 0;
    pool__free(&table->texts);
    return err;
}

static int take_row(struct row_sink *sink, const struct cell *cells)
{
    struct text_sink *text = (struct text_sink *)sink;

    if (text->limit && text->row_count == text->limit) {
        text->more = true;
        return 1;
    }
    int err = table__add_row(text->base.table, cells);

    return !err && ++text->row_count % ROWS_AT_ONCE == 0 ? write_piece(text) : err;
}

static void take_remark(struct row_sink *sink, const char *remark)
{
    table__add_remark(&((struct text_sink *)sink)->remarks, remark);
}

static int write_ending(struct text_sink *text)
{
    char more[128];
    int err = 0;

    snprintf(more, sizeof(more), "More rows follow these %s: --limit 0 shows them all.",
             units__count(text->limit).text);
    if (text->more)
        err = table__add_remark(&text->remarks, more);
    else if (!text->row_count && !text->remarks.remarks.count)
        err = table__add_remark(&text->remarks, "No rows.");
    if (text->row_count && text->remarks.remarks.count)
        fputc('\n', text->stream);
    return err ? err : text__write_table(&text->remarks, text->style, text->stream);
}

int text__write_view(const struct view *view, const struct query *query,
                     const struct text_style *style, FILE *stream)
{
    struct table rows = {0};
    struct text_sink text = {table__sink(&rows), style, stream, .limit = query->limit};
    struct query one_more = *query;

    text.base.sink.row = take_row;
    text.base.sink.remark = take_remark;
    one_more.limit += query->limit > 0;
    one_more.brief = true;
    int err = view__run(view, &one_more, &text.base.sink);

    if (!err)
        err = write_piece(&text);
    if (!err)
        err = write_ending(&text);
    table__free(&rows);
    table__free(&text.remarks);
    return err;
}
