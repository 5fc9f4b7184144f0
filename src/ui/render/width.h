/* Measuring and fitting text that safe__terminal has produced. Widths are in terminal columns. */
#pragma once

#include "base/buffer.h"

size_t width__of(const char *text);

enum cut_side {
    CUT_RIGHT,
    CUT_LEFT, /* keeps the end, as for a path */
};

/* Appends the text, with an ellipsis in place of what does not fit. */
void width__fit(struct buffer *out, const char *text, size_t width, enum cut_side side,
                bool unicode);

/*
 * Appends the text as lines of at most `width` columns (0 for no limit), broken at spaces where it
 * has some. Each ends in a newline, and all but the first begin with `indent` spaces.
 */
void width__wrap(struct buffer *out, const char *text, size_t width, size_t indent);
