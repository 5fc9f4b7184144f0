/* Tables as CSV and JSON: exact values for programs, streamed row by row. */
#pragma once

#include "base/buffer.h"
#include "query/table.h"

/* One value, and null or nothing if it is unknown. */
void json__add_cell(struct buffer *out, const struct column *column, struct cell cell);
void csv__add_cell(struct buffer *out, const struct column *column, struct cell cell,
                   const char *delimiter);

/* A view's remarks are no part of the data: they go to the log. */
int json__write_view(const struct view *view, const struct query *query, FILE *stream);
int csv__write_view(const struct view *view, const struct query *query, const char *delimiter,
                    FILE *stream);

int json__write_table(const struct table *table, FILE *stream);
int csv__write_table(const struct table *table, const char *delimiter, FILE *stream);

/* An object with an array for each member. query->limit, if given, replaces the members' own. */
int json__write_summary(const struct query *query, FILE *stream);
/* The same as one table, with a row for each value: view, row, column, value. */
int csv__write_summary(const struct query *query, const char *delimiter, FILE *stream);
