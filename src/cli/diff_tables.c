/* A diff as tables: one wide table for programs, and one of each kind for people. */
#include <math.h>

#include "base/units.h"
#include "cli/diff_tables.h"
#include "query/function_names.h"
#include "ui/render/cell.h"
#include "ui/render/text.h"

/* clang-format off */
#define METRIC_COLUMNS(name, unit, type) \
    {"before_" name unit, type}, {"after_" name unit, type}, {name "_change_pct", COLUMN_PERCENT}
/* clang-format on */
#define LEADING_COLUMNS 5

static const struct column data_columns[LEADING_COLUMNS + 3 * DIFF_METRICS + 1] = {
    {"kind"},
    {"name"},
    {"op"},
    {"found_in"},
    {"exceeded"},
    METRIC_COLUMNS("requests", "", COLUMN_COUNT),
    METRIC_COLUMNS("bytes", "", COLUMN_BYTES),
    METRIC_COLUMNS("errors", "", COLUMN_COUNT),
    METRIC_COLUMNS("time", "_ns", COLUMN_DURATION),
    METRIC_COLUMNS("p50", "_ns", COLUMN_DURATION),
    METRIC_COLUMNS("p90", "_ns", COLUMN_DURATION),
    METRIC_COLUMNS("p99", "_ns", COLUMN_DURATION),
    METRIC_COLUMNS("max", "_ns", COLUMN_DURATION),
    METRIC_COLUMNS("run", "_ns", COLUMN_DURATION),
    METRIC_COLUMNS("wait", "_ns", COLUMN_DURATION),
    METRIC_COLUMNS("syncs", "", COLUMN_COUNT),
    METRIC_COLUMNS("amplification", "", COLUMN_REAL),
    METRIC_COLUMNS("saving", "_ns", COLUMN_DURATION),
    {"place"},
};

static const char *const side_names[SIDES] = {"before", "after"};

static struct column column_of(enum diff_metric metric)
{
    return (struct column){diff_metric_names[metric],
                           data_columns[LEADING_COLUMNS + 3 * metric].type};
}

static const char *op_of(const struct change *change)
{
    return change->wait_kind ?: change->op == OP_COUNT ? "all" : op_names[change->op];
}

/* `shown` counts the earlier changes of its kind. */
static bool is_shown(const struct change *change, u64 *shown, u64 limit)
{
    return ++*shown <= limit || !limit || change->exceeded;
}

static int add_data_row(struct table *table, const struct change *change)
{
    bool before = change->sides[BEFORE].present, after = change->sides[AFTER].present;
    struct buffer exceeded = {0};

    for (enum diff_metric metric = 0; metric < DIFF_METRICS; metric++) {
        if (change->exceeded >> metric & 1)
            buffer__printf(&exceeded, "%s%s", exceeded.size ? "," : "", diff_metric_names[metric]);
    }
    struct cell cells[ARRAY_SIZE(data_columns)] = {
        cell__text(diff_kind_names[change->kind]),
        cell__text(change->name),
        cell__text(op_of(change)),
        cell__text(before != after ? side_names[after]
                   : before        ? "both"
                                   : NULL),
        cell__text(buffer__text(&exceeded)),
    };
    struct cell *next = cells + LEADING_COLUMNS;

    for (enum diff_metric metric = 0; metric < DIFF_METRICS; metric++) {
        *next++ = change__value(change, BEFORE, metric);
        *next++ = change__value(change, AFTER, metric);
        *next++ = cell__real(change__percent(change, metric));
    }
    *next = cell__text(change->place);
    int err = exceeded.err ?: table__add_row(table, cells);

    buffer__free(&exceeded);
    return err;
}

int diff__data_table(const struct diff *diff, u64 limit, struct table *table)
{
    u64 shown[DIFF_KINDS] = {0};
    int err = vec_append(&table->columns, data_columns, ARRAY_SIZE(data_columns));

    vec_each(change, &diff->changes) {
        if (!err && is_shown(change, &shown[change->kind], limit))
            err = add_data_row(table, change);
    }
    return err;
}

