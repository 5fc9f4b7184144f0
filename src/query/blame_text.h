/* What is blamed, in words for people. */
#pragma once

#include "base/buffer.h"
#include "query/session.h"

/* Appends frame__name, with C++'s long lists shortened. */
void frame__add_name(struct buffer *out, const struct frame_record *frame);
/* Appends what stands beside the site: " via MPI_File_write", " from save", or nothing. */
void stack__add_beside(struct buffer *out, const struct stack *stack);

/* Whether the stack's site is in a binary of the program's that gave no line. */
bool stack__lacks_line(const struct stack *stack);
/* Appends a sentence on how to get the lines of a binary on that host. */
void module__advise_on_lines(struct buffer *out, const struct session *session, u32 host,
                             const char *module);
