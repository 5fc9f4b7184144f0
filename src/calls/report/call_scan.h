/* Reads the file calls that pass a filter, with their ids resolved and their values checked. */
#pragma once

#include "query/filter.h"
#include "query/groups.h"
#include "result/records/calls.h"

#define CALL_FILTERS (FILTER_TASK | FILTER_FILE | FILTER_FUNCTION | FILTER_TIME)

/* The least that any result of a session holds, among those that hold calls. */
enum call_detail {
    CALL_DETAIL_NONE,
    CALL_DETAIL_SUMMARY,
    CALL_DETAIL_TRACE,
};

enum call_detail calls__detail(const struct session *session);
struct group_member call__member(const struct session *session, const struct call_record *call,
                                 u32 host);

/* Visitors return 0 to go on, a positive number to stop, or -errno. */
typedef int (*call_visitor)(void *context, const struct group_member *member,
                            const struct call_record *call);
typedef int (*call_total_visitor)(void *context, const struct group_member *member,
                                  const struct call_total_record *total);

/* The single calls, in no particular order. The filter may narrow during the scan. */
int calls__each(struct session *session, const struct filter *filter, call_visitor visit,
                void *context);
/*
 * Totals that count each call once. Stored totals cannot be cut, so a time range takes those whose
 * middle lies in it. Single calls stand in for them where that is exact, and for a duration filter.
 */
int calls__each_total(struct session *session, const struct filter *filter,
                      call_total_visitor visit, void *context);
/* The same, but in trace mode each total is one call. */
int calls__each_finest(struct session *session, const struct filter *filter,
                       call_total_visitor visit, void *context);

static inline s64 call_total__middle(const struct call_total_record *total)
{
    return total->sums.count > 1 ? total->time_ns + (s64)(total->span_ns / 2) : total->time_ns;
}
