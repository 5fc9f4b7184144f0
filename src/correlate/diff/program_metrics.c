/* What each side's program felt. A figure is either measured, or has a reason for being unknown. */
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "calls/report/call_scan.h"
#include "correlate/diff/diff.h"
#include "result/records/waits.h"

#define PLACE_FRAMES 3
/* Amplification is known if at most this share of the written bytes had not reached the device. */
#define MOST_DIRTY_SHARE 0.05

#define IMPORTED "the trace was imported"

struct felt {
    struct diff *diff;
    enum side side;
    struct query query;
    bool imported, has_threads, has_calls, has_waits;
    u64 wait_ns, syncs, asked_bytes, device_bytes, untraced_bytes;
};

static int set_known(struct felt *felt, long change, enum diff_metric metric, u64 value)
{
    struct figures *figures = &felt->diff->changes.items[change].sides[felt->side];

    figures->felt |= 1U << metric;
    figures->values[metric] += value;
    return 0;
}

/* Equal reasons get equal pointers. */
static int set_unknown(struct felt *felt, enum diff_metric metric, const char *why)
{
    const char *kept = pool__text(&felt->diff->names, why);

    felt->diff->why_unknown[felt->side][metric] = kept;
    return kept ? 0 : fail_memory();
}

/* NULL if the query has only these kinds of filter. The text lasts until the next call. */
static const char *why_unfiltered(const struct felt *felt, u32 honoured)
{
    static _Thread_local char text[128];
    u32 others = filter__kinds(&felt->query.filter) & ~honoured;

    snprintf(text, sizeof(text), "the filter (%s) does not apply", filter_kind__options(others));
    return others ? text : NULL;
}

static int measure_run(struct felt *felt)
{
    s64 run_ns = 0;
    const char *why = felt->imported ? IMPORTED : why_unfiltered(felt, FILTER_TIME);

    why = why ? why : diff__run_time(&felt->query, &run_ns);
    return why ? set_unknown(felt, DIFF_RUN, why)
               : set_known(felt, DIFF_TOTAL_CHANGE, DIFF_RUN, run_ns);
}

static int see_thread(void *context, const struct cell *row UNUSED)
{
    ((struct felt *)context)->has_threads = true;
    return 0;
}

static int add_wait(void *context, const struct cell *row)
{
    struct felt *felt = context;

    felt->has_waits = true;
    felt->wait_ns += row[0].number;
    return 0;
}

/* No wait is a wait of 0 only for a thread that was followed, which a neighbour's is not. */
static int measure_waits(struct felt *felt)
{
    struct query threads = felt->query;
    const char *why = felt->imported ? IMPORTED
                      : session__unavailable(threads.session, WAITS_TOPIC)
                          ? "no waits were recorded"
                          : why_unfiltered(felt, FILTER_TASK | FILTER_FUNCTION | FILTER_TIME);

    if (why)
        return set_unknown(felt, DIFF_WAIT, why);
    int err = view__each("waits", "wait_ns", &felt->query, add_wait, felt);

    if (!err && !felt->has_waits && !threads.filter.function)
        err = view__each("threads", "pid", &threads, see_thread, felt);
    if (err)
        return err;
    if (felt->has_waits || felt->has_threads)
        return set_known(felt, DIFF_TOTAL_CHANGE, DIFF_WAIT, felt->wait_ns);
    return set_unknown(felt, DIFF_WAIT,
                       filter__kinds(&threads.filter) ? "nothing of a target passes the filter"
                                                      : "no waits were recorded");
}

static const char *why_no_calls(const struct felt *felt)
{
    enum call_detail detail = calls__detail(felt->query.session);

    if (detail == CALL_DETAIL_NONE || session__unavailable(felt->query.session, CALLS_TOPIC))
        return felt->imported ? IMPORTED : "no file calls were recorded (see --calls)";
    if (detail == CALL_DETAIL_SUMMARY && felt->query.filter.function)
        return "--function needs --calls trace to see every call";
    return why_unfiltered(felt, CALL_FILTERS);
}

