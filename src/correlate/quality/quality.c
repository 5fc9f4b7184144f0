#include "correlate/quality/quality.h"

#include <string.h>

#include "diskio/report/request_totals.h"
#include "query/blame_text.h"

static bool can_have_stack(const struct origin *origin)
{
    return origin->task && origin__is_target(origin) &&
           (origin->stack || !(origin->task->flags & (TASK_KERNEL | TASK_IO_THREAD)));
}

static int add_tally(void *context, const void *record)
{
    struct quality *quality = context;
    const struct tally_record *tally = record;
    long number = pool__add(&quality->tally_names, tally->name, strlen(tally->name));

    if (number < 0)
        return (int)number;
    struct tally_record first = {.name = pool__get(&quality->tally_names, number, NULL)};

    if ((size_t)number == quality->tallies.count && vec_push(&quality->tallies, first))
        return -ENOMEM;
    quality->tallies.items[number].count += tally->count;
    quality->lost_events += strncmp(tally->name, "lost_", 5) ? 0 : tally->count;
    if (!strcmp(tally->name, OWN_THREAD_TALLY) || !strcmp(tally->name, OWN_HOOK_TALLY))
        quality->own_ns += tally->count;
    return 0;
}

static int add_note(void *context, const void *record)
{
    struct quality *quality = context;
    struct note_record note = *(const struct note_record *)record;

    note.level = MIN(note.level, NOTE_WARNING);
    note.topic = pool__text(&quality->texts, note.topic);
    note.text = pool__text(&quality->texts, note.text);
    const char *key[] = {note.topic, note.text};
    long number =
        note.topic && note.text ? pool__add(&quality->note_keys, key, sizeof(key)) : -ENOMEM;

    if (number < 0)
        return (int)number;
    return (size_t)number == quality->notes.count ? vec_push(&quality->notes, note) : 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct tally_record *)a)->name, ((const struct tally_record *)b)->name);
}

static bool is_of(u32 host, u32 wanted)
{
    return wanted == EVERY_HOST || host == wanted;
}

static double machine_ns(const struct session *session, u32 host)
{
    const struct fact_record *cpus = session__fact(session, host, "cpus");
    s64 begin_ns, end_ns;

    session__span(session, host, &begin_ns, &end_ns);
    return cpus ? (double)cpus->number * (double)(end_ns - begin_ns) : 0;
}

static int measure_records(struct session *session, u32 wanted, struct quality *quality)
{
    int err = 0;

    for (u32 host = 0; !err && host < session__host_count(session); host++) {
        struct reader *reader = session__reader(session, host);
        u64 own_ns = quality->own_ns;

        if (!is_of(host, wanted))
            continue;
        err = reader__scan(reader, &tally_type, add_tally, quality);
        err = err ? err : reader__scan(reader, &note_type, add_note, quality);
        quality->machine_ns += quality->own_ns != own_ns ? machine_ns(session, host) : 0;
        quality->damaged_chunks += reader__damage(reader);
        quality->hosts_without_end += !session__mark(session, host, MARK_END);
    }
    vec_sort(&quality->tallies, by_name);
    return err;
}

static int measure_disks(struct session *session, const struct filter *filter, u32 host,
                         struct quality *quality)
{
    struct op_totals sum = {0};
    disk_totals_list disks;
    struct filter once = filter__across_devices(filter, session);
    int err = totals__by_disk(session, &once, &disks);

    vec_each(disk, &disks) {
        if (!err && disk->counted && is_of(disk->host, host))
            err = disk_totals__sum(disk, &sum);
    }
    quality->counts = sum.counts;
    histogram__free(&sum.latency);
    disk_totals_list__free(&disks);
    return err;
}

static void count_cost(struct quality *quality, const struct cost *cost)
{
    const struct origin *origin = cost->origin;
    u64 bytes = cost->read_bytes + cost->write_bytes;

    /* With neither a file nor a cause, the thread only happened to run. Traces give no more. */
    bool explained = origin->task && (origin->file || origin->cause != CAUSE_UNKNOWN ||
                                      origin->task->flags & TASK_IMPORTED);

    quality->data_bytes += bytes;
    quality->attributed_bytes += explained && origin->basis != BASIS_UNKNOWN ? bytes : 0;
    quality->exact_bytes += explained && origin->basis == BASIS_EXACT ? bytes : 0;
    quality->file_bytes += origin->file && *origin->file->path ? bytes : 0;
    quality->unsampled_requests += origin__is_unsampled(origin) ? cost->sums.requests : 0;
    if (!can_have_stack(origin) || origin__is_unsampled(origin))
        return;
    quality->stack_requests += cost->sums.requests;
    if (origin->stack && origin->stack->end == STACK_COMPLETE)
        quality->complete_stacks += cost->sums.requests;
    if (origin->stack && origin->stack->reaches_own_code)
        quality->own_code_stacks += cost->sums.requests;
}

/* Of the binaries that are blamed without a line, finds the one with the most requests. */
static int find_stripped(struct quality *quality, const cost_list *costs, u32 host)
{
    struct idmap by_module = IDMAP(u64);
    int err = 0;

    vec_each(cost, costs) {
        if (err || !is_of(cost->host, host) || !stack__lacks_line(cost->origin->stack))
            continue;
        const char *module = cost->origin->stack->site->module;
        u64 *requests = idmap__put(&by_module, (uintptr_t)module);

        if (!requests)
            err = fail_memory();
        else if ((*requests += cost->sums.requests) > quality->stripped.requests)
            quality->stripped = (struct stripped_module){module, cost->host, *requests};
    }
    idmap__free(&by_module);
    return err;
}

static int measure_origins(struct session *session, const struct filter *filter, u32 host,
                           struct quality *quality)
{
    cost_list costs, stalls = {0}, dirty = {0};
    int err = totals__by_origin(session, filter, UNGROUPED, &costs);

    err = err ? err : find_stripped(quality, &costs, host);
    err = err ? err : totals__stalls(session, filter, 0, &stalls);
    err = err ? err : totals__dirty(session, filter, 0, &dirty);
    vec_each(cost, &costs) {
        if (is_of(cost->host, host))
            count_cost(quality, cost);
    }
    vec_each(cost, &stalls) {
        quality->stalls += is_of(cost->host, host) ? cost->sums.requests : 0;
        quality->stall_ns += is_of(cost->host, host) ? cost->sums.latency_ns : 0;
    }
    vec_each(cost, &dirty) {
        quality->dirty_bytes += is_of(cost->host, host) ? cost->sums.bytes : 0;
        quality->dirty_at_least |= is_of(cost->host, host) && cost->sums.at_least;
    }
    vec_free(&costs);
    vec_free(&stalls);
    vec_free(&dirty);
    return err;
}

/* The readers know of damage only once the chunks were tried, so that figure comes last. */
int quality__measure(struct session *session, const struct filter *filter, u32 host,
                     struct quality *quality)
{
    *quality =
        (struct quality){.flushed = session__fact(session, host == EVERY_HOST ? 0 : host, "flush")};
    int err = request_totals__prepare(session, filter);

    err = err ? err : measure_disks(session, filter, host, quality);
    err = err ? err : measure_origins(session, filter, host, quality);
    return err ? err : measure_records(session, host, quality);
}

void quality__free(struct quality *quality)
{
    vec_free(&quality->tallies);
    vec_free(&quality->notes);
    pool__free(&quality->tally_names);
    pool__free(&quality->note_keys);
    pool__free(&quality->texts);
}
