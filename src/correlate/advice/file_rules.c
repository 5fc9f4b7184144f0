/* Rules on how a program uses its files. */
#include "correlate/advice/rule_context.h"
#include "correlate/calls/call_usage.h"
#include "result/records/call_totals.h"

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define TINY_CACHED_BYTES 512
#define TINY_DIRECT_BYTES (16 * KIB)
#define SMALL_SYNC_BYTES (64 * KIB)
#define BURST_BYTES (4 * MIB)
/* The device must rest for this much of the run, or there is no room to spread a burst into. */
#define LEAST_IDLE_SHARE 0.25

static const struct rule cache_misses = {
    "cache-misses",
    "Preload the data while the program does other work: posix_fadvise(WILLNEED), madvise or a "
    "reading thread.",
};
static const struct rule write_bursts = {
    "write-bursts",
    "Write incrementally: start writeback as the data is produced, with sync_file_range or a "
    "writing thread.",
};
static const struct rule sync_per_write = {
    "sync-per-write",
    "Commit in groups: sync once for many writes.",
    .least_count = 16,
};
static const struct rule tiny_requests = {
    "tiny-requests",
    "Move more with each call: buffer the data, or gather it with readv and writev.",
    .least_count = 100,
};
static const struct rule misaligned_requests = {
    "misaligned-requests",
    "Make offsets and sizes multiples of 4 KiB.",
    .least_count = 16,
};
static const struct rule wasted_readahead = {
    "wasted-readahead",
    "Turn readahead off for this file with posix_fadvise(RANDOM), or lower the device's "
    "read_ahead_kb.",
};
static const struct rule repeated_reads = {
    "repeated-reads",
    "Read the data once and keep it in memory.",
};

static struct finding finding_in(const struct rule *rule, const struct file_use *use,
                                 const struct activity *activity, double saving_ns)
{
    struct finding finding = {rule, activity->culprit, saving_ns, activity->sums.count};

    finding.culprit.disk = use->disk;
    return finding;
}

static u64 bytes_written(const struct file_use *use)
{
    return use->cached_writes.sums.bytes + use->direct_writes.sums.bytes +
           use->synced_writes.sums.bytes;
}

static u64 unaligned(const struct call_sums *sums)
{
    return sums->high ? sums->count - MIN(sums->aligned, sums->count) : 0;
}

/* The writes for which the kernel read pages, to fill in what they left out; or NULL. */
static const struct activity *partial_writes(const struct file_use *use)
{
    const struct activity *const kinds[] = {&use->cached_writes, &use->synced_writes};
    const struct frame_record *reader = stack__site(use->misses.culprit.stack);

    for (size_t i = 0; use->misses.sums.count && i < ARRAY_SIZE(kinds); i++) {
        bool by_writer = reader ? reader == stack__site(kinds[i]->culprit.stack)
                                : !use->cached_reads.sums.count && !use->mapped;

        if (by_writer && unaligned(&kinds[i]->sums))
            return kinds[i];
    }
    return NULL;
}

static int check_misses(struct rule_context *ctx, const struct file_use *use)
{
    const struct call_sums *misses = &use->misses.sums, *reads = &use->cached_reads.sums;
    u64 waited_ns = misses->duration_ns;

    if (!misses->count || partial_writes(use))
        return 0;
    /* One call can wait for several requests at once. */
    if (reads->count && !use->mapped)
        waited_ns = MIN(waited_ns, reads->duration_ns);
    return rule_context__report(
        ctx, finding_in(&cache_misses, use, &use->misses, (double)waited_ns),
        "waited %s for %s of %s that missed the page cache; the longest of %s "
        "reads took %s",
        DURATION(waited_ns), SIZE(misses->bytes), use->file->path, COUNT(misses->count),
        DURATION(misses->max_ns));
}

/* 0 unless it is enough to matter. */
static double idle_ns(const struct rule_context *ctx, const struct disk_record *disk)
{
    vec_each(totals, &ctx->disks) {
        double idle = (double)totals->recorded_ns - (double)totals->busy_ns;

        if (disk && totals->disk == disk && idle >= LEAST_IDLE_SHARE * (double)totals->recorded_ns)
            return idle;
    }
    return 0;
}