static struct units_text tell_percent(double percent)
{
    struct units_text told;

    if (isfinite(percent))
        snprintf(told.text, sizeof(told.text), percent ? "%+.*f%%" : "%.*f%%",
                 percent && (fabs(percent) < 9.95 || (percent < -99 && percent > -100)), percent);
    else
        snprintf(told.text, sizeof(told.text), "%s", isnan(percent) ? "-" : "new");
    return told;
}

/* What has a threshold is always shown; errors only if there are any. */
static u32 text_metrics(const struct diff *diff)
{
    const struct figures *total = diff->changes.items[DIFF_TOTAL_CHANGE].sides;
    bool errors = total[BEFORE].values[DIFF_ERRORS] || total[AFTER].values[DIFF_ERRORS];

    return (~(1U << DIFF_ERRORS | 1U << DIFF_P90) | errors << DIFF_ERRORS | diff->judged) &
           ((1U << DIFF_BLOCK_METRICS) - 1);
}

static void add_title(struct buffer *out, const struct change *change)
{
    if (change->kind == DIFF_TOTAL) {
        buffer__add_text(out, "all I/O");
    } else if (change->kind == DIFF_STACK) {
        buffer__printf(out, "%s at %s", op_of(change), change->place ?: "an unknown place");
    } else {
        (change->kind == DIFF_FUNCTION ? function__shorten : buffer__add_text)(
            out, *change->name ? change->name : "unknown");
        buffer__printf(out, ", %s", op_of(change));
    }
}

/* A line for each side, and one for the change. The title becomes a remark. */
static int add_text_rows(struct table *table, struct table *titles, const struct change *change,
                         u32 metrics)
{
    static const char *const labels[] = {"  before", "  after", "  change"};
    struct units_text percents[DIFF_METRICS];
    struct buffer title = {0};

    add_title(&title, change);
    int err = title.err ?: table__add_remark(titles, buffer__text(&title));

    for (enum side line = 0; !err && line <= SIDES; line++) {
        struct cell cells[1 + DIFF_METRICS] = {cell__text(labels[line])}, *next = cells + 1;

        for (enum diff_metric metric = 0; metric < DIFF_METRICS; metric++) {
            percents[metric] = tell_percent(change__percent(change, metric));
            if (metrics >> metric & 1)
                *next++ = line < SIDES ? change__value(change, line, metric)
                                       : cell__text(percents[metric].text);
        }
        err = table__add_row(table, cells);
    }
    buffer__free(&title);
    return err;
}

static int write_line(const char *text, const struct text_style *style, FILE *stream)
{
    const struct table line = {.remarks = {&text, 1}};

    return text__write_table(&line, style, stream);
}

static void copy_lines(const char **text, size_t count, FILE *stream)
{
    while (count-- && **text) {
        size_t length = strcspn(*text, "\n");

        fprintf(stream, "%.*s\n", (int)length, *text);
        *text += length + ((*text)[length] != '\0');
    }
}

/* Paths and C++ names would not fit beside the figures, so each goes on a line between them. */
static int write_titled(const struct table *table, const struct table *titles,
                        const struct text_style *style, FILE *stream)
{
    const struct text_style unwrapped = {.unicode = style->unicode, .bold = style->bold};
    char *text = NULL;
    size_t size;
    FILE *memory = open_memstream(&text, &size);

    if (!memory)
        return fail_memory();
    int err = text__write_table(table, &unwrapped, memory);

    if (fclose(memory) && !err)
        err = fail_memory();
    const char *rest = text;

    for (size_t i = 0; !err && i < titles->remarks.count; i++) {
        copy_lines(&rest, i == 0, stream); /* the headings */
        err = write_line(titles->remarks.items[i], style, stream);
        copy_lines(&rest, SIDES + 1, stream);
    }
    free(text);
    return err;
}