/* Not from `calls`, which does not tell the writes that sync from the others. */
static int add_calls(void *context, const struct group_member *member,
                     const struct call_total_record *total)
{
    struct felt *felt = context;

    felt->has_calls = true;
    if (member->call == CALL_SYNC || (member->call == CALL_WRITE && total->flags & CALL_SYNCED))
        felt->syncs += total->sums.count;
    return 0;
}

#define WRITE_COLUMNS "asked_bytes,device_bytes,amplification"
enum {
    ASKED,
    MOVED,
    RATIO
};

static int add_writes(void *context, const struct cell *row)
{
    struct felt *felt = context;

    if (row[ASKED].number && !row[RATIO].kind) {
        felt->untraced_bytes += row[ASKED].number;
        return 0;
    }
    felt->asked_bytes += row[ASKED].number;
    felt->device_bytes += row[MOVED].number;
    return 0;
}

static int measure_amplification(struct felt *felt)
{
    int err = view__each("amplification", WRITE_COLUMNS, &felt->query, add_writes, felt);
    double asked = (double)felt->asked_bytes;

    if (err)
        return err;
    if (!felt->asked_bytes)
        return set_unknown(felt, DIFF_AMPLIFICATION,
                           felt->untraced_bytes ? "the disks that were written to were not traced"
                                                : "no call wrote to a disk");
    if ((double)felt->diff->dirty_bytes[felt->side] > MOST_DIRTY_SHARE * asked)
        return set_unknown(felt, DIFF_AMPLIFICATION,
                           "data was still dirty at the end (see --flush)");
    return set_known(felt, DIFF_TOTAL_CHANGE, DIFF_AMPLIFICATION,
                     (u64)MIN((double)felt->device_bytes / asked * AMPLIFICATION_UNIT + 0.5, 1e18));
}

static int measure_calls(struct felt *felt)
{
    const struct query *query = &felt->query;
    const char *why = why_no_calls(felt);
    int err = why ? 0 : calls__each_total(query->session, &query->filter, add_calls, felt);

    if (err)
        return err;
    if (!why && !felt->has_calls && filter__kinds(&query->filter))
        why = "nothing of a target passes the filter";
    if (why)
        return set_unknown(felt, DIFF_SYNCS, why) ?: set_unknown(felt, DIFF_AMPLIFICATION, why);
    return set_known(felt, DIFF_TOTAL_CHANGE, DIFF_SYNCS, felt->syncs)
               ?: measure_amplification(felt);
}

/* The functions from the blamed one outwards. Lines would not outlast an edit. */
static int name_stack(struct felt *felt, const struct stack *stack, struct change *change)
{
    const struct frame_record *site = stack__site(stack);
    struct buffer name = {0}, place = {0};
    size_t count = 0;
    int err = 0;

    for (size_t i = 0; !err && site && i < stack->depth; i++) {
        if (!count && stack->frames[i] != site)
            continue;
        const char *function =
            diff__common_name(felt->diff, felt->side, frame__name(stack->frames[i]));

        if (!function) {
            err = fail_memory();
            break;
        }
        buffer__printf(&name, "%s%s", count ? ";" : "", function);
        if (count < PLACE_FRAMES)
            buffer__printf(&place, "%s%s", count ? " < " : "", function);
        count++;
        if (!strcmp(function, "main"))
            break;
    }
    err = err ?: name.err ?: place.err;
    if (!err) {
        change->name = pool__text(&felt->diff->names, buffer__text(&name));
        change->place = count ? pool__text(&felt->diff->names, buffer__text(&place)) : NULL;
        err = !change->name || (count && !change->place) ? fail_memory() : 0;
    }
    buffer__free(&name);
    buffer__free(&place);
    return err;
}

#define STACK_COLUMNS "kind,stack,wait_ns"
enum {
    WAIT_KIND,
    WAIT_STACK,
    WAIT_TIME
};

