/* Rules on how one process uses one file. */
#include <math.h>

#include "correlate/advice/activities.h"
#include "correlate/calls/call_usage.h"

#define TINY_CACHED_BYTES 512
#define TINY_DIRECT_BYTES (16 * KIB)
#define SMALL_SYNC_BYTES (64 * KIB)
#define BURST_BYTES (4 * MIB)
#define LARGE_READ_BYTES MIB
/* The device must rest for this much of the run, or there is no room to spread a burst into. */
#define LEAST_IDLE_SHARE 0.25
/* Threads that sleep this much are paced by something else, unless syncs take this much too. */
#define PACED_SLEEP_SHARE 0.25
#define PACED_SYNC_SHARE 0.4
/* A lock around each commit costs a thread about one sleep. More means that others commit for it.
 */
#define GROUP_COMMIT_HANDOFFS 2

static const char *const read_calls[] = {"read", NULL}, *const write_calls[] = {"write", NULL};

static void tell_calls(struct buffer *text, const struct finding *finding, const char *calls)
{
    buffer__printf(text, "spent %s in %s %s of ", DURATION(finding->totals.ns),
                   COUNT(finding->totals.count), calls);
    evidence__add_files(text, finding);
}

/* The amount is the bytes written. */
static void tell_syncs(struct buffer *text, const struct finding *finding)
{
    tell_calls(text, finding, finding->totals.bytes ? "synchronous writes" : "syncs");
    buffer__printf(text, ", one for each %s written",
                   SIZE(finding->totals.amount / finding->totals.count));
}

static bool commits_well(const struct finding *finding)
{
    const struct habit_threads *threads = &finding->threads;
    /* The syncs of threads that take turns add up. */
    double turns = threads->handoffs >= finding->totals.count / 2 ? (double)threads->count : 1;

    if (threads->count > 1 && threads->handoffs >= GROUP_COMMIT_HANDOFFS * finding->totals.count)
        return true;
    return threads->busy_ns && threads->busy_ns < (1 - PACED_SLEEP_SHARE) * threads->life_ns &&
           turns * threads->claimed_ns < PACED_SYNC_SHARE * threads->span_ns;
}

static const struct rule sync_per_write = {
    "sync-per-write",
    "Commit in groups: sync once for many writes.",
    tell_syncs,
    .least_count = 16,
    .excuses = commits_well,
};

/* A process that wrote nothing syncs what others wrote, a mapping, or a directory. */
static int check_syncs(struct rule_context *ctx, const struct file_use *use,
                       const struct file_use *by_all)
{
    const u32 kinds = KIND(SYNCS) | KIND(SYNCED_WRITES);
    double count = file_use__sum(use, kinds).count;
    double bytes = (double)(file_use__sum(use, WRITE_KINDS).bytes ?: by_all->sums[WRITEBACK].bytes);

    if (!count || bytes / count > SMALL_SYNC_BYTES)
        return 0;
    return file_use__claim(ctx, use, kinds, &sync_per_write, INFINITY, bytes);
}

