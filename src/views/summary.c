#include "views/summary.h"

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

int summary__write(const struct query *query, struct page *page)
{
    const struct query plain = {query->session, query->filter, .brief = true};
    char left_out[256] = "";

    for (const struct summary_section *const *at = next_section(NULL); at; at = next_section(at)) {
        if (page->replaces && page->replaces(page, (*at)->rank))
            continue;
        int err = (*at)->write ? (*at)->write(&plain, page) : 0;
        const char *refusing = err == -EINVAL ? find_refusing(*at, &query->filter) : NULL;
        size_t used = strlen(left_out);

        if (refusing)
            snprintf(left_out + used, sizeof(left_out) - used, "%s%s", used ? ", " : "", refusing);
        else if (err < 0)
            return err;
    }
    if (left_out[0]) {
        page->heading(page, "Left out");
        page->line(page, "These views cannot apply the filter: %s", left_out);
    }
    return 0;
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