static int write_others(u64 count, const struct text_style *style, FILE *stream)
{
    char more[128];

    snprintf(more, sizeof(more), "Others that changed less: %s. --limit 0 shows them all.",
             units__count(count).text);
    return count ? write_line(more, style, stream) : 0;
}

static int write_kind(const struct diff *diff, enum diff_kind kind, u64 limit,
                      const struct text_style *style, FILE *stream)
{
    struct table table = {0}, titles = {0};
    u32 metrics = diff->changes.items ? text_metrics(diff) : 0;
    u64 seen = 0;
    int err = vec_push(&table.columns, (struct column){diff_kind_names[kind]});

    for (enum diff_metric metric = 0; !err && metric < DIFF_METRICS; metric++)
        err = metrics >> metric & 1 ? vec_push(&table.columns, column_of(metric)) : 0;
    vec_each(change, &diff->changes) {
        bool is_covered = change->rolled_up && limit && !change->exceeded;

        if (!err && change->kind == kind && !is_covered && is_shown(change, &seen, limit))
            err = add_text_rows(&table, &titles, change, metrics);
    }
    if (!err && seen && kind != DIFF_TOTAL)
        fputc('\n', stream);
    err = err ? err : write_titled(&table, &titles, style, stream);
    err = err ? err : write_others(seen - titles.remarks.count, style, stream);
    table__free(&table);
    table__free(&titles);
    return err;
}

/* Nothing for a figure that neither side has. */
static int add_program_row(struct table *table, const struct change *change,
                           enum diff_metric metric, const char *label)
{
    struct column column = column_of(metric);
    struct units_text percent = tell_percent(change__percent(change, metric));
    struct cell cells[] = {{0}, {0}, cell__text(percent.text), cell__text(label)};
    struct buffer values[SIDES] = {0};
    int err = 0;

    for (enum side side = 0; side < SIDES; side++) {
        struct cell value = change__value(change, side, metric);

        if (value.kind)
            cell__format(&values[side], &column, value);
        cells[side] = cell__text(buffer__text(&values[side]));
        err = err ? err : values[side].err;
    }
    if (!err && (cells[BEFORE].kind || cells[AFTER].kind))
        err = table__add_row(table, cells);
    for (enum side side = 0; side < SIDES; side++)
        buffer__free(&values[side]);
    return err;
}

static int add_stack_rows(struct table *table, const struct diff *diff, u64 limit, u64 *hidden)
{
    struct buffer title = {0};
    u64 seen = 0;
    int err = 0;

    vec_each(change, &diff->changes) {
        if (err || change->kind != DIFF_STACK)
            continue;
        if (!is_shown(change, &seen, limit)) {
            ++*hidden;
            continue;
        }
        buffer__add_text(buffer__reset(&title), "  ");
        add_title(&title, change);
        err = title.err ?: add_program_row(table, change, DIFF_WAIT, buffer__text(&title));
    }
    buffer__free(&title);
    return err;
}

static void tell_finding(struct buffer *out, const struct change *change)
{
    bool before = change->sides[BEFORE].present, after = change->sides[AFTER].present;
    const char *lead = "; saving";

    buffer__printf(out, "Finding %s: %s%s%s",
                   !before  ? "new"
                   : !after ? "gone"
                            : "in both",
                   change->name, change->place ? ", in " : "", change->place ?: "");
    for (enum side side = 0; side < SIDES; side++) {
        struct cell saving = change__value(change, side, DIFF_SAVING);

        if (!saving.kind)
            continue;
        buffer__printf(out, "%s %s%s%s", lead, units__duration(saving.number).text,
                       before && after ? " " : "", before && after ? side_names[side] : "");
        lead = ",";
    }
    buffer__add_text(out, ".");
}

