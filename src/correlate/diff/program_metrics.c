/* What each side's program felt. A figure is either measured, or has a reason for being unknown. */
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "calls/report/call_scan.h"
#include "correlate/diff/diff.h"
#include "query/function_names.h"
#include "result/records/waits.h"

#define PLACE_FRAMES 3
/* Amplification is known if at most this share of the written bytes had not reached the device. */
#define MOST_DIRTY_SHARE 0.05

#define IMPORTED "the trace was imported"

struct program_sums {
    struct diff *diff;
    enum side side;
    struct query query;
    bool imported, has_threads, has_calls, has_waits;
    u64 wait_ns, syncs, asked_bytes, device_bytes, untraced_bytes;
};

static int set_known(struct program_sums *sums, long change, enum diff_metric metric, u64 value)
{
    struct figures *figures = &sums->diff->changes.items[change].sides[sums->side];

    figures->known |= 1U << metric;
    figures->values[metric] += value;
    return 0;
}

/* Equal reasons get equal pointers. */
static int set_unknown(struct program_sums *sums, enum diff_metric metric, const char *why)
{
    const char *kept = pool__text(&sums->diff->names, why);

    sums->diff->why_unknown[sums->side][metric] = kept;
    return kept ? 0 : fail_memory();
}

/* NULL if the query has only these kinds of filter. The text lasts until the next call. */
static const char *why_unfiltered(const struct program_sums *sums, u32 honoured)
{
    static _Thread_local char text[128];
    u32 others = filter__kinds(&sums->query.filter) & ~honoured;

    snprintf(text, sizeof(text), "the filter (%s) does not apply", filter_kind__options(others));
    return others ? text : NULL;
}

static int measure_run(struct program_sums *sums)
{
    s64 run_ns = 0;
    const char *why = sums->imported ? IMPORTED : why_unfiltered(sums, FILTER_TIME);

    why = why ? why : diff__run_time(&sums->query, &run_ns);
    return why ? set_unknown(sums, DIFF_RUN, why)
               : set_known(sums, DIFF_TOTAL_CHANGE, DIFF_RUN, run_ns);
}

static int see_thread(void *context, const struct cell *row UNUSED)
{
    ((struct program_sums *)context)->has_threads = true;
    return 0;
}

static int add_wait(void *context, const struct cell *row)
{
    struct program_sums *sums = context;

    sums->has_waits = true;
    sums->wait_ns += row[0].number;
    return 0;
}

static bool counts_unmarked_waits(const struct diff *diff, enum side side)
{
    return session__fact(diff->queries[side].session, 0, UNMARKED_WAITS_FACT);
}

static const char *why_no_waits(const struct program_sums *sums)
{
    if (sums->imported)
        return IMPORTED;
    if (session__unavailable(sums->query.session, WAITS_TOPIC))
        return "no waits were recorded";
    if (!counts_unmarked_waits(sums->diff, sums->side) &&
        counts_unmarked_waits(sums->diff, sums->side == BEFORE ? AFTER : BEFORE))
        return "an older platio recorded it, and took waits for locks and journals for sleep";
    return why_unfiltered(sums, FILTER_TASK | FILTER_FUNCTION | FILTER_TIME);
}

/* No wait is a wait of 0 only for a thread that was followed, which a neighbour's is not. */
static int measure_waits(struct program_sums *sums)
{
    struct query threads = sums->query;
    const char *why = why_no_waits(sums);

    if (why)
        return set_unknown(sums, DIFF_WAIT, why);
    int err = view__each("waits", "wait_ns", &sums->query, add_wait, sums);

    if (!err && !sums->has_waits && !threads.filter.function)
        err = view__each("threads", "pid", &threads, see_thread, sums);
    if (err)
        return err;
    if (sums->has_waits || sums->has_threads)
        return set_known(sums, DIFF_TOTAL_CHANGE, DIFF_WAIT, sums->wait_ns);
    return set_unknown(sums, DIFF_WAIT,
                       filter__kinds(&threads.filter) ? "nothing of a target passes the filter"
                                                      : "no waits were recorded");
}

