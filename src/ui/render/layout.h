/* Decides how a table's columns share the width of a terminal. Private to src/ui/render. */
#pragma once

#include "base/buffer.h"
#include "ui/render/text.h"

#define COLUMN_GAP 2
#define BOLD(text) "\033[1m" text "\033[0m"

enum place {
    PLACE_BESIDE,   /* a column proper */
    PLACE_BELOW,    /* a line of its own under each row */
    PLACE_OVERFLOW, /* on a line under each row that such columns share */
};

struct column_layout {
    enum place place;
    size_t width;
    char heading[2][64]; /* the upper line is empty unless the heading had to be split */

    size_t cell_width; /* of the widest cell */
    bool prose;        /* it holds mostly sentences */
};

/* Fills one layout for each of the table's columns. */
int layout__make(struct column_layout *layouts, const struct table *table,
                 const struct text_style *style);

/* Whether a cell reads as a sentence, which loses its sense when cut. */
bool layout__is_prose(const struct column *column, struct cell cell);

/* The safe text of a cell. It lasts until the next use of `scratch`. */
const char *layout__cell_text(struct buffer scratch[2], const struct column *column,
                              struct cell cell, const struct text_style *style);
