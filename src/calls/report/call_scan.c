#include "calls/report/call_scan.h"

#include <string.h>

#include "result/records/call_totals.h"

/* Records beyond these are damaged. Leaving them out lets every sum of two values fit. */
#define FARTHEST_CALL_NS (2 * MAX_TIME_NS)
#define MAX_TRANSFER (1LL << 32)
/* How long before its middle a total can begin: the longest call that a time range finds. */
#define LONGEST_TOTAL_NS (3600 * NS_PER_S)

struct scan {
    struct session *session;
    const struct filter *filter;
    call_visitor visit_call;
    call_total_visitor visit_total;
    void *context;
};

enum call_detail calls__detail(const struct session *session)
{
    enum call_detail detail = CALL_DETAIL_NONE;

    for (u32 host = 0; host < session__host_count(session); host++) {
        const struct fact_record *fact = session__fact(session, host, CALLS_FACT);

        if (fact && !strcmp(fact->text, "summary"))
            return CALL_DETAIL_SUMMARY;
        if (fact && !strcmp(fact->text, "trace"))
            detail = CALL_DETAIL_TRACE;
    }
    return detail;
}

struct group_member call__member(const struct session *session, const struct call_record *call,
                                 u32 host)
{
    return (struct group_member){
        .task = session__task(session, call->task),
        .file = session__file(session, call->file),
        .stack = session__stack(session, call->stack),
        .host = host,
        .call = call->call < CALL_COUNT ? call->call : CALL_OTHER,
        .syscall = call->syscall < SYSCALL_COUNT ? call->syscall : SYSCALL_unknown,
    };
}

static bool member_passes(const struct filter *filter, const struct group_member *member)
{
    return filter__task(filter, member->task) && filter__file(filter, member->file) &&
           filter__stack(filter, member->stack);
}

static bool plausible_span(s64 time_ns, u64 span_ns)
{
    return time_ns > -FARTHEST_CALL_NS && time_ns < FARTHEST_CALL_NS && span_ns < FARTHEST_CALL_NS;
}

static int take_call(void *context, const void *record, u32 host)
{
    const struct call_record *call = record;
    const struct scan *scan = context;
    const struct filter *filter = scan->filter;
    struct call_total_buffer buffer;

    if (!plausible_span(call->time_ns, call->duration_ns) ||
        call->other_end_ns >= FARTHEST_CALL_NS / 2 || call__bytes(call) > MAX_TRANSFER ||
        !filter__time(filter, call->time_ns) || (s64)call->duration_ns < filter->slower_than_ns ||
        (s64)call->duration_ns >= filter->faster_than_ns)
        return 0;
    struct group_member member = call__member(scan->session, call, host);

    if (!member_passes(filter, &member))
        return 0;
    if (scan->visit_call)
        return scan->visit_call(scan->context, &member, call);
    return scan->visit_total(scan->context, &member, call__as_total(call, &buffer));
}

static int scan_calls(struct scan *scan)
{
    return session__scan_between(scan->session, &call_type, scan->filter->from_ns,
                                 scan->filter->to_ns, take_call, scan);
}

int calls__each(struct session *session, const struct filter *filter, call_visitor visit,
                void *context)
{
    return scan_calls(&(struct scan){session, filter, .visit_call = visit, .context = context});
}

static int take_total(void *context, const void *record, u32 host)
{
    const struct call_total_record *total = record;
    const struct scan *scan = context;
    struct call_record like = {.task = total->task,
                               .stack = total->stack,
                               .file = total->file,
                               .call = total->call,
                               .syscall = total->syscall};

    if (!plausible_span(total->time_ns, total->span_ns) ||
        total->region_shift > CALL_MAX_REGION_SHIFT || total->sums.low > total->sums.high ||
        !filter__time(scan->filter, call_total__middle(total)) ||
        (scan->filter->kept_from_ns && call_total__middle(total) < scan->filter->kept_from_ns))
        return 0;
    struct group_member member = call__member(scan->session, &like, host);

    if (!member_passes(scan->filter, &member))
        return 0;
    return scan->visit_total(scan->context, &member, total);
}

int calls__each_total(struct session *session, const struct filter *filter,
                      call_total_visitor visit, void *context)
{
    struct scan scan = {session, filter, .visit_total = visit, .context = context};
    u32 kinds = filter__kinds(filter);

    if (kinds & FILTER_DURATION ||
        (kinds & FILTER_TIME && calls__detail(session) == CALL_DETAIL_TRACE))
        return scan_calls(&scan);
    return session__scan_between(session, &call_total_type,
                                 MAX(filter->from_ns, -FARTHEST_CALL_NS) - LONGEST_TOTAL_NS,
                                 filter->to_ns, take_total, &scan);
}

int calls__each_finest(struct session *session, const struct filter *filter,
                       call_total_visitor visit, void *context)
{
    if (calls__detail(session) != CALL_DETAIL_TRACE)
        return calls__each_total(session, filter, visit, context);
    return scan_calls(&(struct scan){session, filter, .visit_total = visit, .context = context});
}
