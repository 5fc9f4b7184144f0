/* The `advice` view, and its section of the summary. */
#include <string.h>

#include "correlate/advice/rule_context.h"
#include "diskio/report/cells.h"
#include "query/summary.h"

#define TOP_INCIDENTS 3
#define TOP_HABITS 2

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
    FINDING_KIND,
    FROM,
    TO,
    BASIS,
    VICTIM_PID,
    VICTIM_PROCESS,
    VICTIM_STACK,
    VICTIM_CONTAINER,
    COLUMNS = VICTIM_CONTAINER + CONTAINER_COLUMN_COUNT
};

static const struct column columns[COLUMNS] = {
    [RULE] = {"rule", COLUMN_TEXT, FOLD_DROP, "the fault that was found"},
    [SEVERITY] = {"severity", COLUMN_TEXT, FOLD_DROP, "high, medium or low"},
    [SAVING] = {"saving_ns", COLUMN_DURATION, FOLD_MAX,
                "the wall-clock time that the change could save"},
    [SAVING_SHARE] = {"saving_pct", COLUMN_PERCENT, FOLD_MAX,
                      "as a share of the run, or of a server's busy time"},
    [SAVES] = {"saves", COLUMN_TEXT, FOLD_DROP,
               "what it would save: run time, busy time or CPU time"},
    [PID] = {"pid", COLUMN_NUMBER, FOLD_DROP,
             "the process that is the cause, or else that suffers"},
    [PROCESS] = {"process", COLUMN_TEXT, FOLD_DROP, "its name"},
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "the disk or the remote mount"},
    [PATH] = {"file", COLUMN_PATH, FOLD_DROP, "the file that it costs most on"},
    [FUNCTION] = {"function", COLUMN_TEXT, FOLD_DROP, "the function to look at"},
    [SOURCE] = {"source", COLUMN_PATH, FOLD_DROP, "its source file"},
    [LINE] = {"line", COLUMN_NUMBER, FOLD_DROP, "its source line"},
    [STACK] = {"stack", COLUMN_STACK, FOLD_DROP, "the user stack, innermost frame first"},
    [EVIDENCE] = {"evidence", COLUMN_TEXT, FOLD_DROP, "the figures behind the finding"},
    [ADVICE] = {"advice", COLUMN_TEXT, FOLD_DROP, "what to change"},
    [FINDING_KIND] = {"kind", COLUMN_TEXT, FOLD_DROP,
                      "incident, habit, or limit if storage is not the cause"},
    [FROM] = {"from_ns", COLUMN_TIME, FOLD_MIN, "when an incident began"},
    [TO] = {"to_ns", COLUMN_TIME, FOLD_MAX, "when it ended"},
    [BASIS] = {"basis", COLUMN_TEXT, FOLD_DROP,
               "how the process and line were found: exact or inferred"},
    [VICTIM_PID] = {"victim_pid", COLUMN_NUMBER, FOLD_DROP,
                    "the process that an incident or a neighbour held up most"},
    [VICTIM_PROCESS] = {"victim_process", COLUMN_TEXT, FOLD_DROP, "its name"},
    [VICTIM_STACK] = {"victim_stack", COLUMN_STACK, FOLD_DROP, "where it waited"},
    [VICTIM_CONTAINER] = {"victim_container", COLUMN_TEXT, FOLD_DROP,
                          "the container of victim_pid"},
    {"victim_pod", COLUMN_TEXT, FOLD_DROP, POD_HELP},
    {"victim_namespace", COLUMN_TEXT, FOLD_DROP, NAMESPACE_HELP},
};

