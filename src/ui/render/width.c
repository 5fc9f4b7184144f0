#include "ui/render/width.h"

#include <wchar.h>

#include "base/utf8.h"

/* Steps past one character, and returns its width. */
static size_t step(const char **text)
{
    u32 code;
    size_t length = utf8__decode(*text, &code);
    int width = length > 1 ? wcwidth((wchar_t)code) : 1;

    *text += MAX(length, 1);
    return width < 0 ? 1 : width;
}

size_t width__of(const char *text)
{
    size_t width = 0;

    while (*text)
        width += step(&text);
    return width;
}

/* The end of the longest start of the text that fits. */
static const char *fitting_end(const char *text, size_t width)
{
    for (const char *next = text; *text; text = next) {
        size_t more = step(&next);

        if (more > width)
            break;
        width -= more;
    }
    return text;
}

void width__fit(struct buffer *out, const char *text, size_t width, enum cut_side side,
                bool unicode)
{
    const char *ellipsis = unicode ? "\xe2\x80\xa6" : "...";
    size_t whole = width__of(text), mark = width__of(ellipsis);

    if (whole <= width || width <= mark) {
        buffer__add(out, text, fitting_end(text, width) - text);
    } else if (side == CUT_RIGHT) {
        buffer__add(out, text, fitting_end(text, width - mark) - text);
        buffer__add_text(out, ellipsis);
    } else {
        while (whole > width - mark)
            whole -= step(&text);
        buffer__printf(out, "%s%s", ellipsis, text);
    }
}

/* Where a line of at most `width` columns ends: at its last space, or else within a word. */
static const char *line_end(const char *text, size_t width)
{
    const char *end = fitting_end(text, MAX(width, 2)), *first_word = text + strspn(text, " ");

    for (const char *at = end; *end && at > first_word; at--) {
        if (*at == ' ')
            return at;
    }
    return end;
}

void width__wrap(struct buffer *out, const char *text, size_t width, size_t indent)
{
    size_t margin = 0;

    do {
        const char *end = width ? line_end(text, width - margin) : text + strlen(text);

        buffer__printf(out, "%*s%.*s\n", (int)margin, "", (int)(end - text), text);
        text = end + strspn(end, " ");
        margin = MIN(indent, width / 2);
    } while (*text);
}
