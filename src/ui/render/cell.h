/* Cells as people read them. What is appended is not yet safe: pass it through render/safe.h. */
#pragma once

#include "base/buffer.h"
#include "query/view.h"

/* With scaled units. A stack is its blamed site, C++ names are short, and an unknown is "-". */
void cell__format(struct buffer *out, const struct column *column, struct cell cell);
/* "LATENCY_P50" for latency_p50_ns: a scaled value carries its own unit. */
void column__format_heading(struct buffer *out, const struct column *column);
/* Whether its values line up on the right. */
bool column__is_numeric(const struct column *column);

/* "function file.c:12", or "function (module)"; with whole paths if `full` is set. */
void frame__format(struct buffer *out, const struct frame_record *frame, bool full);
/* The blamed site in the fullest form that fits `width`; the shortest may still be wider. */
void stack__format_within(struct buffer *out, const struct stack *stack, size_t width);
/*
 * If an interpreter's own frames run on from the one at `first`, appends a line in their place and
 * returns their number. Otherwise returns 0.
 */
size_t stack__format_fold(struct buffer *out, const struct stack *stack, size_t first);
/* The functions' names, innermost first, joined by semicolons. */
void stack__format_names(struct buffer *out, const struct stack *stack);
