/*
 * The page's data while it is put together: one JSON object, with a member for each table. Tables
 * are stored by column, which compresses well. page/data.js reads them. Private to src/ui/html.
 */
#pragma once

#include "base/buffer.h"
#include "query/table.h"

/* Numbers things by their addresses, from 0 in order of arrival. */
struct numbering {
    struct idmap numbers;
    VEC(const void *) items;
};

struct pack {
    struct query query; /* only its session and filter */
    s64 from_ns, to_ns; /* the stretch that the page shows; never empty */
    u32 shrink;         /* how often every allowance has been halved to make the page fit */

    struct buffer json, scratch;
    struct numbering origins, stacks, frames;
    int err; /* as in a buffer, running out of memory is remembered until pack__finish */
};

void pack__init(struct pack *pack, const struct query *query, u32 shrink);
/* Adds what the tables refer to: origins, stacks, frames and source text. `json` is then whole. */
int pack__finish(struct pack *pack);
void pack__free(struct pack *pack);

/* How many of something the page may hold, given how many at full size. At least 1. */
static inline u64 pack__allow(const struct pack *pack, u64 most)
{
    return MAX(most >> pack->shrink, 1);
}

/* The shortest round step that cuts the page's stretch into at most `most` parts. */
s64 pack__step(const struct pack *pack, u64 most);

/* Begins a member, whose value the caller appends to `json`. */
void pack__begin_member(struct pack *pack, const char *name);
/* Appends a JSON string in which what a terminal would not show is \xNN; null for NULL. */
void pack__add_text(struct pack *pack, const char *text);
/* Adds a member. A stack becomes its row in `stacks`. */
void pack__add_table(struct pack *pack, const char *name, const struct table *table);
/* The same with every cell in the words of a text report, for a table that is only read. */
void pack__add_listing(struct pack *pack, const char *name, const struct table *table);
/* The origin's row in `origins`. */
struct cell pack__origin(struct pack *pack, const struct origin *origin);

/* Makes an empty table whose columns have these names. The list ends with NULL. */
int table__name_columns(struct table *table, const char *const *names);
/*
 * As table__query, but a view that platio lacks or that cannot apply the filter gives no rows, and
 * a remark that says so.
 */
int table__query_if_able(struct table *table, const char *view_name, const struct query *query);

/* The parts of the page. */
int pack__add_requests(struct pack *pack);
int pack__add_timeline(struct pack *pack);
int pack__add_profiles(struct pack *pack);
int pack__add_overview(struct pack *pack);