#define TINY_RULE(name, what, functions)                                                           \
    static void tell_##name(struct buffer *text, const struct finding *finding)                    \
    {                                                                                              \
        tell_calls(text, finding, what);                                                           \
        buffer__printf(text, ", of %s each", SIZE(finding->totals.bytes / finding->totals.count)); \
    }                                                                                              \
    static const struct rule name = {                                                              \
        "tiny-requests",                                                                           \
        "Move more with each call: buffer the data, or gather it with readv and writev.",          \
        tell_##name, .least_count = 100, .calls = (functions)}

TINY_RULE(tiny_reads, "reads", read_calls);
TINY_RULE(tiny_writes, "writes", write_calls);
TINY_RULE(tiny_direct_reads, "sequential direct reads", read_calls);
TINY_RULE(tiny_direct_writes, "sequential direct writes", write_calls);

static int check_sizes(struct rule_context *ctx, const struct file_use *use)
{
    static const struct rule *const rules[] = {
        [CACHED_READS] = &tiny_reads,
        [DIRECT_READS] = &tiny_direct_reads,
        [CACHED_WRITES] = &tiny_writes,
        [DIRECT_WRITES] = &tiny_direct_writes,
    };
    int err = 0;

    for (enum activity_kind kind = 0; !err && kind < ARRAY_SIZE(rules); kind++) {
        const struct activity *calls = &use->sums[kind];
        bool direct = kind == DIRECT_READS || kind == DIRECT_WRITES;
        /* Larger calls would need the data itself too. */
        double needed_ns =
            direct ? 0 : file_use__sum(use, KIND(MISSES) | KIND(READAHEAD) | KIND(PAUSES)).ns;

        /* Scattered calls cannot be joined. */
        if (calls->sequential > calls->count / 2 &&
            (double)calls->bytes / calls->count <= (direct ? TINY_DIRECT_BYTES : TINY_CACHED_BYTES))
            err = file_use__claim(ctx, use, KIND(kind), rules[kind], calls->left_ns - needed_ns, 0);
    }
    return err;
}

/* The amount is the bytes that the kernel read. */
static void tell_partial_pages(struct buffer *text, const struct finding *finding)
{
    tell_calls(text, finding, "writes to parts of pages");
    buffer__printf(text, ", for which the kernel first read %s", SIZE(finding->totals.amount));
}

static void tell_partial_blocks(struct buffer *text, const struct finding *finding)
{
    tell_calls(text, finding, "direct writes");
    buffer__printf(text, ", of which %s cover parts of the disk's physical blocks",
                   COUNT(finding->totals.amount));
}

#define ALIGN_ADVICE "Make offsets and sizes multiples of 4 KiB."
static const struct rule partial_pages = {"misaligned-requests", ALIGN_ADVICE, tell_partial_pages,
                                          .least_count = 16};
static const struct rule partial_blocks = {"misaligned-requests", ALIGN_ADVICE, tell_partial_blocks,
                                           .least_count = 16};

static int check_alignment(struct rule_context *ctx, const struct file_use *use)
{
    const struct activity *misses = &use->sums[MISSES], *direct = &use->sums[DIRECT_WRITES];
    const struct frame_record *reader = stack__site(misses->stack);

    for (enum activity_kind kind = CACHED_WRITES; misses->count && kind <= SYNCED_WRITES; kind++) {
        const struct activity *writes = &use->sums[kind];

        if (kind != DIRECT_WRITES && writes->unaligned &&
            (reader ? reader == stack__site(writes->stack) : !use->sums[CACHED_READS].count))
            return file_use__claim(ctx, use, KIND(kind), &partial_pages, misses->ns,
                                   (double)misses->bytes);
    }
    if (!direct->unaligned || !use->disk || use->disk->block_size < CALL_ALIGNMENT)
        return 0;
    return file_use__claim(ctx, use, KIND(DIRECT_WRITES), &partial_blocks,
                           direct->left_ns * direct->unaligned / direct->count, direct->unaligned);
}

/* The amount is the bytes that were new. */
static void tell_repeats(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "spent %s reading %s from the same %s of ", DURATION(finding->totals.ns),
                   SIZE(finding->totals.bytes), SIZE(finding->totals.amount));
    evidence__add_files(text, finding);
    buffer__printf(text, ", %.1f times over", finding->totals.bytes / finding->totals.amount);
}

static const struct rule repeated_reads = {
    "repeated-reads",
    "Read the data once and keep it in memory.",
    tell_repeats,
    .calls = read_calls,
};

