#include "correlate/calls/call_usage.h"

#include <stdio.h>
#include <string.h>

#include "base/device.h"
#include "calls/report/ranges.h"
#include "diskio/report/requests.h"
#include "diskio/report/totals.h"
#include "result/records/call_totals.h"

#define PAGE_BYTES 4096ULL

struct file_reads {
    struct ranges pages;
    bool mapped;
};

struct usage_scan {
    struct groups *usage;
    struct groups files; /* of struct file_reads; empty unless unread bytes are wanted */
    enum usage_need need;
    struct session *session;
    struct idmap traced; /* bool, by storage_key */
};

/* Equal for the files of one file system. Each device node stands for a disk of its own. */
static u64 storage_key(const struct file_record *file, u32 host)
{
    return hash_add((u64)host << 32 | file->device,
                    strncmp(file->path, "/dev/", strlen("/dev/")) ? 0 : file->inode);
}

static bool is_on_chosen_disk(const struct session *session, const struct file_record *file,
                              u32 host)
{
    char name[64];

    for (size_t i = 0; i < session__disk_count(session); i++) {
        const struct disk_record *disk = session__disk_at(session, i);

        if (disk->device == file->device &&
            session__disk_named(session, host, disk->name, strlen(disk->name)) == (long)i)
            return true;
    }
    snprintf(name, sizeof(name), PARTITION_FACT "%u:%u", device__major(file->device),
             device__minor(file->device));
    return session__fact(session, host, name);
}

/* 1 if the result would hold the requests that a call caused, 0 if not, or -errno. */
static int is_traced(struct usage_scan *scan, const struct group_member *member)
{
    const struct session *session = scan->session;
    const struct fact_record *tracing = session__fact(session, member->host, "block_tracing");

    if ((tracing && !tracing->number) || session__unavailable(session, "block requests"))
        return 0;
    if (!session__fact(session, member->host, "device_filter"))
        return 1;
    if (!member->file)
        return member->call == CALL_SYNC;
    u64 key = storage_key(member->file, member->host);
    bool *traced = idmap__find(&scan->traced, key);

    if (traced)
        return *traced;
    traced = idmap__put(&scan->traced, key);
    if (!traced)
        return fail_memory();
    *traced = is_on_chosen_disk(session, member->file, member->host);
    return *traced;
}

static void add_cached_reads(struct call_usage *usage, const struct call_total_record *total)
{
    struct call_sums sums = total->sums;
    u64 transfers = call_total__transfers(total);

    call_sums__merge(&usage->cached_reads, &sums);
    if (total->flags & CALL_ASYNC)
        return;
    u64 misses = MIN(sums.hits || sums.misses ? sums.misses : sums.device_calls, transfers);

    usage->misses += misses;
    usage->hits += transfers - misses;
}

static int add_total(void *context, const struct group_member *member,
                     const struct call_total_record *total)
{
    struct usage_scan *scan = context;
    bool remote = mount__shows_traffic(session__mount_of(scan->session, member->file));
    bool on_device = total->flags & CALL_ON_DEVICE || remote;

    if ((!call__moves_data(member->call) && member->call != CALL_SYNC &&
         member->call != CALL_WRITEBACK && member->call != CALL_MMAP) ||
        (scan->need == USAGE_WRITES && !on_device))
        return 0;
    struct call_usage *usage = groups__get(scan->usage, member);
    int traced = on_device && !remote ? is_traced(scan, member) : remote;

    if (!usage || traced < 0)
        return -ENOMEM;
    usage->on_device |= traced;
    usage->untraced |=
        on_device && !traced &&
        (scan->need == USAGE_WRITES ? member->call == CALL_WRITE || member->call == CALL_SYNC
                                    : member->call == CALL_READ);
    if (member->call == CALL_MMAP) {
        usage->mapped = true;
    } else if (member->call == CALL_WRITEBACK) {
        usage->writeback_ns += total->sums.duration_ns;
    } else if (member->call == CALL_SYNC) {
        call_sums__merge(&usage->syncs, &total->sums);
    } else if (member->call == CALL_WRITE) {
        call_sums__merge(&usage->writes, &total->sums);
        usage->synced_writes += total->flags & CALL_SYNCED ? total->sums.count : 0;
    } else {
        call_sums__merge(&usage->reads, &total->sums);
        /* A FUSE server can turn the cache off, unknown to the program. */
        if (on_device && !(total->flags & (CALL_DIRECT | CALL_UNCACHED)) &&
            !(remote && usage->read_bytes[CAUSE_DIRECT]))
            add_cached_reads(usage, total);
    }
    return 0;
}

