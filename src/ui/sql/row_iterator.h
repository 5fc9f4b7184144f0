/*
 * A view pushes its rows and SQLite pulls them, so the view runs on a thread of its own and stops
 * after each batch. The two threads take turns, and never run at once.
 */
#pragma once

#include "query/table.h"

struct pump;

/* `batch` gets the rows and remarks. It and the query must outlive the pump. */
int pump__start(const struct view *view, const struct query *query, struct table *batch,
                struct pump **pump);
/* Replaces the batch's rows. Returns 1 if more may follow, 0 after the last, or -errno. */
int pump__next(struct pump *pump);
void pump__stop(struct pump *pump);
