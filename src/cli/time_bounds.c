#include "cli/time_bounds.h"

#include <string.h>

#include "base/pool.h"
#include "base/suggest.h"

#define MARK_PREFIX "mark:"

struct mark_search {
    const char *text;
    s64 after_ns, found_ns;
    bool exists;
    struct pool others;
};

/* The marks that collection sets itself go by their kind. */
static const char *mark_name(const struct mark_record *mark)
{
    static const char *const names[] = {[MARK_PAUSE] = "pause",
                                        [MARK_RESUME] = "resume",
                                        [MARK_TARGET_EXIT] = "target-exit",
                                        [MARK_END] = "end"};

    return mark->kind < ARRAY_SIZE(names) && names[mark->kind] ? names[mark->kind] : mark->text;
}

static int visit_mark(void *context, const void *record, u32 host UNUSED)
{
    struct mark_search *search = context;
    const struct mark_record *mark = record;

    if (strcmp(mark_name(mark), search->text) != 0)
        return pool__text(&search->others, mark_name(mark)) ? 0 : fail_memory();
    search->exists = true;
    if (mark->time_ns > search->after_ns)
        search->found_ns = MIN(search->found_ns, mark->time_ns);
    return 0;
}

static int refuse_mark(const struct mark_search *search)
{
    struct suggestion near = {.typed = search->text};

    if (search->exists)
        return fail(-EINVAL, "no mark '%s' comes after --from", search->text);
    for (size_t i = 0; i < pool__count(&search->others); i++)
        suggestion__offer(&near, pool__get(&search->others, i, NULL));
    return fail(-EINVAL,
                "'%s' is neither a time, such as 1.5s or 13:44:00, nor a mark of this result%s",
                search->text, suggestion__text(&near));
}

static int place_clock_time(struct session *session, const struct typed_time *typed,
                            enum time_bound bound, s64 after_ns, s64 *time_ns)
{
    struct wall_clock clock;
    int err = wall_clock__load(&clock, session)
                  ?: wall_clock__place(&clock, typed, bound, after_ns, time_ns);

    wall_clock__free(&clock);
    return err;
}

/* For a text that no mark has. */
static int place_other(struct session *session, const struct mark_search *search,
                       enum time_bound bound, s64 *time_ns)
{
    struct typed_time typed;
    int parsed = typed_time__parse(search->text, &typed);

    if (parsed <= 0)
        return parsed ?: refuse_mark(search);
    int err = place_clock_time(session, &typed, bound, search->after_ns, time_ns);

    return err ? fail_within(err, "%s %s", bound == BOUND_FROM ? "--from" : "--to", search->text)
               : 0;
}

int time_bound__place(struct session *session, const char *text, enum time_bound bound,
                      s64 after_ns, s64 *time_ns)
{
    bool only_marks = !strncmp(text, MARK_PREFIX, strlen(MARK_PREFIX));
    struct mark_search search = {only_marks ? text + strlen(MARK_PREFIX) : text, after_ns,
                                 INT64_MAX};
    int err = session__scan(session, &mark_type, visit_mark, &search);

    if (!err && search.found_ns != INT64_MAX)
        *time_ns = search.found_ns;
    else if (!err)
        err = only_marks || search.exists ? refuse_mark(&search)
                                          : place_other(session, &search, bound, time_ns);
    pool__free(&search.others);
    return err;
}
