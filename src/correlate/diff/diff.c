/* Matches the two sides by name, and judges what rose. */
#include "correlate/diff/diff.h"

#include <math.h>

#include "base/buffer.h"
#include "base/units.h"
#include "correlate/quality/quality.h"

const char *const diff_kind_names[DIFF_KINDS] = {
    "total", "device", "directory", "file", "function", "process", "title", "stack", "finding"};
const char *const diff_metric_names[DIFF_METRICS] = {
    "requests", "bytes", "errors", "time",  "p50",           "p90",   "p99",
    "max",      "run",   "wait",   "syncs", "amplification", "saving"};

const char *diff__common_name(struct diff *diff, enum side side, const char *name)
{
    vec_each(rename, &diff->renames) {
        size_t length = rename->from_length;
        struct buffer text = {0};

        if (side != BEFORE || strncmp(name, rename->from, length) != 0 ||
            (name[length] && name[length] != '/' && rename->from[length - 1] != '/'))
            continue;
        rename->used = true;
        buffer__printf(&text, "%s%s", rename->to, name + length);
        const char *kept = text.err ? NULL : pool__text(&diff->names, buffer__text(&text));

        buffer__free(&text);
        return kept;
    }
    return pool__text(&diff->names, name);
}

long diff__add(struct diff *diff, struct change change)
{
    const u64 key[] = {change.kind, (uintptr_t)change.name, change.op, (uintptr_t)change.wait_kind,
                       (uintptr_t)change.place};
    long number = change.name ? groups__add_key(&diff->keys, key, sizeof(key)) : -ENOMEM;

    if (number < 0 || ((size_t)number == diff->changes.count && vec_push(&diff->changes, change)))
        return fail_memory();
    return number;
}

long diff__find(struct diff *diff, enum side side, enum diff_kind kind, const char *name,
                enum op op)
{
    return diff__add(diff,
                     (struct change){kind, diff__common_name(diff, side, name ? name : ""), op});
}

struct cell change__value(const struct change *change, enum side side, enum diff_metric metric)
{
    const struct figures *figures = &change->sides[side];

    if (metric >= DIFF_BLOCK_METRICS ? !(figures->known >> metric & 1)
                                     : change->kind >= DIFF_BLOCK_KINDS)
        return (struct cell){0};
    if (metric == DIFF_AMPLIFICATION)
        return cell__real((double)figures->values[metric] / AMPLIFICATION_UNIT);
    if (metric >= DIFF_TIME && metric <= DIFF_MAX && !figures->timed &&
        (figures->present || metric > DIFF_TIME))
        return (struct cell){0};
    return cell__number((s64)MIN(figures->values[metric], (u64)INT64_MAX));
}

double change__percent(const struct change *change, enum diff_metric metric)
{
    double before = cell__value(change__value(change, BEFORE, metric));
    double after = cell__value(change__value(change, AFTER, metric));

    if (before == 0)
        return after > 0 ? INFINITY : after;
    return 100 * (after - before) / before;
}

static int note(struct diff *diff, struct buffer *text)
{
    int err = text->err ?: table__add_remark(&diff->notes, buffer__text(text));

    buffer__free(text);
    return err;
}

/* A row's weight keeps the jitter of a few stray requests from failing a job. */
static int judge(struct diff *diff)
{
    const struct figures total = diff->changes.items[DIFF_TOTAL_CHANGE].sides[AFTER];
    struct buffer text = {0};
    size_t spared = 0;

    vec_each(change, &diff->changes) {
        bool rose = false;

        for (enum diff_metric metric = 0; metric < DIFF_METRICS; metric++) {
            enum diff_metric weight = metric <= DIFF_MAX ? MIN(metric, DIFF_TIME) : metric;

            if (!(diff->judged >> metric & 1) ||
                (change->kind != DIFF_TOTAL && !change->sides[BEFORE].present) ||
                !(change__percent(change, metric) > diff->thresholds_pct[metric]))
                continue;
            rose = true;
            if (100 * (double)change->sides[AFTER].values[weight] >=
                diff->least_share_pct * (double)total.values[weight])
                change->exceeded |= 1U << metric;
        }
        diff->regressions += change->exceeded != 0;
        spared += rose && !change->exceeded;
    }
    if (!spared)
        return 0;
    buffer__printf(&text,
                   "Rows that rose past a threshold, but are under %g%% of the total: %s. "
                   "--min-share 0 judges them too.",
                   diff->least_share_pct, units__count(spared).text);
    return note(diff, &text);
}

static int check_side(struct diff *diff, enum side side)
{
    const struct query *query = &diff->queries[side];
    const struct figures *total = &diff->changes.items[DIFF_TOTAL_CHANGE].sides[side];
    u32 judged = diff->judged & ((1U << DIFF_BLOCK_METRICS) - 1);
    const char *path = session__path(query->session, 0);
    struct buffer text = {0};
    struct quality quality;

    /* A job that measured nothing must not pass. */
    if (judged && !total->present)
        return fail(-ENODATA, "%s has no requests%s, so no threshold can be judged", path,
                    filter__kinds(&query->filter) ? " that pass the filter" : "");
    if (judged >> DIFF_TIME && !total->timed)
        return fail(-ENODATA, "the times of %s are unknown, so no threshold on them can be judged",
                    path);
    int err = quality__measure(query->session, &query->filter, EVERY_HOST, &quality);

    if (!err && (quality.lost_events || quality.damaged_chunks || quality.hosts_without_end)) {
        buffer__printf(&text, "%s is incomplete: %s lost events, %s damaged chunks%s.", path,
                       units__count(quality.lost_events).text,
                       units__count(quality.damaged_chunks).text,
                       quality.hosts_without_end ? ", and its collection has not ended" : "");
        err = note(diff, &text);
    }
    if (!err && quality.unsampled_requests && diff->kinds >> DIFF_FUNCTION & 1) {
        buffer__printf(&text, "The rows by function of %s are estimates: monitor sampled stacks.",
                       path);
        err = note(diff, &text);
    }
    const struct fact_record *status = session__fact(query->session, 0, "exit_status");

    if (!err && status && status->number) {
        buffer__printf(&text, "The program of %s ended with status %lld, so it may have done less.",
                       path, (long long)status->number);
        err = note(diff, &text);
    }
    diff->dirty_bytes[side] = quality.dirty_bytes;
    quality__free(&quality);
    return err;
}

