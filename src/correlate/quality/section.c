/* The summary's first answer, can I trust this recording; and its last, what to type next. */
#include <stdio.h>
#include <string.h>

#include "correlate/quality/quality.h"
#include "query/blame_text.h"
#include "query/options.h"
#include "query/summary_text.h"
#include "query/wall_clock.h"

#define MOST_WARNINGS 4
/* A stripped helper that did less of the targets' I/O is not worth a line. */
#define LEAST_STRIPPED_PERCENT 10
/* Every program that writes a log leaves a little dirty. */
#define LEAST_DIRTY_BYTES (1 << 20)
#define LEAST_DIRTY_PERCENT 5
#define MUCH_DIRTY_BYTES (64 << 20)

static const char *text_fact(const struct session *session, const char *name)
{
    const struct fact_record *fact = session__fact(session, 0, name);

    return fact && *fact->text ? fact->text : NULL;
}

static int write_start(struct session *session, struct page *page)
{
    struct wall_clock clock;
    int err = wall_clock__load(&clock, session);
    s64 wall_ns;

    if (!err && wall_clock__read_first(&clock, 0, &wall_ns))
        page->line(page, "Started at %s", wall_time__brief(wall_ns).text);
    wall_clock__free(&clock);
    return err;
}

static void write_subject(const struct session *session, struct page *page)
{
    const struct fact_record *system_wide = session__fact(session, 0, "system_wide");
    const struct mark_record *exit = session__mark(session, 0, MARK_TARGET_EXIT);
    const char *subject = text_fact(session, "command");
    u32 hosts = session__host_count(session);
    s64 kept_ns = session__duration(session) - session__begin(session);
    char heading[512];

    snprintf(heading, sizeof(heading), "Recording %s", hosts > 1 ? "" : session__path(session, 0));
    if (hosts > 1)
        snprintf(heading, sizeof(heading), "Recording of %u hosts", hosts);
    page->heading(page, heading);
    subject = subject ? basename(subject) : text_fact(session, "targets");
    if (system_wide && system_wide->number)
        subject = "the whole system";
    bool with_exit = hosts == 1 && exit && text_fact(session, "command");

    page->line(page, "%s%s%s%s%s%s%s", units__duration(kept_ns).text, subject ? " of " : "",
               subject ? subject : "", hosts == 1 && text_fact(session, "hostname") ? " on " : "",
               hosts == 1 && text_fact(session, "hostname") ? session__host_name(session, 0) : "",
               with_exit ? "; the command " : "", with_exit ? exit->text : "");
    if (session__begin(session))
        page->line(page, "Kept by --keep-last: every figure leaves out the first %s",
                   units__duration(session__begin(session)).text);
}

/* As in an imported trace. */
static bool has_only_threads(const struct quality *quality)
{
    vec_each(note, &quality->notes) {
        if (note->level == NOTE_UNAVAILABLE && !strcmp(note->topic, "files and stacks"))
            return true;
    }
    return false;
}

static void write_figures(const struct quality *quality, struct page *page)
{
    char attributed[80] = "", complete[80] = "";

    if (quality->data_bytes)
        snprintf(attributed, sizeof(attributed), "; %s of bytes %s",
                 share_text(quality->attributed_bytes, quality->data_bytes).text,
                 has_only_threads(quality) ? "have a thread" : "attributed");
    if (quality->stack_requests)
        snprintf(complete, sizeof(complete), "; %s of stacks complete",
                 share_text(quality->complete_stacks, quality->stack_requests).text);
    page->line(page, "%s%s%s%s", counted(quality->counts.requests, "request", "requests").text,
               quality->lost_events || quality->damaged_chunks || quality->hosts_without_end
                   ? ""
                   : ", none lost",
               attributed, complete);
}

static void write_losses(const struct quality *quality, struct page *page)
{
    char kinds[256] = "";

    vec_each(tally, &quality->tallies) {
        size_t used = strlen(kinds);

        if (!strncmp(tally->name, "lost_", 5))
            snprintf(kinds + used, sizeof(kinds) - used, "%s%s %s", used ? ", " : "",
                     tally->name + 5, units__count(tally->count).text);
    }
    for (char *at = kinds; (at = strchr(at, '_'));)
        *at = ' ';
    if (quality->lost_events)
        page->line(page, "! %s lost (%s)",
                   counted(quality->lost_events, "event was", "events were").text, kinds);
    if (quality->damaged_chunks)
        page->line(page, "! The result is damaged: %s could not be read",
                   counted(quality->damaged_chunks, "chunk", "chunks").text);
    if (quality->hosts_without_end)
        page->line(page, "! The recording has no end: its collection still runs, or was killed");
}

/* Whether the figures would be notably larger, had it been written. */
static bool dirty_data_matters(const struct quality *quality)
{
    u64 share = quality->data_bytes / 100 * LEAST_DIRTY_PERCENT;

    return quality->dirty_bytes >= MIN(MAX(share, LEAST_DIRTY_BYTES), MUCH_DIRTY_BYTES);
}

static void write_requests_in_trouble(const struct quality *quality, struct page *page)
{
    const struct op_counts *counts = &quality->counts;

    if (counts->errors > counts->denials)
        page->line(page, "! %s failed",
                   counted(counts->errors - counts->denials, "request", "requests").text);
    if (counts->unfinished)
        page->line(page, "! %s still in flight at the end",
                   counted(counts->unfinished, "request was", "requests were").text);
    if (dirty_data_matters(quality))
        page->line(page, "! %s%s was still dirty at the end%s",
                   quality->dirty_at_least ? "At least " : "",
                   units__size((double)quality->dirty_bytes).text,
                   quality->flushed ? "" : "; collect with --flush to record its writing");
    else if (quality->dirty_at_least)
        page->line(page, "! Data may still have been dirty at the end; --dirty-table-size was too "
                         "small to tell");
    if (quality->stalls)
        page->line(page, "! The kernel paused writers for %s, because too much data was dirty",
                   units__duration((s64)quality->stall_ns).text);
}

