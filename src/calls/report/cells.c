#include "calls/report/cells.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "query/table.h"

static bool is_listed(const char *list, const char *name)
{
    for (const char *at = list; at && *(at += strspn(at, "+, "));) {
        size_t length = strcspn(at, ", ");

        if (length == strlen(name) && !strncasecmp(at, name, length))
            return true;
        at += length;
    }
    return false;
}

bool call_view__groups_by(const struct query *query, const char *name)
{
    return is_listed(query->group_by, name);
}

static u32 grouping_named(const char *name, size_t length)
{
    static const struct {
        const char *name;
        u32 by;
    } keys[] = {{"file", BY_FILE_NAME},      {"directory", BY_DIRECTORY},
                {"line", BY_SITE},           {"process", BY_PROCESS},
                {"pid", BY_PROCESS},         {"title", BY_TITLE},
                {"container", BY_CONTAINER}, {"pod", BY_POD},
                {"namespace", BY_NAMESPACE}};

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (length == strlen(keys[i].name) && !strncmp(name, keys[i].name, length))
            return keys[i].by;
    }
    return 0;
}

int call_view__parse_groups(const char *group_by)
{
    u32 by = 0;

    for (const char *at = group_by; at && *(at += strspn(at, ", "));) {
        size_t length = strcspn(at, ", ");

        if (!grouping_named(at, length))
            return fail(-EINVAL,
                        "this view is grouped by file, directory, line, process, title, container, "
                        "pod or namespace, not by '%.*s'",
                        (int)length, at);
        by |= grouping_named(at, length);
        at += length;
    }
    return (int)by;
}

int call_view__grouping(const struct query *query, struct rows *rows, u32 fallback, u32 *by)
{
    static const struct column columns[] = {GROUP_COLUMNS};
    static const u32 needs[GROUP_COLUMN_COUNT] = {BY_PROCESS, BY_PROCESS, BY_FILE_NAME, BY_SITE,
                                                  BY_SITE};
    int asked = call_view__parse_groups(query->group_by);

    *by = (asked > 0 ? (u32)asked : fallback) | rows__finer_keys(rows);
    if (asked < 0)
        return asked;
    for (size_t column = 0; column < GROUP_COLUMN_COUNT; column++) {
        if (*by & needs[column])
            continue;
        rows__hide(rows, column);
        if (is_listed(query->columns, columns[column].name))
            *by |= needs[column];
    }
    /* One path in two containers is mostly two files. */
    if (*by & BY_FILE_NAME && !(*by & (BY_POD | BY_NAMESPACE)))
        *by |= BY_CONTAINER;
    return 0;
}

struct cell cell__call_site(const struct group *group)
{
    static _Thread_local char text[PATH_MAX + 32];

    if (!group->source)
        return (struct cell){0};
    if (*group->source)
        snprintf(text, sizeof(text), "%s:%u", group->source, group->line);
    else
        snprintf(text, sizeof(text), "%s+0x%llx", group->module, group->address);
    return cell__text(text);
}

void call_view__group_cells(const struct group *group, struct cell *cells)
{
    cells[GROUP_PID] = cell__count_if(group->pid, group->pid);

    cells[GROUP_FUNCTION] = cell__text(group->function);
    cells[GROUP_LINE] = cell__call_site(group);
}

struct gaps {
    u64 lost, lost_single, skipped, write_stack_limits;
};

static int add_gap(void *context, const void *record, u32 host UNUSED)
{
    const struct tally_record *tally = record;
    struct gaps *gaps = context;

    if (!strcmp(tally->name, "lost_calls") || !strcmp(tally->name, "lost_call_hooks"))
        gaps->lost += tally->count;
    else if (!strcmp(tally->name, LOST_SINGLE_CALLS_TALLY))
        gaps->lost_single += tally->count;
    else if (!strcmp(tally->name, CALLS_32_BIT_TALLY))
        gaps->skipped += tally->count;
    else if (!strcmp(tally->name, WRITE_STACK_LIMITS_TALLY))
        gaps->write_stack_limits += tally->count;
    return 0;
}

bool call_view__writes_have_stacks(struct session *session)
{
    struct gaps gaps = {0};

    return !session__scan(session, &tally_type, add_gap, &gaps) && !gaps.write_stack_limits;
}

static void remark_gaps(struct session *session, struct rows *rows)
{
    const char *uring = session__unavailable(session, URING_CALLS_TOPIC);
    struct gaps gaps = {0};

    if (uring)
        rows__remark(rows, "%s: not available: %s", URING_CALLS_TOPIC, uring);
    if (session__scan(session, &tally_type, add_gap, &gaps))
        rows__remark(rows, "Cannot tell whether calls were lost: %s", error__text());
    if (gaps.lost)
        rows__remark(rows, "Up to %s calls were lost.", units__count(gaps.lost).text);
    if (gaps.lost_single)
        rows__remark(rows, "%s calls are in the totals, but their own records were lost.",
                     units__count(gaps.lost_single).text);
    if (gaps.skipped)
        rows__remark(rows, "A target made 32-bit system calls, which are not recorded.");
}

enum call_detail call_view__begin(const struct query *query, struct rows *rows)
{
    enum call_detail detail = calls__detail(query->session);
    const char *reason = session__unavailable(query->session, CALLS_TOPIC);
    u32 kinds = filter__kinds(&query->filter);

    if (reason || detail == CALL_DETAIL_NONE)
        rows__remark(rows, "%s: not available: %s", CALLS_TOPIC,
                     reason ? reason : "they were not collected (see --calls)");
    remark_gaps(query->session, rows);
    if (detail == CALL_DETAIL_SUMMARY && kinds & (FILTER_FUNCTION | FILTER_DURATION))
        rows__remark(rows, "This filter sees only some calls; --calls trace records them all.");
    return detail;
}

static int send_rows(const struct groups *groups, struct rows *rows, call_row_maker make,
                     const void *context)
{
    int process = view__column(rows__view(rows), "process");
    int file = view__column(rows__view(rows), "file");
    int err = 0;

    for (size_t i = 0; !err && i < groups__count(groups); i++) {
        const struct group *group = groups__key(groups, i);
        struct cell cells[CALL_VIEW_MAX_COLUMNS] = {0};

        if (process >= 0 && (group->process || group->container || group->pod || group->namespace))
            cells[process] = cell__process(groups->examples.items[i].task);
        if (file >= 0 && (group->file || group->directory))
            cells[file] = cell__file(groups->examples.items[i].file);
        if (make(context, group, groups__value(groups, i), cells))
            err = rows__add(rows, group->host, cells);
    }
    return err;
}

void call_view__show_containers(const struct groups *groups, struct rows *rows)
{
    u32 seen = 0;

    vec_each(example, &groups->examples)
        seen |= task__container_keys(example->task);
    if (groups->by & (BY_CONTAINER | BY_PROCESS | BY_TITLE))
        rows__show_containers(rows, seen);
}

int call_view__finish(struct groups *groups, int err, struct rows *rows, call_row_maker make,
                      const void *context)
{
    call_view__show_containers(groups, rows);
    err = err ? err : send_rows(groups, rows, make, context);
    groups__free(groups);
    return err;
}