static int check_bursts(struct rule_context *ctx, const struct file_use *use)
{
    const struct call_sums *syncs = &use->syncs.sums;
    u64 each = syncs->count ? use->cached_writes.sums.bytes / syncs->count : 0;
    double idle = each >= BURST_BYTES ? idle_ns(ctx, use->disk) : 0;

    if (!idle)
        return 0;
    return rule_context__report(
        ctx, finding_in(&write_bursts, use, &use->syncs, MIN((double)syncs->duration_ns, idle)),
        "waited %s in syncs of %s, with %s written for each, while %s was idle for %s",
        DURATION(syncs->duration_ns), use->file->path, SIZE(each), use->disk->name, DURATION(idle));
}

static int check_stalls(struct rule_context *ctx, struct groups *uses)
{
    struct filter any_disk = *ctx->filter;
    cost_list stalls = {0};

    any_disk.devices.count = 0;
    int err = totals__stalls(ctx->session, &any_disk, BY_PROGRAM | BY_LINE | BY_FILE, &stalls);

    for (size_t i = 0; !err && i < stalls.count; i++) {
        const struct cost *stall = &stalls.items[i];
        struct group_member member = {.file = stall->origin->file, .host = stall->host};
        struct finding finding = {&write_bursts, cost__culprit(stall)};

        if (!member.file || !rule_context__is_subject(ctx, stall->origin))
            continue;
        const struct file_use *use = groups__get(uses, &member);
        double idle = use ? idle_ns(ctx, use->disk) : 0;

        if (!use || !idle) {
            err = use ? 0 : -ENOMEM;
            continue;
        }
        finding.culprit.disk = use->disk;
        finding.saving_ns = MIN((double)stall->sums.latency_ns, idle);
        err = rule_context__report(
            ctx, finding,
            "was paused for %s with too much of %s unwritten, while %s was idle "
            "for %s",
            DURATION(stall->sums.latency_ns), member.file->path, use->disk->name, DURATION(idle));
    }
    vec_free(&stalls);
    return err;
}

static int check_syncs(struct rule_context *ctx, const struct file_use *use)
{
    const struct call_sums *calls = &use->syncs.sums, *writes = &use->synced_writes.sums;
    u64 count = calls->count + writes->count, ns = calls->duration_ns + writes->duration_ns;
    u64 bytes = bytes_written(use);

    if (!count || !bytes || bytes / count > SMALL_SYNC_BYTES)
        return 0;
    bool by_flag = writes->duration_ns > calls->duration_ns;

    return rule_context__report(
        ctx,
        finding_in(&sync_per_write, use, by_flag ? &use->synced_writes : &use->syncs, (double)ns),
        "spent %s in %s %s of %s, one for each %s written", DURATION(ns), COUNT(count),
        by_flag ? "synchronous writes" : "syncs", use->file->path,
        SIZE((double)bytes / (double)count));
}

static int check_sizes(struct rule_context *ctx, const struct file_use *use)
{
    const struct {
        const struct activity *activity;
        const char *name;
        bool direct;
        u64 device_ns; /* spent on the data itself, which larger calls would need too */
    } kinds[] = {
        {&use->cached_reads, "reads", false, use->misses.sums.duration_ns},
        {&use->cached_writes, "writes", false, use->misses.sums.duration_ns},
        {&use->direct_reads, "sequential direct reads", true},
        {&use->direct_writes, "sequential direct writes", true},
    };
    int err = 0;

    for (size_t i = 0; !err && i < ARRAY_SIZE(kinds); i++) {
        const struct call_sums *sums = &kinds[i].activity->sums;
        u64 most = kinds[i].direct ? TINY_DIRECT_BYTES : TINY_CACHED_BYTES;

        /* Scattered calls cannot be joined. */
        if (!sums->count || sums->bytes / sums->count > most || sums->sequential <= sums->count / 2)
            continue;
        err = rule_context__report(
            ctx,
            finding_in(&tiny_requests, use, kinds[i].activity,
                       (double)sums->duration_ns - (double)kinds[i].device_ns),
            "spent %s in %s %s of %s, of %s each", DURATION(sums->duration_ns), COUNT(sums->count),
            kinds[i].name, use->file->path, SIZE((double)sums->bytes / (double)sums->count));
    }
    return err;
}

