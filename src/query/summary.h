/*
 * The summary is a list of sections. To add one, define `const struct summary_section
 * NAME_summary_section` and put NAME into SUMMARY_SECTIONS. The whole must fit about one screen,
 * so a section with nothing to say prints nothing.
 */
#pragma once

#include "query/table.h"

/* The questions that the summary answers, in order. */
enum summary_rank {
    SUMMARY_TRUST = 100,
    SUMMARY_ADVICE = 150,
    SUMMARY_WAITING = 200,
    SUMMARY_DEVICES = 300,
    SUMMARY_HISTOGRAMS = 400,
    SUMMARY_COSTS = 500,
    SUMMARY_PLATFORM = 600,
    SUMMARY_NEXT = 800,
};

/* Where a section writes for people. It makes any text safe, and fits it to the width. */
struct page {
    int width;
    bool unicode;
    void (*line)(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);
    void (*heading)(struct page *page, const char *text);
    int (*table)(struct page *page, const struct table *table);
    /* Optional, and called before each section. True if the page shows that part its own way. */
    bool (*replaces)(struct page *page, int rank);
};

struct summary_section {
    int rank;
    /* The members that it adds to the summary in JSON and CSV: views, each cut to `limit` rows. */
    struct {
        const char *view;
        u64 limit;
    } members[4];
    /* The enum filter_kind values that `write` cannot apply, and so is never given. */
    u32 refuses;
    int (*write)(const struct query *query, struct page *page);
};

/* Ends with NULL. */
extern const struct summary_section *const summary_section_table[];

/*
 * Writes every section, by rank. Each gets the session and the filter, with `brief` set. A section
 * that refuses the filter, or fails because the view of one of its members does, is left out, and
 * a last line says so.
 */
int summary__write(const struct query *query, struct page *page);

/* The query of a member whose own limit is `limit`. The user's limit replaces that, even if 0. */
struct query summary__member_query(const struct query *query, u64 limit);

/* Returns 0 to go on, or -errno. */
typedef int (*member_visitor)(void *context, const struct view *view, u64 limit);
/* Visits the members of every section by rank, each view once. */
int summary__members(member_visitor visit, void *context);
