/*
 * Keeps the rows of a view by terms such as "module=libz.so.1" and "function!=main". A row needs
 * one of the values that are wanted for each column, and none of those that are not.
 */
#pragma once

#include "query/view.h"

struct row_term {
    char column[64];
    const char *value;
    bool negated;
    size_t position; /* among the view's columns */
};

/* A zeroed one is empty. */
struct row_terms {
    struct row_filter row_filter;
    const struct view *view;
    VEC(struct row_term) list;
};

/* The term points into `text`. */
int row_term__parse(struct row_term *term, const char *text);
/* Makes `row_filter` ready. Fails if the view lacks a column. */
int row_terms__bind(struct row_terms *terms, const struct view *view);
