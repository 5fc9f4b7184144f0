/* The `calls` view, and its line of the summary. */
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "calls/report/cells.h"
#include "query/summary_text.h"
#include "result/records/call_totals.h"

enum {
    PID,
    TID,
    PROCESS,
    CALL,
    SYSCALL,
    FILE_NAME,
    COUNT,
    BYTES,
    ERRORS,
    DURATION,
    MAX_DURATION,
    CALLS_ON_DEVICE,
    FUNCTION,
    LINE,
    STACK,
};

static const struct column columns[] = {
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process"},
    {"tid", COLUMN_NUMBER, FOLD_DROP, "the thread; naming it splits the rows"},
    {"process", COLUMN_TEXT, FOLD_DROP, "the name of the process"},
    {"call", COLUMN_TEXT, FOLD_DROP, "open, close, read, write, seek, sync, stat..."},
    {"syscall", COLUMN_TEXT, FOLD_DROP, "the exact calls; --group-by syscall parts them"},
    {"file", COLUMN_PATH, FOLD_DROP, "the file"},
    {"count", COLUMN_COUNT, FOLD_SUM, "calls"},
    {"bytes", COLUMN_BYTES, FOLD_SUM, "bytes that they read or wrote"},
    {"errors", COLUMN_COUNT, FOLD_SUM, "calls that failed"},
    {"duration_ns", COLUMN_DURATION, FOLD_SUM, "time in the calls"},
    {"max_ns", COLUMN_DURATION, FOLD_MAX, "the longest call"},
    {"device_calls", COLUMN_COUNT, FOLD_SUM, "calls during which the thread submitted block I/O"},
    {"function", COLUMN_TEXT, FOLD_DROP, "the calling function; naming it splits the rows"},
    {"line", COLUMN_PATH, FOLD_DROP, "its source line; naming it splits the rows"},
    {"stack", COLUMN_STACK, FOLD_DROP, "the calling code; naming it splits the rows"},
};

struct call_row {
    struct call_sums sums;
    u8 syscalls[(SYSCALL_COUNT + 7) / 8];
};

struct call_rows {
    struct groups groups;
    u64 untimed;
};

static int add_total(void *context, const struct group_member *member,
                     const struct call_total_record *total)
{
    struct call_rows *all = context;
    struct call_row *row = groups__get(&all->groups, member);

    if (!row)
        return -ENOMEM;
    call_sums__merge(&row->sums, &total->sums);
    row->syscalls[member->syscall / 8] |= 1 << member->syscall % 8;
    all->untimed += total->flags & CALL_UNTIMED ? total->sums.count : 0;
    return 0;
}

#define SYSCALL_NAMES_BYTES (SYSCALL_COUNT * 32)

static bool make_row(const void *context, const struct group *group, void *value,
                     struct cell *cells)
{
    const struct call_row *row = value;
    char *names = (char *)context, *end = names;

    for (u32 syscall = 0; syscall < SYSCALL_COUNT; syscall++) {
        if (row->syscalls[syscall / 8] >> syscall % 8 & 1)
            end = stpcpy(stpcpy(end, end > names ? "," : ""), syscall__name(syscall));
    }
    cells[PID] = cell__count_if(group->pid, group->pid);
    cells[TID] = cell__count_if(group->tid, group->tid);
    cells[CALL] = cell__text(call__name(group->call));
    cells[SYSCALL] = cell__text(names);
    cells[COUNT] = cell__count(row->sums.count);
    cells[BYTES] = cell__count(row->sums.bytes);
    cells[ERRORS] = cell__count(row->sums.errors);
    cells[DURATION] = cell__count(row->sums.duration_ns);
    cells[MAX_DURATION] = cell__count(row->sums.max_ns);
    cells[CALLS_ON_DEVICE] = cell__count(row->sums.device_calls);
    cells[FUNCTION] = cell__text(group->function);
    cells[LINE] = cell__call_site(group);
    cells[STACK] = cell__stack(group->stack);
    return true;
}

static u32 split_by(struct rows *rows, size_t column, enum group_key by)
{
    rows__hide(rows, column);
    return rows__wants(rows, column) ? by : 0;
}

static int fill(const struct query *query, struct rows *rows)
{
    u32 by = BY_PROCESS | BY_CALL | BY_FILE_NAME | rows__finer_keys(rows) |
             split_by(rows, TID, BY_TID) | split_by(rows, FUNCTION, BY_SITE) |
             split_by(rows, LINE, BY_SITE) | split_by(rows, STACK, BY_STACK) |
             (call_view__groups_by(query, "syscall") ? BY_SYSCALL : 0);
    struct call_rows all = {GROUPS(by, struct call_row)};
    char names[SYSCALL_NAMES_BYTES];

    if (call_view__begin(query, rows) == CALL_DETAIL_SUMMARY && by & (BY_SITE | BY_STACK))
        rows__remark(rows, "Quick calls that touch no device have stacks only with --calls trace.");
    int err = calls__each_total(query->session, &query->filter, add_total, &all);

    if (all.untimed)
        rows__remark(rows,
                     "The end of %s asynchronous operations was not seen: they count as done.",
                     units__count(all.untimed).text);
    return call_view__finish(&all.groups, err, rows, make_row, names);
}

const struct view calls_view = {
    .name = "calls",
    .rank = VIEWS_CALLS,
    .help = "the targets' file calls, by process, call and file",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "pid,process,call,count,bytes,errors,duration_ns,max_ns,file",
    .sort = "duration_ns,pid,call,file",
    .filters = CALL_FILTERS | FILTER_DURATION,
    .fill = fill,
};

struct overview {
    struct call_sums calls[CALL_COUNT];
    u64 count, blocking_ns;
};

static int add_to_overview(void *context, const struct group_member *member,
                           const struct call_total_record *total)
{
    struct overview *overview = context;

    call_sums__merge(&overview->calls[member->call], &total->sums);
    overview->count += total->flags & CALL_ALSO_READ ? 0 : total->sums.count;
    if (!(total->flags & CALL_ASYNC) && !call__repeats_time(total->flags))
        overview->blocking_ns += total->sums.duration_ns;
    return 0;
}

static int write_section(const struct query *query, struct page *page)
{
    struct overview overview = {0};
    struct filter filter = query->filter;

    filter.devices = FILTER_ALL.devices; /* calls have none */
    int err = calls__each_total(query->session, &filter, add_to_overview, &overview);

    if (err || !overview.count)
        return err;
    page->line(page, "File calls%s: %s, taking %s; read %s, wrote %s, %s",
               query->filter.devices.count ? " (all devices)" : "",
               units__count(overview.count).text, units__duration((s64)overview.blocking_ns).text,
               units__size((double)overview.calls[CALL_READ].bytes).text,
               units__size((double)overview.calls[CALL_WRITE].bytes).text,
               counted(overview.calls[CALL_SYNC].count, "sync", "syncs").text);
    return 0;
}

const struct summary_section calls_summary_section = {
    .rank = SUMMARY_COSTS + 50,
    .members = {{"calls", 10}},
    /* A duration filter is about requests here, and only some calls could answer it. */
    .refuses = FILTER_REQUEST | FILTER_DURATION,
    .write = write_section,
};
