/*
 * The page's data while it is put together: one JSON object, with a member for each table. Tables
 * are stored by column, which compresses well. page/data.js reads them. Private to src/ui/html.
 */
#pragma once

#include "base/buffer.h"
#include "query/table.h"

/* Numbers things by their addresses, from 0 in order of arrival. */
struct number_table {
    struct idmap numbers;
    VEC(const void *) items;
};

struct page_data {
    struct query query; /* only its session and filter */
    s64 from_ns, to_ns; /* the stretch that the page shows; never empty */
    u32 shrink;         /* how often every allowance has been halved to make the page fit */

    struct buffer json, scratch;
    struct number_table origins, stacks, frames;
    int err; /* as in a buffer, running out of memory is remembered until page_data__finish */
};

/* Fails if the filter's times hold none of the recording. Free it after a failure too. */
int page_data__init(struct page_data *data, const struct query *query, u32 shrink);
/* Adds what the tables refer to: origins, stacks, frames and source text. `json` is then whole. */
int page_data__finish(struct page_data *data);
void page_data__free(struct page_data *data);

/* How many of something the page may hold, given how many at full size. At least 1. */
static inline u64 page_data__allow(const struct page_data *data, u64 most)
{
    return MAX(most >> data->shrink, 1);
}

/* The shortest round step that cuts the page's stretch into at most `most` parts. */
s64 page_data__step(const struct page_data *data, u64 most);

/* Begins a member, whose value the caller appends to `json`. */
void page_data__begin_member(struct page_data *data, const char *name);
/* Appends a JSON string in which what a terminal would not show is \xNN; null for NULL. */
void page_data__add_text(struct page_data *data, const char *text);
/* Adds a member. A stack becomes its row in `stacks`. */
void page_data__add_table(struct page_data *data, const char *name, const struct table *table);
/* The same with every cell in the words of a text report, for a table that is only read. */
void page_data__add_listing(struct page_data *data, const char *name, const struct table *table);
/* The origin's row in `origins`, and the frame's in `frames`; unknown for NULL. */
struct cell page_data__origin(struct page_data *data, const struct origin *origin);
struct cell page_data__frame(struct page_data *data, const struct frame_record *frame);

/* Makes an empty table whose columns have these names. The list ends with NULL. */
int table__name_columns(struct table *table, const char *const *names);
/*
 * As table__query, but a view that platio lacks or that cannot apply the filter gives no rows, and
 * a remark that says so.
 */
int table__query_if_able(struct table *table, const char *view_name, const struct query *query);

/* The parts of the page. */
int page_data__add_requests(struct page_data *data);
int page_data__add_timeline(struct page_data *data);
int page_data__add_profiles(struct page_data *data);
int page_data__add_overview(struct page_data *data);
/* For page_data__finish. */
int page_data__add_definitions(struct page_data *data);
