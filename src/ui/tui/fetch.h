/* Fetches the rows of a query by the quickest view that has them. */
#pragma once

#include "ui/tui/query_state.h"

/* The first `limit` rows. A long wait shows its progress, and Escape ends it with -ECANCELED. */
int fetch__rows(struct table *table, struct session *session, const struct query_state *state,
                u64 limit);
/* The columns that matter most, in order; or NULL. */
const char *fetch__leading_columns(const struct query_state *state);
/* One row of single requests again, as the only row of `slow` with all of its columns. */
int fetch__request(struct table *request, struct session *session, const struct query_state *state,
                   const struct table *table, size_t row);

/* Looks for a text in cells: in any case, unless it has a capital. */
struct search {
    const char *text;
    bool exact_case;
    struct idmap stacks; /* bool, by address: a few stacks recur in millions of rows */
    struct buffer scratch;
};

struct search search__new(const char *text);
void search__free(struct search *search);
bool search__in_text(const struct search *search, const char *text);
/* A stack matches by any of its frames. */
bool search__in_cell(struct search *search, const struct column *column, struct cell cell);
