/* The `advice` view, and its section of the summary. */
#include <stdio.h>
#include <string.h>

#include "correlate/advice/rule_context.h"
#include "correlate/quality/quality.h"
#include "diskio/report/cells.h"
#include "query/summary.h"

#define TOP_FINDINGS 2

enum {
    RULE,
    SEVERITY,
    SAVING,
    SAVING_SHARE,
    SAVES,
    PID,
    PROCESS,
    DEVICE,
    PATH,
    FUNCTION,
    SOURCE,
    LINE,
    STACK,
    EVIDENCE,
    ADVICE,
    COLUMNS
};

static const struct column columns[COLUMNS] = {
    [RULE] = {"rule", COLUMN_TEXT, FOLD_DROP, "the fault that was found"},
    [SEVERITY] = {"severity", COLUMN_TEXT, FOLD_DROP, "high, medium or low"},
    [SAVING] = {"saving_ns", COLUMN_DURATION, FOLD_MAX, "the most that the change could save"},
    [SAVING_SHARE] = {"saving_pct", COLUMN_PERCENT, FOLD_MAX, "that, as a share of the run"},
    [SAVES] = {"saves", COLUMN_TEXT, FOLD_DROP, "what it would save: run time or CPU time"},
    [PID] = {"pid", COLUMN_NUMBER, FOLD_DROP, "the process that has the fault, or suffers it"},
    [PROCESS] = {"process", COLUMN_TEXT, FOLD_DROP, "its name"},
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "the disk"},
    [PATH] = {"file", COLUMN_PATH, FOLD_DROP, "the file that it costs most on"},
    [FUNCTION] = {"function", COLUMN_TEXT, FOLD_DROP, "the function to look at"},
    [SOURCE] = {"source", COLUMN_PATH, FOLD_DROP, "its source file"},
    [LINE] = {"line", COLUMN_NUMBER, FOLD_DROP, "its source line"},
    [STACK] = {"stack", COLUMN_STACK, FOLD_DROP, "the user stack, innermost frame first"},
    [EVIDENCE] = {"evidence", COLUMN_TEXT, FOLD_DROP, "the figures behind the finding"},
    [ADVICE] = {"advice", COLUMN_TEXT, FOLD_DROP, "what to change"},
};

/* Puts the subject before a rule's evidence. From malloc; NULL when out of memory. */
static char *tell_evidence(const struct finding *finding)
{
    const struct task_record *task = finding->culprit.task;
    const struct frame_record *site = stack__site(finding->culprit.stack);
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);

    if (!stream)
        return NULL;
    fputs(task && *task->process ? task->process : "The workload", stream);
    if (site && *site->source)
        fprintf(stream, " at %s (%s:%u)", frame__name(site), basename(site->source), site->line);
    else if (site)
        fprintf(stream, " at %s", frame__name(site));
    fprintf(stream, " %s.", finding->evidence);
    if (finding->cases > 1)
        fprintf(stream, " The saving takes in %s more like it.", COUNT(finding->cases - 1));
    if (!fclose(stream))
        return text;
    free(text);
    return NULL;
}

static int add_finding(struct rows *rows, const struct finding *finding)
{
    static const char *const severities[] = {"low", "medium", "high"};
    const struct culprit *culprit = &finding->culprit;
    const struct frame_record *site = stack__site(culprit->stack);
    char *evidence = tell_evidence(finding);
    const struct cell cells[COLUMNS] = {
        [RULE] = cell__text(finding->rule->name),
        [SEVERITY] = cell__text(severities[finding->severity]),
        [SAVING] = cell__number((s64)finding->saving_ns),
        [SAVING_SHARE] = cell__real(finding->saving_pct),
        [SAVES] = cell__text(finding->rule->saves_cpu ? "CPU time" : "run time"),
        [PID] = cell__pid(culprit->task),
        [PROCESS] = cell__process(culprit->task),
        [DEVICE] = cell__disk(culprit->disk),
        [PATH] = cell__file(culprit->file),
        [FUNCTION] = cell__text(site ? frame__name(site) : NULL),
        [SOURCE] = cell__text(site ? site->source : NULL),
        [LINE] = site && site->line ? cell__number(site->line) : (struct cell){0},
        [STACK] = cell__stack(culprit->stack),
        [EVIDENCE] = cell__text(evidence),
        [ADVICE] = cell__text(finding->rule->advice),
    };
    int err = evidence ? rows__add(rows, culprit->host, cells) : fail_memory();

    free(evidence);
    return err;
}

static int fill(const struct query *query, struct rows *rows)
{
    struct advice advice;
    /* Whoever asks for the top few, as the summary does, should not wait for every record. */
    int err = advice__find(&advice, query->session, &query->filter, query->limit);

    if (!err && !advice.findings.count)
        rows__remark(rows, "No rule found a change that could save %.0f%% of the run.",
                     100 * LEAST_SAVING_SHARE);
    if (session__has_block_tracing(query->session) &&
        calls__detail(query->session) == CALL_DETAIL_NONE)
        rows__remark(rows, "rules on file calls: not available: no calls were recorded");
    if (advice.sampled_requests || advice.sampled_calls)
        rows__remark(rows, "Estimated from a sample of the %s%s.",
                     advice.sampled_calls ? "calls, too few for wasted-readahead" : "requests",
                     query->limit ? "; --limit 0 reads more" : "");
    vec_each(finding, &advice.findings)
        err = err ? err : add_finding(rows, finding);
    advice__free(&advice);
    return err;
}

const struct view advice_view = {
    .name = "advice",
    .rank = VIEWS_FIRST,
    .help = "faults that the result shows, with evidence and the most that a change could save",
    .columns = columns,
    .column_count = COLUMNS,
    .text_columns = "rule,severity,saving_ns,saving_pct,saves,evidence,advice",
    .filters = ADVICE_FILTERS,
    .fill = fill,
};

static int write_section(const struct query *query, struct page *page)
{
    struct query top = {query->session, query->filter, .limit = 100};
    struct table table;
    int err = table__query(&table, "advice", &top);

    page->heading(page, "Advice");
    for (size_t row = 0; row < MIN(table.row_count, TOP_FINDINGS); row++) {
        page->line(
            page, "%s (could save at most %s of %s): %s %s", table__cell(&table, row, "rule").text,
            units__duration(table__cell(&table, row, "saving_ns").number).text,
            table__cell(&table, row, "saves").text, table__cell(&table, row, "evidence").text,
            table__cell(&table, row, "advice").text);
    }
    if (table.row_count > TOP_FINDINGS)
        page->line(page, "'platio report advice' has %zu more", table.row_count - TOP_FINDINGS);
    table__free(&table);
    return err;
}

const struct summary_section advice_summary_section = {
    .rank = SUMMARY_ADVICE,
    .members = {{"advice", 5}},
    .write = write_section,
};
