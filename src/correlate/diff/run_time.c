/* How long a program ran. The length of its recording is that only if the program set both ends. */
#include <string.h>

#include "correlate/diff/diff.h"

struct bounds {
    const struct filter *filter;
    bool from_is_mark, to_is_mark;
};

static int match_mark(void *context, const void *record, u32 host UNUSED)
{
    const struct mark_record *mark = record;
    struct bounds *bounds = context;

    bounds->from_is_mark |= mark->kind == MARK_USER && mark->time_ns == bounds->filter->from_ns;
    bounds->to_is_mark |= mark->kind == MARK_USER && mark->time_ns == bounds->filter->to_ns;
    return 0;
}

static const char *why_no_exit(const struct session *session)
{
    const struct mark_record *exit = session__mark(session, 0, MARK_TARGET_EXIT);
    const struct mark_record *end = session__mark(session, 0, MARK_END);

    if (!end)
        return "the collection has not ended";
    /* A program may also exit, as if done, because it was interrupted. */
    if (!exit || strcmp(end->text, "the target ended") != 0)
        return "the recording was stopped before the program was done";
    if (!strncmp(exit->text, "was killed", strlen("was killed")))
        return "a signal ended the program";
    return NULL;
}

const char *diff__run_time(const struct query *query, s64 *run_ns)
{
    static const char *const fixed_range = "--from and --to must be marks that the program set";
    const struct filter *filter = &query->filter;
    struct bounds bounds = {filter};

    if (session__scan(query->session, &mark_type, match_mark, &bounds))
        return "its marks cannot be read";
    if (!bounds.from_is_mark && filter->from_ns > 0)
        return fixed_range;
    if (!bounds.from_is_mark && !session__fact(query->session, 0, "command"))
        return "platio did not launch the program";
    s64 begin_ns = bounds.from_is_mark ? filter->from_ns : 0, end_ns = filter->to_ns;

    if (!bounds.to_is_mark) {
        const char *why = why_no_exit(query->session);

        if (why)
            return why;
        end_ns = session__duration(query->session);
        if (filter->to_ns < end_ns)
            return fixed_range;
    }
    begin_ns = MIN(MAX(begin_ns, 0), MAX_TIME_NS);
    if (end_ns <= begin_ns)
        return "the range begins after the run";
    *run_ns = end_ns - begin_ns;
    return NULL;
}
