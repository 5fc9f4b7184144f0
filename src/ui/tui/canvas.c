#include "ui/tui/canvas.h"

#include <stdarg.h>

#include "base/safe.h"
#include "ui/render/text.h"
#include "ui/render/width.h"

#define WRAP_INDENT 2

void canvas__add(struct canvas *canvas, enum style style, const char *format, ...)
{
    struct styled_text span = {canvas->lines, canvas->x, style, canvas->texts.size};
    char *text;
    va_list args;

    va_start(args, format);
    int size = vasprintf(&text, format, args);

    va_end(args);
    if (size >= 0) {
        safe__terminal(&canvas->texts, text, screen__unicode());
        buffer__add_char(&canvas->texts, '\0');
        free(text);
    }
    if (size < 0 || canvas->texts.err || vec_push(&canvas->spans, span))
        canvas->texts.err = fail_memory();
    else
        canvas->x += (int)width__of(canvas->texts.bytes + span.text);
}

void canvas__end_line(struct canvas *canvas)
{
    canvas->lines++;
    canvas->x = 0;
}

/* The first `strong` lines stand out. */
static void add_lines(struct canvas *canvas, enum style style, const char *text, int strong)
{
    while (*text) {
        int length = (int)strcspn(text, "\n");

        canvas__add(canvas, strong-- > 0 ? STYLE_STRONG : style, "%.*s", length, text);
        canvas__end_line(canvas);
        text += length + (text[length] != '\0');
    }
}

void canvas__wrap(struct canvas *canvas, enum style style, int width, const char *text)
{
    struct buffer wrapped = {0};

    safe__terminal(buffer__reset(&canvas->scratch), text, screen__unicode());
    width__wrap(&wrapped, buffer__text(&canvas->scratch), MAX(width - canvas->x, 10),
                canvas->x + strspn(text, " ") + (canvas->x ? 0 : WRAP_INDENT));
    add_lines(canvas, style, buffer__text(&wrapped), 0);
    buffer__free(&wrapped);
}

void canvas__add_table(struct canvas *canvas, const struct table *table, int width)
{
    struct text_style style = {MAX(width, 20), screen__unicode()};
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    int err = stream ? text__write_table(table, &style, stream) : -ENOMEM, headings = 0;

    if ((stream && fclose(stream)) || err) {
        canvas->texts.err = fail_memory();
    } else {
        /* Headings are in capitals, and take one line or two. */
        for (const char *at = text; table->row_count && headings < 2; headings++) {
            at += strspn(at, " _/ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
            if (*at++ != '\n')
                break;
        }
        add_lines(canvas, STYLE_PLAIN, text, headings);
    }
    free(text);
}

void canvas__free(struct canvas *canvas)
{
    vec_free(&canvas->spans);
    buffer__free(&canvas->texts);
    buffer__free(&canvas->scratch);
    *canvas = (struct canvas){0};
}

void canvas__draw(const struct canvas *canvas, struct area area, int top, int selected)
{
    if (selected >= top && selected < top + area.height)
        screen__fill(area.y + selected - top, area.x, area.width, STYLE_SELECTED);
    vec_each(span, &canvas->spans) {
        if (span->line >= top && span->line < top + area.height)
            screen__put(area.y + span->line - top, area.x + span->x, area.width - span->x,
                        span->line == selected ? STYLE_SELECTED : span->style,
                        canvas->texts.bytes + span->text);
    }
}

void canvas__line_text(const struct canvas *canvas, int line, struct buffer *out)
{
    vec_each(span, &canvas->spans) {
        if (span->line == line)
            buffer__add_text(out, canvas->texts.bytes + span->text);
    }
}