static int add_findings(struct table *table, const struct diff *diff, u64 limit, u64 *hidden)
{
    struct buffer text = {0};
    u64 seen = 0;
    int err = 0;

    vec_each(change, &diff->changes) {
        if (err || change->kind != DIFF_FINDING)
            continue;
        if (!is_shown(change, &seen, limit)) {
            ++*hidden;
            continue;
        }
        tell_finding(buffer__reset(&text), change);
        err = text.err ?: table__add_remark(table, buffer__text(&text));
    }
    buffer__free(&text);
    return err;
}

/* The labels come last, since a stack may be long. */
static int write_program(const struct diff *diff, u64 limit, const struct text_style *style,
                         FILE *stream)
{
    static const struct column columns[] = {
        {"before", COLUMN_COUNT}, {"after", COLUMN_COUNT}, {"change", COLUMN_COUNT}, {"program"}};
    const struct change *total = &diff->changes.items[DIFF_TOTAL_CHANGE];
    struct table table = {0}, findings = {0};
    u64 hidden = 0;
    int err = vec_append(&table.columns, columns, ARRAY_SIZE(columns));

    err = err ? err : add_program_row(&table, total, DIFF_RUN, "run time");
    err = err ? err : add_program_row(&table, total, DIFF_WAIT, "waits for storage");
    err = err ? err : add_stack_rows(&table, diff, limit, &hidden);
    err = err ? err : add_program_row(&table, total, DIFF_SYNCS, "syncs");
    err = err ? err : add_program_row(&table, total, DIFF_AMPLIFICATION, "write amplification");
    err = err ? err : add_findings(&findings, diff, limit, &hidden);
    if (!err && table.row_count)
        err = text__write_table(&table, style, stream);
    err = err ?: text__write_table(&findings, style, stream) ?: write_others(hidden, style, stream);
    if (!err && (table.row_count || findings.remarks.count))
        fputc('\n', stream);
    table__free(&table);
    table__free(&findings);
    return err;
}

int diff__write_text(const struct diff *diff, u64 limit, FILE *stream)
{
    struct text_style style = text_style__for(stream);
    int err = write_program(diff, limit, &style, stream);

    for (enum diff_kind kind = 0; !err && kind < DIFF_BLOCK_KINDS; kind++)
        err = write_kind(diff, kind, limit, &style, stream);
    if (!err && diff->notes.remarks.count)
        fputc('\n', stream);
    return err ? err : text__write_table(&diff->notes, &style, stream);
}

static void tell_regression(struct buffer *out, const struct diff *diff,
                            const struct change *change, enum diff_metric metric)
{
    struct column column = column_of(metric);

    if (change->kind != DIFF_TOTAL && change->kind != DIFF_STACK)
        buffer__printf(out, "%s ", diff_kind_names[change->kind]);
    if (change->kind == DIFF_TOTAL && metric >= DIFF_BLOCK_METRICS)
        buffer__add_text(out, "the program");
    else
        add_title(out, change);
    buffer__printf(out, ": %s rose from ", column.name);
    cell__format(out, &column, change__value(change, BEFORE, metric));
    buffer__add_text(out, " to ");
    cell__format(out, &column, change__value(change, AFTER, metric));
    buffer__printf(out, " (%s; the threshold is %g%%)",
                   tell_percent(change__percent(change, metric)).text,
                   diff->thresholds_pct[metric]);
}

int diff__tell_regressions(const struct diff *diff, struct table *table)
{
    struct buffer text = {0};
    int err = 0;

    vec_each(change, &diff->changes) {
        for (enum diff_metric metric = 0; !err && metric < DIFF_METRICS; metric++) {
            if (!(change->exceeded >> metric & 1))
                continue;
            tell_regression(buffer__reset(&text), diff, change, metric);
            err = text.err ?: table__add_remark(table, buffer__text(&text));
        }
    }
    buffer__free(&text);
    return err;
}
