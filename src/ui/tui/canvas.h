/* Lines of styled text, made once and drawn often. A zeroed canvas is empty. */
#pragma once

#include "base/buffer.h"
#include "query/table.h"
#include "ui/tui/screen.h"

struct styled_text {
    int line, x;
    enum style style;
    size_t text; /* where it begins in `texts` */
};

struct canvas {
    VEC(struct styled_text) spans;
    struct buffer texts, scratch; /* running out of memory is remembered in texts.err */
    int lines, x;                 /* the lines that were ended, and the width of the next so far */
};

/* Each of these makes its text safe. */
void canvas__add(struct canvas *canvas, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
void canvas__end_line(struct canvas *canvas);
/* Adds the text and ends the line. What is wider than `width` goes on, indented, below. */
void canvas__wrap(struct canvas *canvas, enum style style, int width, const char *text);
/* As `platio report` would print it. */
void canvas__add_table(struct canvas *canvas, const struct table *table, int width);
void canvas__free(struct canvas *canvas);

/* Draws from the line `top` on. `selected` is a line, or -1. */
void canvas__draw(const struct canvas *canvas, struct area area, int top, int selected);
/* Appends one line without its styles. */
void canvas__line_text(const struct canvas *canvas, int line, struct buffer *out);