static int check_repeats(struct rule_context *ctx, const struct file_use *use,
                         const struct file_use *by_all)
{
    struct activity reads = file_use__sum(use, READ_KINDS);
    /* What was written in the meantime is new data. */
    double distinct =
        (double)(reads.high - reads.low) + (double)file_use__sum(by_all, WRITE_KINDS).bytes;

    if (!use->on_device || reads.high <= reads.low || (double)reads.bytes < 2 * distinct)
        return 0;
    /* The first pass is the one that fills the cache. */
    double first_ns =
        MAX(reads.left_ns * distinct / (double)reads.bytes,
            file_use__sum(use, KIND(MISSES) | KIND(READAHEAD)).bytes < (u64)(2 * distinct)
                ? use->sums[MISSES].ns + use->sums[READAHEAD].ns
                : 0);

    return file_use__claim(ctx, use, READ_KINDS, &repeated_reads, reads.left_ns - first_ns,
                           distinct);
}

/* The amount is the bytes that were never used. */
static void tell_unread(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "read %s of ", SIZE(finding->totals.bytes));
    evidence__add_files(text, finding);
    buffer__printf(text, ", but the kernel fetched at least %s more that was never used",
                   SIZE(finding->totals.amount));
}

static void tell_untouched(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "waited %s in faults on ", DURATION(finding->totals.ns));
    evidence__add_files(text, finding);
    buffer__printf(text, ", for which the kernel fetched at least %s that was never used",
                   SIZE(finding->totals.amount));
}

static const struct rule wasted_readahead = {
    "wasted-readahead",
    "Turn readahead off for this file with posix_fadvise(RANDOM), or lower the device's "
    "read_ahead_kb.",
    tell_unread,
};
static const struct rule wasted_read_around = {
    "wasted-readahead",
    "Turn readahead off for this mapping with madvise(RANDOM), or read just what is needed with "
    "pread.",
    tell_untouched,
};

static int check_readahead(struct rule_context *ctx, const struct file_use *use,
                           const struct file_use *by_all)
{
    const u32 fetches = KIND(MISSES) | KIND(FAULTS) | KIND(READAHEAD);
    const struct activity *reads = &by_all->sums[CACHED_READS], *touches = &by_all->sums[TOUCHES];
    struct activity own = file_use__sum(use, fetches);
    struct call_usage usage = {
        .cached_reads = {.count = (u64)reads->count,
                         .bytes = reads->bytes,
                         .sequential = (u64)reads->sequential,
                         .aligned = reads->high ? (u64)(reads->count - reads->unaligned) : 0}};

    if (!own.bytes || (by_all->sums[FAULTS].count ? !touches->count : !reads->count))
        return 0;
    usage.read_bytes[CAUSE_READAHEAD] = file_use__sum(by_all, fetches).bytes;
    double unused = ((double)call_usage__least_unread(&usage) - (double)touches->bytes) /
                    (double)call_usage__fetched(&usage);
    enum activity_kind kind =
        use->sums[FAULTS].left_ns > use->sums[CACHED_READS].left_ns ? FAULTS : CACHED_READS;

    if (unused < 0.5)
        return 0;
    return file_use__claim(
        ctx, use, KIND(kind), kind == FAULTS ? &wasted_read_around : &wasted_readahead,
        unused * MIN(use->sums[kind].left_ns, own.ns), unused * (double)own.bytes);
}

static int check_patterns(struct rule_context *ctx, const struct file_use *use,
                          const struct file_use *by_all, UNUSED void *context)
{
    return check_alignment(ctx, use) ?: check_syncs(ctx, use, by_all) ?: check_repeats(ctx, use, by_all) ?: check_readahead(ctx, use, by_all) ?: check_sizes(ctx, use);
}

int file_rules__find_patterns(struct rule_context *ctx)
{
    return activities__each_use(ctx, check_patterns, NULL);
}

/* The amount is the bytes that missed. */
static void tell_misses(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "waited %s for %s that missed the page cache, in ",
                   DURATION(finding->threads.claimed_ns), SIZE(finding->totals.amount));
    evidence__add_files(text, finding);
}

static const struct rule cache_misses = {
    "cache-misses",
    "Preload the data while the program does other work: posix_fadvise(WILLNEED), madvise or a "
    "reading thread.",
    tell_misses,
    .least_count = 16,
    .calls = read_calls,
};

