/* Tables as text for people. */
#pragma once

#include <stdio.h>

#include "query/table.h"

struct text_style {
    size_t width; /* 0 where there is no terminal: then nothing is shortened or wrapped */
    bool unicode, bold;
    /* If set, stacks are written in full below their rows, with this session's source lines. */
    struct session *stacks;
};

/* What suits a stream, given the locale, COLUMNS, TERM and NO_COLOR. */
struct text_style text_style__for(FILE *stream);

/* The headings and rows, if there are rows; then the remarks. */
int text__write_table(const struct table *table, const struct text_style *style, FILE *stream);
/* The first query->limit rows, and a line that says so if there are more. */
int text__write_view(const struct view *view, const struct query *query,
                     const struct text_style *style, FILE *stream);
int text__write_summary(const struct query *query, const struct text_style *style, FILE *stream);
/* The views, under the questions that they answer. */
int text__write_catalog(const struct text_style *style, FILE *stream);
