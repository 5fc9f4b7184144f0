#include "correlate/call_usage.h"

#include "correlate/ranges.h"
#include "correlate/requests.h"
#include "correlate/totals.h"
#include "result/records/call_totals.h"

#define PAGE_BYTES 4096ULL

struct file_reads {
    struct ranges pages;
    bool mapped;
};

struct gathering {
    struct call_groups *usage;
    struct call_groups files; /* of struct file_reads; empty unless unread bytes are wanted */
    enum usage_need need;
};

static int add_total(void *context, const struct call_subject *subject,
                     const struct call_total_record *total)
{
    struct gathering *gathering = context;
    bool on_device = total->flags & CALL_ON_DEVICE;

    if ((!call__moves_data(subject->call) && subject->call != CALL_SYNC &&
         subject->call != CALL_MMAP) ||
        (gathering->need == USAGE_WRITES && !on_device))
        return 0;
    struct call_usage *usage = call_groups__get(gathering->usage, subject, 0);

    if (!usage)
        return -ENOMEM;
    usage->on_device |= on_device;
    if (subject->call == CALL_MMAP) {
        usage->mapped = true;
    } else if (subject->call == CALL_SYNC) {
        call_sums__merge(&usage->syncs, &total->sums);
    } else if (subject->call == CALL_WRITE) {
        call_sums__merge(&usage->writes, &total->sums);
        usage->synced_writes += total->flags & CALL_SYNCED ? total->sums.count : 0;
    } else {
        call_sums__merge(&usage->reads, &total->sums);
        if (on_device && !(total->flags & CALL_DIRECT)) {
            call_sums__merge(&usage->cached_reads, &total->sums);
            usage->watched_reads += total->flags & CALL_ASYNC ? 0 : total->sums.count;
        }
    }
    return 0;
}

static int note_read(void *context, const struct call_subject *subject,
                     const struct call_record *call)
{
    struct gathering *gathering = context;
    u64 bytes = call->call == CALL_READ && !(call->flags & CALL_DIRECT) ? call__bytes(call) : 0;

    if (!bytes && call->call != CALL_MMAP)
        return 0;
    struct file_reads *reads = call_groups__get(&gathering->files, subject, 0);

    if (!reads)
        return -ENOMEM;
    if (bytes && call->flags & CALL_HAS_OFFSET)
        return ranges__add(&reads->pages, call->offset & -PAGE_BYTES,
                           (call->offset + bytes + PAGE_BYTES - 1) & -PAGE_BYTES);
    reads->mapped = true; /* a read at an unknown offset hides as much as a mapping does */
    return 0;
}

static bool is_of_target(const struct origin *origin)
{
    return origin->task && origin->task->flags & TASK_TARGET;
}

static struct call_subject subject_of(const struct origin *origin, u32 host)
{
    return (struct call_subject){origin->task, origin->file, origin->stack, host};
}

static int add_unread(void *context, const struct request *request)
{
    struct gathering *gathering = context;

    for (size_t i = 0; request->counted && i < request->part_count; i++) {
        const struct request_part *part = &request->parts[i];
        struct call_subject subject = subject_of(part->origin, request->host);

        if (!is_of_target(part->origin))
            continue;
        struct call_usage *usage = call_groups__get(gathering->usage, &subject, 0);
        struct file_reads *reads = call_groups__get(&gathering->files, &subject, 0);

        if (!usage || !reads)
            return -ENOMEM;
        if (reads->mapped || part->offset < 0 || !subject.file)
            usage->mapped = true;
        else
            usage->unread_bytes += part->bytes - ranges__overlap(&reads->pages, part->offset,
                                                                 part->offset + part->bytes);
    }
    return 0;
}

static int find_unread(struct call_groups *usage, struct session *session,
                       const struct filter *filter)
{
    struct gathering gathering = {usage, CALL_GROUPS(BY_FILE, struct file_reads)};
    struct filter any_reader = FILTER_ALL, fetches = *filter;

    /* A page is used, whichever target reads it. */
    any_reader.file_glob = filter->file_glob;
    fetches.ops = 1 << OP_READ;
    fetches.causes = 1 << CAUSE_CACHE_MISS | 1 << CAUSE_READAHEAD;
    int err = calls__each(session, &any_reader, note_read, &gathering);

    if (!err)
        err = requests__scan(session, &fetches, REQUESTS_BEGUN, add_unread, &gathering,
                             sizeof(gathering), 1);
    for (size_t i = 0; i < call_groups__count(&gathering.files); i++)
        ranges__free(&((struct file_reads *)call_groups__value(&gathering.files, i))->pages);
    call_groups__free(&gathering.files);
    return err;
}

static int add_cost(struct call_groups *groups, const struct cost *cost)
{
    struct call_subject subject = subject_of(cost->origin, cost->host);
    enum cause cause = cost->origin->cause;

    if (!is_of_target(cost->origin) || cost->op == OP_DISCARD || cost->op == OP_OTHER)
        return 0;
    struct call_usage *usage = call_groups__get(groups, &subject, 0);

    if (!usage)
        return -ENOMEM;
    usage->on_device = true;
    usage->mapped |= cause == CAUSE_FAULT;
    usage->flushes += cost->op == OP_FLUSH ? cost->sums.requests : 0;
    usage->read_bytes[cause] += cost->read_bytes;
    usage->write_bytes[cause] += cost->write_bytes;
    *(cost->op == OP_READ ? &usage->read_latency_ns : &usage->write_latency_ns) +=
        cost->sums.latency_ns;
    return 0;
}

int call_usage__gather(struct call_groups *usage, struct session *session,
                       const struct filter *filter, enum usage_need need)
{
    u32 keys =
        COST_THREAD | COST_FILE | COST_CAUSE | COST_OP | (usage->by & BY_LINE ? COST_STACK : 0);
    struct gathering gathering = {usage, .need = need};
    cost_list costs = {0};
    int err = calls__each_total(session, filter, add_total, &gathering);

    if (!err)
        err = totals__by_origin(session, filter, keys, &costs);
    vec_each(cost, &costs)
        err = err ? err : add_cost(usage, cost);
    vec_free(&costs);
    return err || need != USAGE_UNREAD ? err : find_unread(usage, session, filter);
}

/* A run of reads touches at most one partial page at each end. Aligned reads touch none. */
u64 call_usage__least_unread(const struct call_usage *usage)
{
    const struct call_sums *reads = &usage->cached_reads;
    u64 runs = reads->count - MIN(reads->sequential, reads->count);
    u64 ragged = reads->count - MIN(reads->aligned, reads->count);
    u64 most_read = reads->bytes + 2 * PAGE_BYTES * MIN(runs, ragged);
    u64 fetched = call_usage__fetched(usage);

    return fetched - MIN(most_read, fetched);
}