static int add_stack(void *context, const struct cell *row)
{
    struct felt *felt = context;
    struct change change = {DIFF_STACK, .op = OP_COUNT,
                            .wait_kind = pool__text(&felt->diff->names, row[WAIT_KIND].text),
                            .sides = {{.felt = 1 << DIFF_WAIT}, {.felt = 1 << DIFF_WAIT}}};
    int err = change.wait_kind ? name_stack(felt, row[WAIT_STACK].stack, &change) : fail_memory();
    long number = err ? err : diff__add(felt->diff, change);

    if (number < 0)
        return (int)number;
    felt->diff->changes.items[number].sides[felt->side].present = true;
    return set_known(felt, number, DIFF_WAIT, row[WAIT_TIME].number);
}

#define FINDING_COLUMNS "rule,process,function,saving_ns"
enum {
    RULE,
    PROCESS,
    FUNCTION,
    SAVING
};

static int place_finding(struct felt *felt, const struct cell *row, struct change *change)
{
    struct buffer place = {0};
    int err = 0;

    for (size_t column = PROCESS; !err && column <= FUNCTION; column++) {
        if (!row[column].kind)
            continue;
        const char *name = diff__common_name(felt->diff, felt->side, row[column].text);

        if (name)
            buffer__printf(&place, "%s%s", place.size ? " at " : "", name);
        err = name ? place.err : fail_memory();
    }
    if (!err && place.size &&
        !(change->place = pool__text(&felt->diff->names, buffer__text(&place))))
        err = fail_memory();
    buffer__free(&place);
    return err;
}

static int add_finding(void *context, const struct cell *row)
{
    struct felt *felt = context;
    struct change change = {DIFF_FINDING, pool__text(&felt->diff->names, row[RULE].text), OP_COUNT};
    long number = place_finding(felt, row, &change) ?: diff__add(felt->diff, change);

    if (number < 0)
        return (int)number;
    felt->diff->changes.items[number].sides[felt->side].present = true;
    return row[SAVING].kind ? set_known(felt, number, DIFF_SAVING, row[SAVING].number) : 0;
}

/* A finding must not seem to have come or gone because only one side had the records for it. */
static const char *why_no_findings(const struct felt *sides)
{
    const struct session *before = sides[BEFORE].query.session, *after = sides[AFTER].query.session;
    const struct view *advice = view__find("advice");

    if (sides[BEFORE].imported != sides[AFTER].imported ||
        calls__detail(before) != calls__detail(after) ||
        !session__unavailable(before, WAITS_TOPIC) != !session__unavailable(after, WAITS_TOPIC))
        return "the results did not record the same things";
    return why_unfiltered(sides, advice ? advice->filters : 0);
}

static int measure_findings(struct felt *sides)
{
    const char *why = why_no_findings(sides);
    int err = 0;

    for (struct felt *felt = sides; !err && felt < sides + SIDES; felt++)
        err = why ? set_unknown(felt, DIFF_SAVING, why)
                  : view__each("advice", FINDING_COLUMNS, &felt->query, add_finding, felt);
    return err;
}

int diff__measure_felt(struct diff *diff)
{
    struct felt sides[SIDES];
    int err = 0;

    for (enum side side = 0; side < SIDES; side++) {
        const struct query *query = &diff->queries[side];
        struct felt *felt = &sides[side];

        *felt = (struct felt){diff,
                              side,
                              {query->session, query->filter, .any_order = true},
                              .imported = !session__fact(query->session, 0, "analysis")};
        err = err ?: measure_run(felt) ?: measure_waits(felt) ?: measure_calls(felt);
    }
    bool by_stack = diff->kinds >> DIFF_STACK & 1 && !diff->why_unknown[BEFORE][DIFF_WAIT] &&
                    !diff->why_unknown[AFTER][DIFF_WAIT];

    for (enum side side = 0; !err && by_stack && side < SIDES; side++)
        err = view__each("waits", STACK_COLUMNS, &sides[side].query, add_stack, &sides[side]);
    return !err && diff->kinds >> DIFF_FINDING & 1 ? measure_findings(sides) : err;
}