static int note_read(void *context, const struct group_member *member,
                     const struct call_record *call)
{
    struct usage_scan *scan = context;
    u64 bytes = call->call == CALL_READ && !(call->flags & (CALL_DIRECT | CALL_UNCACHED))
                    ? call__bytes(call)
                    : 0;

    if (!bytes && call->call != CALL_MMAP)
        return 0;
    struct file_reads *reads = groups__get(&scan->files, member);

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

static int add_unread(void *context, const struct request *request)
{
    struct usage_scan *scan = context;

    if (request->disk && request->disk->kind == DEVICE_CALLS)
        return 0;
    for (size_t i = 0; request->counted && i < request->part_count; i++) {
        const struct request_part *part = &request->parts[i];
        struct group_member member = origin__member(part->origin, request->host);

        if (!is_of_target(part->origin))
            continue;
        struct call_usage *usage = groups__get(scan->usage, &member);
        struct file_reads *reads = groups__get(&scan->files, &member);

        if (!usage || !reads)
            return -ENOMEM;
        if (reads->mapped || part->offset < 0 || !member.file)
            usage->mapped = true;
        else
            usage->unread_bytes += part->bytes - ranges__overlap(&reads->pages, part->offset,
                                                                 part->offset + part->bytes);
    }
    return 0;
}

static int find_unread(struct groups *usage, struct session *session, const struct filter *filter)
{
    struct usage_scan scan = {usage, GROUPS(BY_FILE, struct file_reads)};
    struct filter any_reader = FILTER_ALL, fetches = *filter;

    /* A page is used, whichever target reads it. */
    any_reader.file_glob = filter->file_glob;
    fetches.ops = 1 << OP_READ;
    fetches.causes = 1 << CAUSE_CACHE_MISS | 1 << CAUSE_READAHEAD;
    int err = calls__each(session, &any_reader, note_read, &scan);

    if (!err)
        err = requests__scan(session, &fetches, REQUESTS_BEGUN, add_unread, &scan, sizeof(scan), 1);
    for (size_t i = 0; i < groups__count(&scan.files); i++)
        ranges__free(&((struct file_reads *)groups__value(&scan.files, i))->pages);
    groups__free(&scan.files);
    return err;
}

static int add_cost(struct usage_scan *scan, const struct cost *cost)
{
    struct group_member member = origin__member(cost->origin, cost->host);
    enum cause cause = cost->origin->cause;

    if (cost->op == OP_METADATA || (cost->disk && cost->disk->kind == DEVICE_CALLS))
        return 0;
    if (member.file) {
        bool *traced = idmap__put(&scan->traced, storage_key(member.file, cost->host));

        if (!traced)
            return fail_memory();
        *traced = true;
    }
    if (!is_of_target(cost->origin) || cost->op == OP_DISCARD || cost->op == OP_OTHER)
        return 0;
    struct call_usage *usage = groups__get(scan->usage, &member);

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

int call_usage__gather(struct groups *usage, struct session *session, const struct filter *filter,
                       enum usage_need need)
{
    u32 keys = BY_THREAD | BY_FILE | BY_CAUSE | BY_OP | (usage->by & BY_TITLE) |
               (usage->by & BY_SITE ? BY_STACK : 0);
    struct usage_scan scan = {usage, .need = need, .session = session, .traced = IDMAP(bool)};
    cost_list costs = {0};
    int err = totals__by_origin(session, filter, keys, &costs);

    /* Requests first, since they show which file systems lie on traced disks. */
    vec_each(cost, &costs)
        err = err ? err : add_cost(&scan, cost);
    vec_free(&costs);
    err = err ? err : calls__each_total(session, filter, add_total, &scan);
    idmap__free(&scan.traced);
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