static int check_alignment(struct rule_context *ctx, const struct file_use *use)
{
    const struct activity *writes = partial_writes(use), *direct = &use->direct_writes;
    const struct call_sums *misses = &use->misses.sums;

    if (writes)
        return rule_context__report(
            ctx, finding_in(&misaligned_requests, use, writes, (double)misses->duration_ns),
            "made %s writes to parts of pages of %s, for which the kernel first read %s in %s",
            COUNT(unaligned(&writes->sums)), use->file->path, SIZE(misses->bytes),
            DURATION(misses->duration_ns));
    u64 count = unaligned(&direct->sums);

    if (!count || !use->disk || use->disk->block_size < CALL_ALIGNMENT)
        return 0;
    struct finding finding =
        finding_in(&misaligned_requests, use, direct,
                   (double)direct->sums.duration_ns * (double)count / (double)direct->sums.count);

    finding.count = count;
    return rule_context__report(
        ctx, finding, "made %s direct writes to %s that cover parts of the %s blocks of %s",
        COUNT(count), use->file->path, SIZE(use->disk->block_size), use->disk->name);
}

static int check_readahead(struct rule_context *ctx, const struct file_use *use)
{
    const struct call_sums *ahead = &use->readahead.sums, *misses = &use->misses.sums;
    struct call_usage usage = {.cached_reads = use->cached_reads.sums};

    /* To call a page unread takes every read of the file. */
    if (use->mapped || !usage.cached_reads.count || ctx->advice->sampled_calls ||
        filter__kinds(ctx->filter) & ~FILTER_DEVICE)
        return 0;
    usage.read_bytes[CAUSE_CACHE_MISS] = misses->bytes;
    usage.read_bytes[CAUSE_READAHEAD] = ahead->bytes;
    u64 fetched = call_usage__fetched(&usage);
    u64 unread = MIN(call_usage__least_unread(&usage), ahead->bytes);

    if (!unread || unread < fetched / 2)
        return 0;
    return rule_context__report(
        ctx,
        finding_in(&wasted_readahead, use, &use->readahead,
                   (double)ahead->duration_ns * (double)unread / (double)ahead->bytes),
        "read %s of %s, but the kernel fetched %s, of which at least %s was never used",
        SIZE(usage.cached_reads.bytes), use->file->path, SIZE(fetched), SIZE(unread));
}

static int check_repeats(struct rule_context *ctx, const struct file_use *use)
{
    const struct activity *cached = &use->cached_reads, *direct = &use->direct_reads;
    struct call_sums reads = cached->sums;

    call_sums__merge(&reads, &direct->sums);
    /* What was written in the meantime is new data. */
    double distinct = (double)(reads.high - reads.low) + (double)bytes_written(use);

    if (!use->on_device || reads.high <= reads.low || (double)use->bytes_seen < 2 * distinct)
        return 0;
    return rule_context__report(
        ctx,
        finding_in(&repeated_reads, use,
                   cached->sums.duration_ns > direct->sums.duration_ns ? cached : direct,
                   (double)reads.duration_ns * (1 - distinct / (double)reads.bytes)),
        "spent %s reading %s from the same %s of %s, %.1f times over", DURATION(reads.duration_ns),
        SIZE(reads.bytes), SIZE(reads.high - reads.low), use->file->path,
        (double)reads.bytes / (double)(reads.high - reads.low));
}

int file_rules__apply(struct rule_context *ctx)
{
    static int (*const checks[])(struct rule_context *, const struct file_use *) = {
        check_misses,    check_bursts,    check_syncs,   check_sizes,
        check_alignment, check_readahead, check_repeats,
    };
    struct groups uses = FILE_USES;
    int err = file_uses__gather(&uses, ctx);

    for (size_t i = 0; !err && i < groups__count(&uses); i++) {
        const struct file_use *use = groups__value(&uses, i);

        /* Calls know no device, but their requests do. */
        if (ctx->filter->devices.count && !use->disk)
            continue;
        for (size_t check = 0; !err && check < ARRAY_SIZE(checks); check++)
            err = checks[check](ctx, use);
    }
    err = err ? err : check_stalls(ctx, &uses);
    groups__free(&uses);
    return err;
}