static const char *why_no_calls(const struct program_sums *sums)
{
    enum call_detail detail = calls__detail(sums->query.session);

    if (detail == CALL_DETAIL_NONE || session__unavailable(sums->query.session, CALLS_TOPIC))
        return sums->imported ? IMPORTED : "no file calls were recorded (see --calls)";
    if (detail == CALL_DETAIL_SUMMARY && sums->query.filter.function)
        return "--function needs --calls trace to see every call";
    return why_unfiltered(sums, CALL_FILTERS);
}

/* Not from `calls`, which does not tell the writes that sync from the others. */
static int add_calls(void *context, const struct group_member *member,
                     const struct call_total_record *total)
{
    struct program_sums *sums = context;

    sums->has_calls = true;
    if (member->call == CALL_SYNC || (member->call == CALL_WRITE && total->flags & CALL_SYNCED))
        sums->syncs += total->sums.count;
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
    struct program_sums *sums = context;

    if (row[ASKED].number && !row[RATIO].kind) {
        sums->untraced_bytes += row[ASKED].number;
        return 0;
    }
    sums->asked_bytes += row[ASKED].number;
    sums->device_bytes += row[MOVED].number;
    return 0;
}

static int measure_amplification(struct program_sums *sums)
{
    int err = view__each("amplification", WRITE_COLUMNS, &sums->query, add_writes, sums);
    double asked = (double)sums->asked_bytes;

    if (err)
        return err;
    if (!sums->asked_bytes)
        return set_unknown(sums, DIFF_AMPLIFICATION,
                           sums->untraced_bytes ? "the disks that were written to were not traced"
                                                : "no call wrote to a disk");
    if ((double)sums->diff->dirty_bytes[sums->side] > MOST_DIRTY_SHARE * asked)
        return set_unknown(sums, DIFF_AMPLIFICATION,
                           "data was still dirty at the end (see --flush)");
    return set_known(sums, DIFF_TOTAL_CHANGE, DIFF_AMPLIFICATION,
                     (u64)MIN((double)sums->device_bytes / asked * AMPLIFICATION_UNIT + 0.5, 1e18));
}

static int measure_calls(struct program_sums *sums)
{
    const struct query *query = &sums->query;
    const char *why = why_no_calls(sums);
    int err = why ? 0 : calls__each_total(query->session, &query->filter, add_calls, sums);

    if (err)
        return err;
    if (!why && !sums->has_calls && filter__kinds(&query->filter))
        why = "nothing of a target passes the filter";
    if (why)
        return set_unknown(sums, DIFF_SYNCS, why) ?: set_unknown(sums, DIFF_AMPLIFICATION, why);
    return set_known(sums, DIFF_TOTAL_CHANGE, DIFF_SYNCS, sums->syncs)
               ?: measure_amplification(sums);
}