static int add_finding(struct rows *rows, const struct finding *finding)
{
    static const char *const severities[] = {"low", "medium", "high"};
    static const char *const kinds[] = {"habit", "incident", "limit"};
    const struct culprit *culprit = &finding->culprit;
    const struct frame_record *site = stack__site(culprit->stack);
    bool incident = finding->kind == KIND_INCIDENT;
    struct cell cells[COLUMNS] = {
        [RULE] = cell__text(finding->rule->name),
        [SEVERITY] = cell__text(severities[finding->severity]),
        [SAVING] = cell__number((s64)finding->saving_ns),
        [SAVING_SHARE] = cell__real(finding->saving_pct),
        [SAVES] = cell__text(finding->rule->saves_cpu ? "CPU time"
                             : finding->of_busy_time  ? "busy time"
                                                      : "run time"),
        [PID] = cell__pid(culprit->task),
        [PROCESS] = cell__process(culprit->task),
        [DEVICE] = cell__disk(culprit->disk),
        [PATH] = cell__file(culprit->file),
        [FUNCTION] = cell__text(site ? frame__name(site) : NULL),
        [SOURCE] = cell__text(site ? site->source : NULL),
        [LINE] = site && site->line ? cell__number(site->line) : (struct cell){0},
        [STACK] = cell__stack(culprit->stack),
        [EVIDENCE] = cell__text(finding->evidence),
        [ADVICE] = cell__text(finding->rule->advice),
        [FINDING_KIND] = cell__text(kinds[finding->kind]),
        [FROM] = incident ? cell__number(finding->span.begin_ns) : (struct cell){0},
        [TO] = incident ? cell__number(finding->span.end_ns) : (struct cell){0},
        [BASIS] = cell__text(basis_names[!culprit->task      ? BASIS_UNKNOWN
                                         : finding->inferred ? BASIS_INFERRED
                                                             : BASIS_EXACT]),
        [VICTIM_PID] = cell__pid(finding->victim.task),
        [VICTIM_PROCESS] = cell__process(finding->victim.task),
        [VICTIM_STACK] = cell__stack(finding->victim.stack),
    };

    container__fill(finding->victim.task, cells + VICTIM_CONTAINER);
    return rows__add(rows, culprit->host, cells);
}

static int fill(const struct query *query, struct rows *rows)
{
    struct advice advice;
    /* Whoever asks for the top few, as the summary does, should not wait for every record. */
    int err = advice__find(&advice, query->session, &query->filter, query->limit);

    if (!err && !advice.findings.count)
        rows__remark(rows, "No incident was found, and no habit that costs %.0f%% of the run.",
                     100 * LEAST_SAVING_SHARE);
    if (session__has_block_tracing(query->session) &&
        calls__detail(query->session) == CALL_DETAIL_NONE)
        rows__remark(rows, "rules on file calls: not available: %s",
                     session__unavailable(query->session, CALLS_TOPIC) ?: "no calls were recorded");
    if (advice.sampled_requests)
        rows__remark(rows, "Estimated from a sample of the requests%s.",
                     query->limit ? "; --limit 0 reads more" : "");
    if (advice.unexamined)
        rows__remark(rows,
                     "%s smaller stretches of slow waits were not looked into; narrow it with "
                     "--from and --to.",
                     COUNT(advice.unexamined));
    vec_each(finding, &advice.findings)
        err = err ? err : add_finding(rows, finding);
    advice__free(&advice);
    return err;
}

const struct view advice_view = {
    .name = "advice",
    .rank = VIEWS_FIRST,
    .help = "incidents and habits that cost time, with their causes and what a change could save",
    .columns = columns,
    .column_count = COLUMNS,
    .late_count = CONTAINER_COLUMN_COUNT,
    .text_columns = "rule,severity,saving_ns,saving_pct,saves,evidence,advice",
    .filters = ADVICE_FILTERS,
    .estimates = true,
    .fill = fill,
};

/* Returns how many it wrote. */
static size_t write_findings(const struct table *table, struct page *page, bool incidents,
                             size_t most)
{
    size_t count = 0;

    page->heading(page, incidents ? "Incidents" : "Advice");
    for (size_t row = 0; row < table->row_count && count < most; row++) {
        const char *rule = table__cell(table, row, "rule").text,
                   *saves = table__cell(table, row, "saves").text;
        const char *evidence = table__cell(table, row, "evidence").text,
                   *advice = table__cell(table, row, "advice").text;
        s64 saving_ns = table__cell(table, row, "saving_ns").number;

        if ((table__cell(table, row, "from_ns").kind != CELL_NULL) != incidents)
            continue;
        count++;
        if (incidents)
            page->line(page, "%s It cost %s (%s). %s", evidence, DURATION(saving_ns), rule, advice);
        else if (!strcmp(saves, "busy time"))
            page->line(page, "%s (could save at most %.0f%% of its threads' busy time): %s %s",
                       rule, table__cell(table, row, "saving_pct").real, evidence, advice);
        else
            page->line(page, "%s (could save at most %s of %s): %s %s", rule, DURATION(saving_ns),
                       saves, evidence, advice);
    }
    return count;
}

static int write_section(const struct query *query, struct page *page)
{
    struct query top = {query->session, query->filter, .limit = 100};
    struct table table;
    int err = table__query(&table, "advice", &top);
    size_t told = write_findings(&table, page, true, TOP_INCIDENTS);

    told += write_findings(&table, page, false, TOP_HABITS);
    if (table.row_count > told)
        page->line(page, "'platio report advice' has %zu more", table.row_count - told);
    table__free(&table);
    return err;
}

const struct summary_section advice_summary_section = {
    .rank = SUMMARY_ADVICE,
    .members = {{"advice", 5}},
    .write = write_section,
};