static void write_notes(const struct quality *quality, struct page *page)
{
    char missing[256] = "", left_out[256] = "";
    size_t warnings = 0;

    vec_each(note, &quality->notes) {
        char *list = strcmp(note->text, LEFT_OUT_BY_MONITOR) != 0 ? missing : left_out;
        size_t used = strlen(list);

        if (note->level == NOTE_WARNING && warnings++ < MOST_WARNINGS)
            page->line(page, "! %s: %s", note->topic, note->text);
        if (note->level == NOTE_UNAVAILABLE)
            snprintf(list + used, sizeof(missing) - used, "%s%s", used ? ", " : "", note->topic);
    }
    if (warnings > MOST_WARNINGS)
        page->line(page, "! 'platio report quality' has %s",
                   counted(warnings - MOST_WARNINGS, "more warning", "more warnings").text);
    if (missing[0])
        page->line(page, "Not available: %s ('platio report quality' says why)", missing);
    if (left_out[0])
        page->line(page, "Left out by monitor: %s ('platio collect disk-io' records them)",
                   left_out);
}

static void write_cost(const struct session *session, const struct quality *quality,
                       struct page *page)
{
    if (session__is_monitored(session, 0) && quality->machine_ns > 0)
        page->line(page, "platio itself took %.2f%% of the machine's CPU",
                   100 * (double)quality->own_ns / quality->machine_ns);
    if (quality->unsampled_requests)
        page->line(
            page, "! Sums by stack are estimates: past --max-cost, %s no stack",
            counted(quality->unsampled_requests, "quick request got", "quick requests got").text);
}

static void write_lines_advice(const struct session *session, const struct quality *quality,
                               struct page *page)
{
    const struct stripped_module *stripped = &quality->stripped;
    struct buffer text = {0};

    if (!stripped->requests ||
        stripped->requests * 100 < quality->stack_requests * LEAST_STRIPPED_PERCENT)
        return;
    module__advise_on_lines(&text, session, stripped->host, stripped->path);
    page->line(page, "%s", buffer__text(&text));
    buffer__free(&text);
}

static int write_trust(const struct query *query, struct page *page)
{
    struct session *session = query->session;
    struct quality quality;
    int err = quality__measure(session, &query->filter, EVERY_HOST, &quality);

    if (!err) {
        s64 paused_ns = session__duration(session) - session__begin(session) -
                        session__recorded_ns(session, 0, 0, session__duration(session));

        write_subject(session, page);
        err = write_start(session, page);
        if (session__has_block_tracing(session))
            write_figures(&quality, page);
        if (session__host_count(session) == 1 && session__mark(session, 0, MARK_PAUSE))
            page->line(page, "Paused for %s, which rates leave out",
                       units__duration(paused_ns).text);
        write_losses(&quality, page);
        write_requests_in_trouble(&quality, page);
        write_cost(session, &quality, page);
        write_notes(&quality, page);
        write_lines_advice(session, &quality, page);
    }
    quality__free(&quality);
    return err;
}

const struct summary_section trust_summary_section = {
    .rank = SUMMARY_TRUST,
    .members = {{"quality", 0}},
    .write = write_trust,
};

struct step {
    const char *command, *purpose;
};

static bool can_report(const struct query *query, const char *name)
{
    const struct view *view = view__find(name);

    return view && view__honours(view, &query->filter);
}

static size_t choose_steps(const struct query *query, const struct quality *quality,
                           struct step steps[static 4])
{
    const char *analysis = text_fact(query->session, "analysis");
    size_t count = 0;

    if (quality->counts.requests)
        steps[count++] = (struct step){"report slow", "the slowest requests, with stacks"};
    else if (analysis && !strcmp(analysis, "hotspots") && can_report(query, "hotspots"))
        steps[count++] = (struct step){"report hotspots", "the functions that used the CPU"};
    else if (quality->dirty_bytes && can_report(query, "dirty"))
        steps[count++] = (struct step){"report dirty", "who left data unwritten"};
    else
        steps[count++] = (struct step){"report timeline", "every track over time"};
    if (quality->counts.errors > quality->counts.denials)
        steps[count++] = (struct step){"report code --sort errors", "whose requests failed"};
    if (quality->stalls && can_report(query, "stalls"))
        steps[count++] = (struct step){"report stalls", "which writers were paused"};
    steps[count++] = (struct step){"view", "browse all of it"};
    return count;
}

static int write_next(const struct query *query, struct page *page)
{
    char *options = query__options(query);
    struct quality quality;
    struct step steps[4];
    int err = quality__measure(query->session, &query->filter, EVERY_HOST, &quality);

    if (!err && !options)
        err = fail_memory();
    size_t count = err ? 0 : choose_steps(query, &quality, steps), longest = 0;

    for (size_t i = 0; i < count; i++)
        longest = MAX(longest, strlen(steps[i].command));
    page->heading(page, "Next");
    for (size_t i = 0; i < count; i++) {
        int gap = (int)(longest - strlen(steps[i].command));
        size_t width = strlen("platio   # ") + longest + strlen(options) + strlen(steps[i].purpose);

        if (width <= (size_t)page->width)
            page->line(page, "platio %s%s%*s  # %s", steps[i].command, options, gap, "",
                       steps[i].purpose);
        else
            page->line(page, "platio %s%s", steps[i].command, options);
    }
    quality__free(&quality);
    free(options);
    return err;
}

const struct summary_section next_summary_section = {
    .rank = SUMMARY_NEXT,
    .write = write_next,
};
