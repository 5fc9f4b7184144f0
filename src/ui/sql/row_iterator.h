/*
 * A view pushes its rows and SQLite pulls them, so the view runs on a thread of its own and stops
 * after each batch. The two threads take turns, and never run at once.
 */
#pragma once

#include "query/table.h"

struct row_iterator;

/* `batch` gets the rows and remarks. It and the query must outlive the iterator. */
int row_iterator__start(const struct view *view, const struct query *query, struct table *batch,
                        struct row_iterator **iterator);
/* Replaces the batch's rows. Returns 1 if more may follow, 0 after the last, or -errno. */
int row_iterator__next(struct row_iterator *iterator);
void row_iterator__stop(struct row_iterator *iterator);
