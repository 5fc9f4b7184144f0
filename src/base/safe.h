/*
 * Names come from targets and from strangers' results, and may hold any bytes. These functions
 * append them so that they stay text wherever they are shown.
 */
#pragma once

#include "base/buffer.h"
#include "base/utf8.h"

/*
 * For a terminal. Controls, invalid UTF-8 and characters that reorder or break a line become
 * \xNN, as does all but ASCII unless `unicode` is set.
 */
void safe__terminal(struct buffer *out, const char *text, bool unicode);
/* A JSON string with its quotes, which may also stand in a script. Invalid bytes become U+FFFD. */
void safe__json(struct buffer *out, const char *text);
/* For an element's content or a quoted attribute, in HTML or XML. */
void safe__markup(struct buffer *out, const char *text);
/*
 * One CSV field: as for a terminal, except that tabs and newlines are kept; quoted if need be; and
 * with a ' before what a spreadsheet would take for a formula.
 */
void safe__csv(struct buffer *out, const char *text, const char *delimiter);
