#include "query/summary.h"

#include <stdio.h>
#include <string.h>

/* The section after `previous` (the first for NULL) by rank and then by place, or NULL. */
static const struct summary_section *const *
next_section(const struct summary_section *const *previous)
{
    const struct summary_section *const *next = NULL;

    for (const struct summary_section *const *at = summary_section_table; *at; at++) {
        bool later = !previous || (*at)->rank > (*previous)->rank ||
                     ((*at)->rank == (*previous)->rank && at > previous);

        if (later && (!next || (*at)->rank < (*next)->rank))
            next = at;
    }
    return next;
}

/* The name of a member whose view cannot honour the filter, or NULL. */
static const char *find_refusing(const struct summary_section *section, const struct filter *filter)
{
    for (size_t i = 0; i < ARRAY_SIZE(section->members) && section->members[i].view; i++) {
        for (const struct view *const *view = view_table; *view; view++) {
            if (!strcmp((*view)->name, section->members[i].view) && !view__honours(*view, filter))
                return (*view)->name;
        }
    }
    return NULL;
}

struct trial_page {
    struct page page;
    bool used;
};

static void try_heading(struct page *page UNUSED, const char *text UNUSED)
{
}

static void try_line(struct page *page, const char *format UNUSED, ...)
{
    ((struct trial_page *)page)->used = true;
}

static int try_table(struct page *page, const struct table *table)
{
    ((struct trial_page *)page)->used |= table->row_count > 0;
    return 0;
}

/* Sets `left_out` to the name of a view if the filter cost the page something. */
static int write_section(const struct summary_section *section, const struct query *query,
                         struct page *page, const char **left_out)
{
    if (filter__kinds(&query->filter) & section->refuses) {
        /* What the result does not hold, such as DPDK polls, is not missed. */
        struct trial_page trial = {{page->width, page->unicode, try_line, try_heading, try_table}};
        int err =
            section->write(&(struct query){query->session, FILTER_ALL, .brief = true}, &trial.page);

        *left_out = trial.used ? section->members[0].view : NULL;
        return err;
    }
    int err = section->write ? section->write(query, page) : 0;

    *left_out = err == -EINVAL ? find_refusing(section, &query->filter) : NULL;
    return *left_out ? 0 : err;
}

int summary__write(const struct query *query, struct page *page)
{
    const struct query plain = {query->session, query->filter, .brief = true};
    char left_out[256] = "";

    for (const struct summary_section *const *at = next_section(NULL); at; at = next_section(at)) {
        if (page->replaces && page->replaces(page, (*at)->rank))
            continue;
        const char *refusing;
        int err = write_section(*at, &plain, page, &refusing);
        size_t used = strlen(left_out);

        if (err < 0)
            return err;
        if (refusing)
            snprintf(left_out + used, sizeof(left_out) - used, "%s%s", used ? ", " : "", refusing);
    }
    if (left_out[0]) {
        page->heading(page, "Left out");
        page->line(page, "These parts cannot apply the filter: %s", left_out);
    }
    return 0;
}

struct query summary__member_query(const struct query *query, u64 limit)
{
    return (struct query){query->session, query->filter,
                          .limit = query->limit || query->has_limit ? query->limit : limit};
}

int summary__members(member_visitor visit, void *context)
{
    struct idmap seen = IDMAP(bool);
    int err = 0;

    for (const struct summary_section *const *at = next_section(NULL); at; at = next_section(at)) {
        for (size_t i = 0; !err && i < ARRAY_SIZE((*at)->members) && (*at)->members[i].view; i++) {
            const struct view *view = view__find((*at)->members[i].view);
            bool *visited = view ? idmap__put(&seen, (uintptr_t)view) : NULL;

            if (!visited) {
                err = view ? fail_memory() : -ENOENT;
            } else if (!*visited) {
                *visited = true;
                err = visit(context, view, (*at)->members[i].limit);
            }
        }
    }
    idmap__free(&seen);
    return err;
}
