/* The summary's lines and files that cost most. */
#include <stdio.h>

#include "base/buffer.h"

#include "diskio/report/cells.h"
#include "diskio/report/ranked_disks.h"
#include "diskio/report/spread_files.h"
#include "query/container_columns.h"

#define MOST_LINES 4
#define MOST_FILES 3
#define MOST_CONTAINERS 3
/* After the first, a row that cost less than this is not worth its line. */
#define LEAST_PERCENT 1

static const struct page_column line_columns[] = {
    {"i/o time", COLUMN_DURATION},      {"share", COLUMN_PERCENT},
    {"requests", COLUMN_COUNT, 90},     {"bytes", COLUMN_BYTES},
    {"mostly", COLUMN_TEXT, WIDE_PAGE}, {"container", COLUMN_TEXT},
    {"process", COLUMN_TEXT},           {"line", COLUMN_STACK},
};

static const struct page_column file_columns[] = {
    {"i/o time", COLUMN_DURATION}, {"share", COLUMN_PERCENT}, {"requests", COLUMN_COUNT, 90},
    {"read", COLUMN_BYTES},        {"written", COLUMN_BYTES}, {"container", COLUMN_TEXT},
    {"file", COLUMN_PATH},
};

struct cost_section {
    struct page *page;
    u64 total_ns, target_ns;
    bool targets_only;
    struct rollup rollup;
};

static int add_line(struct table *table, const struct cost_section *section,
                    const struct cost *cost)
{
    const char *no_stack = origin__why_no_stack(cost->origin);
    struct container_text container = task__container_label(cost->origin->task);
    char note[64];

    snprintf(note, sizeof(note), "(%s)", no_stack ? no_stack : "");
    const struct cell cells[ARRAY_SIZE(line_columns)] = {
        cell__latency(&cost->sums, cost->sums.latency_ns),
        cell__percent(cost->sums.latency_ns, section->total_ns),
        cell__count(cost->sums.requests),
        cell__count(cost->sums.bytes),
        cell__text(cause_names[cost->origin->cause]),
        cell__text(container.text),
        cell__text(cost->origin->task ? task__role(cost->origin->task) : NULL),
        no_stack ? cell__text(note) : cell__stack(cost->origin->stack),
    };

    return page_table__add(table, section->page, line_columns, cells, ARRAY_SIZE(cells));
}

static int add_file(struct table *table, const struct cost_section *section,
                    const struct cost *cost)
{
    const struct rollup_group *group = spread_files__group(&section->rollup, cost->origin->file);
    struct container_text container = task__container_label(cost->origin->task);
    struct buffer label = {0};

    if (!cost->origin->file || !*cost->origin->file->path)
        return 0;
    if (group)
        buffer__printf(&label, "%s (%s %sfiles)", group->glob, units__count(group->files).text,
                       group->has_exceptions ? "other " : "");
    const struct cell cells[ARRAY_SIZE(file_columns)] = {
        cell__latency(&cost->sums, cost->sums.latency_ns),
        cell__percent(cost->sums.latency_ns, section->total_ns),
        cell__count(cost->sums.requests),
        cell__count(cost->read_bytes),
        cell__count(cost->write_bytes),
        cell__text(container.text),
        group ? cell__text(buffer__text(&label)) : cell__file(cost->origin->file),
    };
    int err =
        label.err ?: page_table__add(table, section->page, file_columns, cells, ARRAY_SIZE(cells));

    buffer__free(&label);
    return err;
}

static int write_table(const struct cost_section *section, const cost_list *costs, size_t most,
                       int (*add)(struct table *table, const struct cost_section *section,
                                  const struct cost *cost))
{
    double least_ns = (double)(section->targets_only ? section->target_ns : section->total_ns) *
                      LEAST_PERCENT / 100;
    struct table table = {0};
    int err = 0;

    for (size_t i = 0; !err && i < costs->count && table.row_count < most; i++) {
        const struct cost *cost = &costs->items[i];

        if (table.row_count && (double)cost->sums.latency_ns < least_ns)
            break;
        if (!section->targets_only || origin__is_target(cost->origin))
            err = add(&table, section, cost);
    }
    table__drop_if_unknown(&table, "container");
    err = err ? err : section->page->table(section->page, &table);
    table__free(&table);
    return err;
}

/* The targets' lines are listed; the rest of the machine gets one sentence. */
static void write_others(const struct cost_section *section, const cost_list *lines)
{
    u64 others_ns = section->total_ns - section->target_ns;

    if (!section->targets_only || (double)others_ns * 100 < (double)section->total_ns)
        return;
    vec_each(cost, lines) {
        const struct task_record *task = cost->origin->task;

        if (origin__is_target(cost->origin))
            continue;
        section->page->line(
            section->page, "%s of all I/O time was not the target's; the most was %s%s%s",
            share_text(others_ns, section->total_ns).text, task ? "from " : "of unknown origin",
            task ? task->process : "", task__in_container(task).text);
        return;
    }
}

static int write_containers(const struct cost_section *section, const struct query *query)
{
    struct buffer text = {0};
    size_t count = 0;
    cost_list costs;
    int err = totals__by_origin(query->session, &query->filter,
                                BY_CONTAINER | (query->filter.function ? ESTIMATED : 0), &costs);

    vec_each(cost, &costs) {
        if (!task__container_keys(cost->origin->task) || count++ >= MOST_CONTAINERS)
            continue;
        buffer__printf(&text, "%s%s %s", count > 1 ? ", " : "",
                       task__container_label(cost->origin->task).text,
                       share_text(cost->sums.latency_ns, section->total_ns).text);
    }
    if (count > MOST_CONTAINERS)
        buffer__printf(&text, ", and %zu more", count - MOST_CONTAINERS);
    if (!err && !(err = text.err))
        section->page->line(section->page, "I/O time by container: %s", buffer__text(&text));
    buffer__free(&text);
    vec_free(&costs);
    return err;
}

static int write_costs(const struct query *query, struct page *page)
{
    struct cost_section section = {page, .rollup = ROLLUP_INIT};
    cost_list lines, files = {0};

    if (!session__has_block_tracing(query->session))
        return 0;
    int err = totals__by_origin(query->session, &query->filter,
                                BY_PROGRAM | BY_ROLE | BY_CONTAINER | BY_LINE | ESTIMATED, &lines);

    if (!err)
        err = totals__by_origin(query->session, &query->filter,
                                BY_TARGET | BY_FILE_NAME | BY_CONTAINER |
                                    (query->filter.function ? ESTIMATED : 0),
                                &files);
    vec_each(cost, &lines) {
        section.total_ns += cost->sums.latency_ns;
        section.target_ns += origin__is_target(cost->origin) ? cost->sums.latency_ns : 0;
        section.targets_only |= origin__is_target(cost->origin);
    }
    err = err ? err : spread_files__roll_up(&section.rollup, &files, section.targets_only);
    page->heading(page, session__has_sampled_stacks(query->session)
                            ? "Costliest lines (estimated) and files"
                            : "Costliest lines and files");
    err = err ? err : write_table(&section, &lines, MOST_LINES, add_line);
    err = err ? err : write_table(&section, &files, MOST_FILES, add_file);
    if (!err)
        write_others(&section, &lines);
    if (!err && section.total_ns && costs__container_keys(&lines))
        err = write_containers(&section, query);
    vec_free(&lines);
    vec_free(&files);
    rollup__free(&section.rollup);
    return err;
}

const struct summary_section costs_summary_section = {
    .rank = SUMMARY_COSTS,
    .members = {{"code", 10}, {"files", 10}, {"processes", 10}, {"slow", 10}},
    .write = write_costs,
};
