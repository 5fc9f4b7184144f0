/* An SQLite connection in which every view is a table. platio-sql(1) describes the tables. */
#pragma once

#include "query/table.h"

struct database;

/* Receives a view's remarks, each once. */
typedef void (*remark_visitor)(void *context, const char *table, const char *text);

struct database_options {
    struct query query; /* its session, filter and interval apply to every table */
    bool escapes;       /* texts come as safe__terminal writes them, for other programs to show */
    remark_visitor take_remark;
    void *context;
    void (*before_writing)(const char *path); /* to an attached file; may be NULL */
};

int database__open(const struct database_options *options, struct database **database);
void database__close(struct database *database);

/* Gets a statement's rows as a view, which can be run once, with this query. */
typedef int (*statement_visitor)(void *context, const struct view *view, const struct query *query);

/* Runs the statements in order. Those that have no columns are not passed to `take`. */
int database__run(struct database *database, const char *sql, statement_visitor take,
                  void *context);