/* The functions from the blamed one outwards. Lines would not outlast an edit. */
static int name_stack(struct program_sums *sums, const struct stack *stack, struct change *change)
{
    const struct frame_record *site = stack__site(stack);
    struct buffer name = {0}, place = {0};
    size_t count = 0;
    int err = 0;

    for (size_t i = 0; !err && site && i < stack->depth; i++) {
        if (!count && stack->frames[i] != site)
            continue;
        const char *function =
            diff__common_name(sums->diff, sums->side, frame__name(stack->frames[i]));

        if (!function) {
            err = fail_memory();
            break;
        }
        buffer__printf(&name, "%s%s", count ? ";" : "", function);
        if (count < PLACE_FRAMES) {
            buffer__add_text(&place, count ? " < " : "");
            function__shorten(&place, function);
        }
        count++;
        if (!strcmp(function, "main"))
            break;
    }
    err = err ?: name.err ?: place.err;
    if (!err) {
        change->name = pool__text(&sums->diff->names, buffer__text(&name));
        change->place = count ? pool__text(&sums->diff->names, buffer__text(&place)) : NULL;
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
    struct program_sums *sums = context;
    struct change change = {DIFF_STACK, .op = OP_COUNT,
                            .wait_kind = pool__text(&sums->diff->names, row[WAIT_KIND].text),
                            .sides = {{.known = 1 << DIFF_WAIT}, {.known = 1 << DIFF_WAIT}}};
    int err = change.wait_kind ? name_stack(sums, row[WAIT_STACK].stack, &change) : fail_memory();
    long number = err ? err : diff__add(sums->diff, change);

    if (number < 0)
        return (int)number;
    sums->diff->changes.items[number].sides[sums->side].present = true;
    return set_known(sums, number, DIFF_WAIT, row[WAIT_TIME].number);
}

#define FINDING_COLUMNS "rule,process,function,saving_ns"
enum {
    RULE,
    PROCESS,
    FUNCTION,
    SAVING
};

static int place_finding(struct program_sums *sums, const struct cell *row, struct change *change)
{
    struct buffer place = {0};
    int err = 0;

    for (size_t column = PROCESS; !err && column <= FUNCTION; column++) {
        if (!row[column].kind)
            continue;
        const char *name = diff__common_name(sums->diff, sums->side, row[column].text);

        if (name)
            buffer__printf(&place, "%s%s", place.size ? " at " : "", name);
        err = name ? place.err : fail_memory();
    }
    if (!err && place.size &&
        !(change->place = pool__text(&sums->diff->names, buffer__text(&place))))
        err = fail_memory();
    buffer__free(&place);
    return err;
}

static int add_finding(void *context, const struct cell *row)
{
    struct program_sums *sums = context;
    struct change change = {DIFF_FINDING, pool__text(&sums->diff->names, row[RULE].text), OP_COUNT};
    long number = place_finding(sums, row, &change) ?: diff__add(sums->diff, change);

    if (number < 0)
        return (int)number;
    sums->diff->changes.items[number].sides[sums->side].present = true;
    return row[SAVING].kind ? set_known(sums, number, DIFF_SAVING, row[SAVING].number) : 0;
}

/* A finding must not seem to have come or gone because only one side had the records for it. */
static const char *why_no_findings(const struct program_sums *sides)
{
    const struct session *before = sides[BEFORE].query.session, *after = sides[AFTER].query.session;
    const struct view *advice = view__find("advice");

    if (sides[BEFORE].imported != sides[AFTER].imported ||
        calls__detail(before) != calls__detail(after) ||
        counts_unmarked_waits(sides->diff, BEFORE) != counts_unmarked_waits(sides->diff, AFTER) ||
        !session__unavailable(before, WAITS_TOPIC) != !session__unavailable(after, WAITS_TOPIC))
        return "the results did not record the same things";
    return why_unfiltered(sides, advice ? advice->filters : 0);
}

static int measure_findings(struct program_sums *sides)
{
    const char *why = why_no_findings(sides);
    int err = 0;

    for (struct program_sums *sums = sides; !err && sums < sides + SIDES; sums++)
        err = why ? set_unknown(sums, DIFF_SAVING, why)
                  : view__each("advice", FINDING_COLUMNS, &sums->query, add_finding, sums);
    return err;
}

int diff__measure_programs(struct diff *diff)
{
    struct program_sums sides[SIDES];
    int err = 0;

    for (enum side side = 0; side < SIDES; side++) {
        const struct query *query = &diff->queries[side];
        struct program_sums *sums = &sides[side];

        *sums = (struct program_sums){diff,
                                      side,
                                      {query->session, query->filter, .any_order = true},
                                      .imported = !session__fact(query->session, 0, "analysis")};
        err = err ?: measure_run(sums) ?: measure_waits(sums) ?: measure_calls(sums);
    }
    bool by_stack = diff->kinds >> DIFF_STACK & 1 && !diff->why_unknown[BEFORE][DIFF_WAIT] &&
                    !diff->why_unknown[AFTER][DIFF_WAIT];

    for (enum side side = 0; !err && by_stack && side < SIDES; side++)
        err = view__each("waits", STACK_COLUMNS, &sides[side].query, add_stack, &sides[side]);
    return !err && diff->kinds >> DIFF_FINDING & 1 ? measure_findings(sides) : err;
}