/* The kernel preloads by itself for a sequential reader, and a large read keeps the disk busy. */
static int check_misses(struct rule_context *ctx, const struct file_use *use)
{
    const struct activity *reads = &use->sums[CACHED_READS], *misses = &use->sums[MISSES],
                          *faults = &use->sums[FAULTS];
    bool streams = reads->count && (reads->sequential > reads->count / 2 ||
                                    (double)reads->bytes / reads->count > LARGE_READ_BYTES);
    int err = 0;

    if (use->sums[READAHEAD].bytes > misses->bytes + faults->bytes)
        return 0;
    if (misses->count && !streams)
        err = file_use__claim(ctx, use, KIND(CACHED_READS) | KIND(MISSES), &cache_misses,
                              misses->ns * (reads->ns ? reads->left_ns / reads->ns : 1),
                              (double)misses->bytes);
    return err
               ?: file_use__claim(ctx, use, KIND(FAULTS), &cache_misses, INFINITY,
                                  (double)faults->bytes);
}

static const char *noun_of(const struct disk_record *disk)
{
    return disk__is_remote(disk) ? "mount" : "disk";
}

/* The amount is the bytes written. */
static void tell_bursts(struct buffer *text, const struct finding *finding)
{
    tell_calls(text, finding, finding->totals.count < 1.5 ? "sync" : "syncs");
    buffer__printf(text, ", with %s written for each, though the %s was idle while it wrote",
                   SIZE(finding->totals.amount / finding->totals.count),
                   noun_of(finding->culprit.disk));
}

static void tell_pauses(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "was paused for %s with too much of ", DURATION(finding->totals.ns));
    evidence__add_files(text, finding);
    buffer__printf(text, " unwritten, though the %s was idle at other times",
                   noun_of(finding->culprit.disk));
}

#define BURST_ADVICE                                                                               \
    "Write incrementally: start writeback as the data is produced, with sync_file_range or a "     \
    "writing thread."
static const struct rule sync_bursts = {"write-bursts", BURST_ADVICE, tell_bursts};
static const struct rule paused_bursts = {"write-bursts", BURST_ADVICE, tell_pauses};

/* 0 unless it is enough to matter. Calls that stand in for requests do not show writeback. */
static double idle_ns(const struct rule_context *ctx, const struct disk_record *disk)
{
    vec_each(totals, &ctx->disks) {
        double idle = (double)totals->recorded_ns - (double)totals->busy_ns;

        if (disk && totals->disk == disk && disk->kind != DEVICE_CALLS &&
            idle >= LEAST_IDLE_SHARE * (double)totals->recorded_ns)
            return idle;
    }
    return 0;
}

/* Writeback can hide only behind the making of the data, less what other findings would save of it.
 */
static int check_bursts(struct rule_context *ctx, const struct file_use *use)
{
    const struct activity *syncs = &use->sums[SYNCS], *writes = &use->sums[CACHED_WRITES];
    int err = 0;

    if (use->sums[PAUSES].count)
        err = file_use__claim(ctx, use, KIND(PAUSES), &paused_bursts, idle_ns(ctx, use->disk), 0);
    if (err || !syncs->count || (double)writes->bytes / syncs->count < BURST_BYTES)
        return err;
    double between_ns = syncs->count > 1 ? syncs->ns * (1 - 1 / syncs->count) : 0;
    double making_ns = span__ns(writes->span) - between_ns - (writes->ns - writes->left_ns);

    return file_use__claim(ctx, use, KIND(SYNCS), &sync_bursts,
                           MIN(making_ns, idle_ns(ctx, use->disk)), (double)writes->bytes);
}

static int check_waits(struct rule_context *ctx, const struct file_use *use,
                       UNUSED const struct file_use *by_all, UNUSED void *context)
{
    return check_misses(ctx, use) ?: check_bursts(ctx, use);
}

int file_rules__find_waits(struct rule_context *ctx)
{
    return activities__each_use(ctx, check_waits, NULL);
}