/* One remark for all that is unknown for one reason. `told` has a bit for each metric of a side. */
static int note_unknown(struct diff *diff, enum side side, enum diff_metric first, u32 told[SIDES])
{
    static const char *const labels[DIFF_METRICS] = {
        [DIFF_RUN] = "run time", "waits", "syncs", "amplification", "findings"};
    const char *why = diff->why_unknown[side][first];
    bool both = diff->why_unknown[!side][first] == why;
    struct buffer text = {0};

    buffer__printf(&text, "Not measured%s%s", both ? "" : " in ",
                   both ? "" : session__path(diff->queries[side].session, 0));
    for (enum diff_metric metric = first; metric < DIFF_METRICS; metric++) {
        if (diff->why_unknown[side][metric] != why ||
            (diff->why_unknown[!side][metric] == why) != both)
            continue;
        buffer__printf(&text, "%s %s", metric == first ? ":" : ",", labels[metric]);
        told[side] |= 1U << metric;
        told[!side] |= (u32)both << metric;
    }
    buffer__printf(&text, "; %s.", why);
    return note(diff, &text);
}

static int check_programs(struct diff *diff)
{
    u32 told[SIDES] = {0};
    int err = 0;

    for (enum diff_metric metric = DIFF_RUN; metric < DIFF_METRICS; metric++) {
        for (enum side side = 0; !err && side < SIDES; side++) {
            const char *why = diff->why_unknown[side][metric];

            if (why && diff->judged >> metric & 1)
                return fail(
                    -ENODATA, "no threshold on %s can be judged, since it is unknown in %s: %s",
                    diff_metric_names[metric], session__path(diff->queries[side].session, 0), why);
            if (why && !(told[side] >> metric & 1))
                err = note_unknown(diff, side, metric, told);
        }
    }
    return err;
}

static int check_names(struct diff *diff)
{
    u32 lone[SIDES] = {0}, shared = 0;
    int err = 0;

    vec_each(rename, &diff->renames) {
        if (!rename->used)
            return fail(-EINVAL, "--rename: nothing in %s is named '%.*s'",
                        session__path(diff->queries[BEFORE].session, 0), (int)rename->from_length,
                        rename->from);
    }
    vec_each(change, &diff->changes) {
        bool before = change->sides[BEFORE].present, after = change->sides[AFTER].present;

        if (*change->name && !change->rolled_up)
            *(before && after ? &shared : &lone[after]) |= 1U << change->kind;
    }
    for (enum diff_kind kind = 0; !err && kind < DIFF_BLOCK_KINDS; kind++) {
        struct buffer text = {0};

        if (!((lone[BEFORE] & lone[AFTER] & ~shared) >> kind & 1))
            continue;
        buffer__printf(&text, "The results share no %s: --rename OLD=NEW pairs them.",
                       diff_kind_names[kind]);
        err = note(diff, &text);
    }
    return err;
}

static u64 moved(const struct change *change, enum diff_metric metric)
{
    u64 before = change->sides[BEFORE].values[metric], after = change->sides[AFTER].values[metric];

    return MAX(before, after) - MIN(before, after);
}

static int by_interest(const void *a, const void *b)
{
    const struct change *x = a, *y = b;

    return COMPARE(x->kind, y->kind)                           ?:
           COMPARE(!x->exceeded, !y->exceeded)                 ?:
           COMPARE(moved(y, DIFF_TIME), moved(x, DIFF_TIME))   ?:
           COMPARE(moved(y, DIFF_BYTES), moved(x, DIFF_BYTES)) ?:
           COMPARE(moved(y, DIFF_WAIT), moved(x, DIFF_WAIT)) ?:
           COMPARE(moved(y, DIFF_SAVING), moved(x, DIFF_SAVING)) ?:
           strverscmp(x->name, y->name) ?: COMPARE(x->op, y->op) ?:
           strcmp(x->wait_kind ?: "", y->wait_kind ?: "") ?: strcmp(x->place ?: "", y->place ?: "");
}

int diff__compute(struct diff *diff)
{
    int err = diff__roll_up(diff);

    for (enum side side = 0; !err && side < SIDES; side++) {
        struct session *session = diff->queries[side].session;

        if (!session__has_block_tracing(session))
            return fail(-EINVAL, "%s has no block requests; 'platio collect disk-io' records them",
                        session__path(session, 0));
        err = diff__measure(diff, side) ?: check_side(diff, side);
    }
    err = err ?: diff__measure_programs(diff) ?: check_programs(diff) ?: check_names(diff) ?: judge(diff);
    vec_sort(&diff->changes, by_interest);
    return err;
}

void diff__free(struct diff *diff)
{
    vec_free(&diff->renames);
    vec_free(&diff->changes);
    groups__free(&diff->keys);
    pool__free(&diff->names);
    rollup__free(&diff->rollup);
    table__free(&diff->notes);
}
