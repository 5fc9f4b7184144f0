/* Cells as people read them. What is appended is not yet safe: pass it through render/safe.h. */
#pragma once

#include "base/buffer.h"
#include "query/view.h"

/* With scaled units. A stack is its blamed site, and an unknown value "-". */
void cell__format(struct buffer *out, const struct column *column, struct cell cell);
/* "LATENCY_P50" for latency_p50_ns: a scaled value carries its own unit. */
void column__format_heading(struct buffer *out, const struct column *column);
/* Whether its values line up on the right. */
bool column__is_numeric(const struct column *column);

/* "function file.c:12", or "function (module)"; with whole paths if `full` is set. */
void frame__format(struct buffer *out, const struct frame_record *frame, bool full);
/* The functions' names, innermost first, joined by semicolons. */
void stack__format_names(struct buffer *out, const struct stack *stack);
