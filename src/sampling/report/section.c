/* The summary's answer to: where did my program use the CPU? */
#include <math.h>
#include <stdio.h>

#include "query/blame_text.h"
#include "query/function_names.h"
#include "query/summary_text.h"
#include "sampling/report/cells.h"
#include "sampling/report/hotspots.h"

#define MOST_ROWS 8
#define MOST_NAMED 3
/* Beside block requests, the CPU gets a line only if the samples can bear it out. */
#define LEAST_SAMPLES 20
#define LEAST_PCT 5.0

static const struct page_column columns[] = {
    {"self", COLUMN_PERCENT}, {"total", COLUMN_PERCENT}, {"cpu time", COLUMN_DURATION},
    {"ipc", COLUMN_REAL},     {"function", COLUMN_TEXT}, {"module", COLUMN_TEXT},
};

static bool is_listed(const struct hotspots *hotspots, const struct profile_event *event,
                      size_t index)
{
    return index < hotspots->shown.count && hotspots->shown.items[index]->samples &&
           hotspots->shown.items[index]->entry->event == event;
}

static void write_one_line(const struct hotspots *hotspots, const struct profile_event *event,
                           struct page *page)
{
    char names[512] = "";

    for (size_t i = 0; i < MOST_NAMED && is_listed(hotspots, event, i); i++) {
        const struct hotspot *hotspot = hotspots->shown.items[i];
        double share = 100 * hotspot->self / event->value;
        size_t used = strlen(names);

        if (!i || share >= LEAST_PCT)
            snprintf(names + used, sizeof(names) - used, "%s%.0f%% %.40s", i ? ", " : "", share,
                     function__bare(frame__name(hotspot->frame)).text);
    }
    page->line(page, "On the CPU (%s of %s): %s", counted(event->samples, "sample", "samples").text,
               event->record.name, names);
}

static void write_totals(const struct profile *profile, const struct profile_event *event,
                         struct page *page)
{
    const struct profile_event *cycles = profile__measure(profile, event->host, MEASURE_CYCLES);
    const struct profile_event *done = profile__measure(profile, event->host, MEASURE_INSTRUCTIONS);
    struct cell cpu_time = cell__event_time(event, event->value);
    char time[64] = "", ipc[64] = "";

    if (cpu_time.kind == CELL_NUMBER)
        snprintf(time, sizeof(time), " in %s of CPU time", units__duration(cpu_time.number).text);
    if (cycles && done && cycles->value > 0 && done->value > 0)
        snprintf(ipc, sizeof(ipc), "; IPC %.2f",
                 profile__ipc(done, done->value, cycles, cycles->value));
    page->line(page, "%s of %s%s%s%s", counted(event->samples, "sample", "samples").text,
               event->record.name, time, ipc,
               event->record.flags & PMU_EVENT_USER_ONLY ? "; user code only" : "");
}

static int write_table(const struct hotspots *hotspots, const struct profile_event *event,
                       struct page *page)
{
    struct page_column fitting[ARRAY_SIZE(columns)];
    struct table table = {0};
    int err = 0;

    memcpy(fitting, columns, sizeof(columns));
    fitting[2].least_width = isnan(event->ns_per) ? INT32_MAX : 0;
    fitting[3].least_width =
        profile__measure(&hotspots->profile, event->host, MEASURE_INSTRUCTIONS) ? 0 : INT32_MAX;
    for (size_t i = 0; !err && i < MOST_ROWS && is_listed(hotspots, event, i); i++) {
        const struct hotspot *hotspot = hotspots->shown.items[i];
        const struct cell cells[ARRAY_SIZE(columns)] = {
            cell__event_share(event, hotspot->self),
            cell__event_share(event, hotspot->total),
            cell__event_time(event, hotspot->self),
            cell__real(hotspots__ipc(hotspots, hotspot)),
            cell__text(frame__name(hotspot->frame)),
            cell__text(hotspot->frame ? basename(hotspot->frame->module) : NULL),
        };

        err = page_table__add(&table, page, fitting, cells, ARRAY_SIZE(cells));
    }
    err = err ? err : page->table(page, &table);
    table__free(&table);
    return err;
}

static int write_loop(const struct query *query, struct page *page)
{
    struct hotspots loops;
    int err = hotspots__sum(&loops, query->session, &query->filter, BY_LOOP);

    vec_each(shown, &loops.shown) {
        const struct hotspot *hotspot = *shown;
        double share = 100 * hotspot->self / hotspot->entry->event->value;

        if (share < LEAST_PCT)
            break;
        if (!hotspot->loop)
            continue;
        const struct loop_record *loop = &hotspot->loop->record;

        if (*loop->source)
            page->line(page, "Hottest loop (%.0f%%): %s:%u-%u, in %s", share,
                       basename(loop->source), loop->first_line, loop->last_line,
                       function__bare(frame__name(hotspot->frame)).text);
        else
            page->line(page, "Hottest loop (%.0f%%): at 0x%llx, in %s", share, loop->address,
                       function__bare(frame__name(hotspot->frame)).text);
        break;
    }
    hotspots__free(&loops);
    return err;
}

static void write_lines_advice(const struct query *query, const struct hotspot *hottest,
                               struct page *page)
{
    const struct stack *stack = hottest->entry->stack;
    struct buffer text = {0};

    if (!stack__lacks_line(stack))
        return;
    module__advise_on_lines(&text, query->session, hottest->entry->event->host,
                            stack->site->module);
    page->line(page, "%s", buffer__text(&text));
    buffer__free(&text);
}

static int write_in_full(const struct query *query, const struct hotspots *hotspots,
                         const struct profile_event *event, struct page *page)
{
    if (session__host_count(query->session) > 1)
        page->line(page, "On %s:", session__host_name(query->session, event->host));
    write_totals(&hotspots->profile, event, page);
    int err = write_table(hotspots, event, page);

    err = err ? err : write_loop(query, page);
    if (!err)
        write_lines_advice(query, hotspots->shown.items[0], page);
    return err;
}

static int write_section(const struct query *query, struct page *page)
{
    bool brief = session__has_block_tracing(query->session);
    struct hotspots hotspots;
    int err = hotspots__sum(&hotspots, query->session, &query->filter, BY_FUNCTION);
    const struct profile_event *event =
        hotspots.shown.count ? hotspots.shown.items[0]->entry->event : NULL;

    if (!err && brief && event && event->samples >= LEAST_SAMPLES) {
        write_one_line(&hotspots, event, page);
    } else if (!err && !brief && hotspots.profile.events.count) {
        page->heading(page, "Hotspots");
        if (event)
            err = write_in_full(query, &hotspots, event, page);
        else
            page->line(page, "No samples: the targets used almost no CPU time");
    }
    hotspots__free(&hotspots);
    return err;
}

const struct summary_section hotspots_summary_section = {
    .rank = SUMMARY_WAITING + 10,
    .members = {{"hotspots", 10}, {"counters", 0}},
    .refuses = FILTER_ANY & ~SAMPLE_FILTERS,
    .write = write_section,
};
