/* The summary's answer to: did my program wait for storage, how long, and where? */
#include <stdio.h>

#include "base/units.h"
#include "correlate/overlap/overlap.h"
#include "cpustate/report/cpu_states.h"
#include "query/blame_text.h"
#include "query/container_columns.h"
#include "query/summary.h"
#include "result/records/waits.h"

static double percent(u64 part, u64 whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static u64 io_ns(const struct process_overlap *process)
{
    return process->phase_ns[PHASE_IO_ONLY] + process->phase_ns[PHASE_BOTH];
}

/* The process with the most I/O time, or NULL. */
static const struct process_overlap *main_process(const struct overlap *overlap)
{
    const struct process_overlap *process, *best = NULL;

    idmap_each(process, &overlap->processes) {
        if (io_ns(process) && (!best || io_ns(process) > io_ns(best)))
            best = process;
    }
    return best;
}

static void write_place(struct page *page, const struct table *waits, u64 total_ns)
{
    struct cell stack = table__cell(waits, 0, "stack"), title = table__cell(waits, 0, "title");
    struct cell process = title__is_role(title.text) ? title : table__cell(waits, 0, "process");
    const struct frame_record *site = stack.kind == CELL_STACK ? stack__site(stack.stack) : NULL;
    double share = percent(table__cell(waits, 0, "wait_ns").number, total_ns);
    struct buffer place = {0};

    if (site) {
        frame__add_name(&place, site);
        if (*site->source)
            buffer__printf(&place, " %s", basename(site->source));
        if (site->line)
            buffer__printf(&place, ":%u", site->line);
        stack__add_beside(&place, stack.stack);
    }
    page->line(page, "%s (%.0f%%) in %s waits of %s, at %s",
               share >= 50 ? "Mostly" : "The largest part", share,
               table__cell(waits, 0, "kind").text,
               process.kind == CELL_TEXT ? process.text : "an unknown process",
               site ? buffer__text(&place) : "an unknown place");
    buffer__free(&place);
}

static void write_overlap(struct page *page, const struct process_overlap *process, bool estimated)
{
    const u64 *ns = process->phase_ns;
    u64 life_ns = overlap__life_ns(process);

    page->line(page, "%s (pid %u)%s: compute only %s%.0f%%, I/O only %.0f%%, both %.0f%%",
               task__role(process->task), process->task->pid,
               task__in_container(process->task).text, estimated ? "about " : "",
               percent(ns[PHASE_COMPUTE_ONLY], life_ns), percent(ns[PHASE_IO_ONLY], life_ns),
               percent(ns[PHASE_BOTH], life_ns));
}

static void write_waits(struct page *page, const struct table *waits,
                        const struct cpu_states *states, const char *function)
{
    u64 total_ns = 0, count = 0, recorded_ns = 0, stalled_ns = 0;

    for (size_t row = 0; row < waits->row_count; row++) {
        total_ns += table__cell(waits, row, "wait_ns").number;
        count += table__cell(waits, row, "count").number;
    }
    for (u32 host = 0; host < MAX_HOSTS; host++) {
        recorded_ns = MAX(recorded_ns, states->hosts[host].recorded_ns);
        stalled_ns += states->hosts[host].stalled_ns;
    }
    char system[64] = "";

    if (recorded_ns)
        snprintf(system, sizeof(system), " (system-wide I/O Wait: %s)",
                 units__duration((s64)stalled_ns).text);
    if (!count) {
        page->line(page, "No target thread waited for storage%s%s%s", function ? " in " : "",
                   function ? function : "", system);
        return;
    }
    page->line(page, "The targets' threads waited %s for storage, in %s wait%s%s",
               units__duration((s64)total_ns).text, units__count(count).text, count == 1 ? "" : "s",
               system);
    write_place(page, waits, total_ns);
}

static int write_section(const struct query *query, struct page *page)
{
    struct query own = {query->session, query->filter, .group_by = "process,title,kind,stack",
                        .sort = "wait_ns"};
    struct cpu_states states = {0};
    struct overlap overlap;
    struct table waits = {0};

    /* Waits have no device, and a process's overlap has no function. */
    own.filter.devices = FILTER_ALL.devices;
    struct filter processes = own.filter;

    processes.function = NULL;
    int err = overlap__measure(&overlap, own.session, &processes, OVERLAP_SAMPLE);

    if (!err && overlap.processes.count) {
        err = table__query(&waits, "waits", &own);
        err = err ? err : cpu_states__sum(&states, own.session, &processes);
    }
    if (!err && overlap.processes.count) {
        const struct process_overlap *process = main_process(&overlap);

        page->heading(page, query->filter.devices.count ? "Waiting (all devices)" : "Waiting");
        write_waits(page, &waits, &states, own.filter.function);
        if (process && !own.filter.function)
            write_overlap(page, process, overlap.estimated);
    }
    table__free(&waits);
    cpu_states__free(&states);
    overlap__free(&overlap);
    return err;
}

const struct summary_section waiting_summary_section = {
    .rank = SUMMARY_WAITING,
    .members = {{"waits", 5}, {"overlap", 5}, {"iowait", 0}},
    .refuses = FILTER_REQUEST | FILTER_FILE | FILTER_DURATION,
    .write = write_section,
};
