/* Rules on round trips to a server that a program could do without. */
#include <math.h>

#include "correlate/advice/activities.h"

#define LEAST_ROUND_TRIPS 100
#define LEAST_REPEATS 4
#define SMALL_TRANSFER_BYTES (16 * KIB)

enum storm {
    ANY_CALLS,
    MISSING_NAMES,
    UNCACHED_ATTRIBUTES,
    STORMS,
};

static void tell_round_trips(struct buffer *text, const struct finding *finding, const char *what)
{
    buffer__printf(text, "spent %s in %s %s ", DURATION(finding->totals.ns),
                   COUNT(finding->totals.count), what);
    evidence__add_files(text, finding);
    buffer__printf(text, ", for which it asked the server; each took %s",
                   DURATION(finding->totals.ns / finding->totals.count));
}

#define REMOTE_RULE(name, rule_name, what, advice, ...)                                            \
    static void tell_##name(struct buffer *text, const struct finding *finding)                    \
    {                                                                                              \
        tell_round_trips(text, finding, what);                                                     \
    }                                                                                              \
    static const struct rule name = {rule_name, advice, tell_##name,                               \
                                     .least_count = LEAST_ROUND_TRIPS, __VA_ARGS__}

REMOTE_RULE(any_calls, "metadata-storm", "opens, look-ups, listings and the like of",
            "Keep files open, remember what a look-up or listing found, and keep short-lived "
            "files on a local disk.",
            .by_program = true);
REMOTE_RULE(missing_names, "metadata-storm", "failed look-ups and opens of",
            "If the names do not exist, shorten search paths or list each directory once; or let "
            "the mount remember that: lookupcache=all on NFS, negative_timeout on FUSE.",
            .by_program = true);
REMOTE_RULE(uncached_attributes, "metadata-storm", "calls that missed the attribute cache for",
            "Ask about each file once. If files seldom change elsewhere, let the mount cache "
            "attributes for longer: actimeo and no noac on NFS, attr_timeout and entry_timeout on "
            "FUSE.",
            .by_program = true);
REMOTE_RULE(small_reads, "tiny-requests", "small sequential reads of",
            "Read more with each call, or let the mount cache data: no direct_io on FUSE.");
REMOTE_RULE(small_writes, "tiny-requests", "small sequential writes to",
            "Write more with each call, or let the mount cache writes, as FUSE's writeback_cache "
            "does.");

/* A program's storms, summed. */
struct storms {
    double count[STORMS], ns[STORMS];
};

struct storm_pass {
    struct idmap programs;
    bool claims; /* else it only sums */
};

/* A storm that is too small to be told by itself is part of the general one. */
static int take_storm(struct rule_context *ctx, const struct file_use *use, struct storm_pass *pass,
                      enum storm storm, u32 kinds, double share)
{
    static const struct rule *const rules[STORMS] = {&any_calls, &missing_names,
                                                     &uncached_attributes};
    const struct thread_account *thread = &ctx->account.threads.items[use->first->thread];
    struct storms *storms =
        idmap__put(&pass->programs, task__program_key(thread->host, thread->task));
    struct activity calls = file_use__sum(use, kinds);

    if (!storms)
        return -ENOMEM;
    if (!pass->claims) {
        storms->count[storm] += calls.count;
        storms->ns[storm] += share * calls.left_ns;
        return 0;
    }
    bool stands_alone = storms->count[storm] >= LEAST_ROUND_TRIPS &&
                        storms->ns[storm] >= (storms->ns[ANY_CALLS] + storms->ns[MISSING_NAMES] +
                                              storms->ns[UNCACHED_ATTRIBUTES]) /
                                                 4;

    return file_use__claim(ctx, use, kinds, rules[stands_alone ? storm : ANY_CALLS],
                           share * calls.left_ns, 0);
}

/* The data is cached, but before each read the kernel asks whether it still holds. */
static bool checks_each_read(const struct file_use *use)
{
    double reads = use->sums[CACHED_READS].count;

    return reads >= LEAST_REPEATS * MAX(file_use__sum(use, METADATA_KINDS).count, 1) &&
           use->sums[ROUND_TRIPS].count >= reads / 2 &&
           file_use__sum(use, KIND(MISSES) | KIND(UNCACHED_READS)).count < reads / 4;
}

static int check_storms(struct rule_context *ctx, const struct file_use *use,
                        UNUSED const struct file_use *by_all, void *pass)
{
    if (!disk__is_remote(use->disk))
        return 0;
    const struct activity *asks = &use->sums[ATTRIBUTE_CALLS], *trips = &use->sums[ROUND_TRIPS];
    bool repeats = asks->count >= LEAST_REPEATS;
    u32 others = KIND(OTHER_REMOTE_CALLS) | (repeats ? 0 : KIND(ATTRIBUTE_CALLS));
    int err = take_storm(ctx, use, pass, MISSING_NAMES, KIND(FAILED_LOOKUPS), 1);

    if (!err && repeats)
        err = take_storm(ctx, use, pass, UNCACHED_ATTRIBUTES, KIND(ATTRIBUTE_CALLS),
                         1 - 1 / asks->count);
    if (!err && checks_each_read(use))
        err = take_storm(ctx, use, pass, UNCACHED_ATTRIBUTES, KIND(CACHED_READS),
                         fmin(trips->ns / use->sums[CACHED_READS].left_ns, 1));
    if (!err && file_use__is_storm(use, others))
        err = take_storm(ctx, use, pass, ANY_CALLS, others, 1);
    return err;
}

/* On a mount that caches no reads, or no writes, each call waits for the server. */
static int check_uncached(struct rule_context *ctx, const struct file_use *use,
                          enum activity_kind kind, double requests, const struct rule *rule)
{
    const struct activity *calls = &use->sums[kind];

    if (calls->sequential <= calls->count / 2 || requests < calls->count / 2 ||
        (double)calls->bytes / calls->count > SMALL_TRANSFER_BYTES)
        return 0;
    return file_use__claim(ctx, use, KIND(kind), rule, INFINITY, 0);
}

static int check_transfers(struct rule_context *ctx, const struct file_use *use,
                           UNUSED const struct file_use *by_all, UNUSED void *context)
{
    const struct activity *sums = use->sums;

    if (!disk__is_remote(use->disk))
        return 0;
    return check_uncached(ctx, use, CACHED_READS,
                          sums[UNCACHED_READS].count + sums[MISSES].count -
                              sums[DIRECT_READS].count,
                          &small_reads)
               ?: check_uncached(ctx, use, CACHED_WRITES,
                                 sums[UNCACHED_WRITES].count - sums[DIRECT_WRITES].count -
                                     sums[SYNCED_WRITES].count,
                                 &small_writes);
}

int remote_rules__apply(struct rule_context *ctx)
{
    struct storm_pass pass = {IDMAP(struct storms)};

    if (!ctx->has_mounts)
        return 0;
    int err = activities__each_use(ctx, check_storms, &pass);

    pass.claims = true;
    err = err ?: activities__each_use(ctx, check_storms, &pass);
    idmap__free(&pass.programs);
    return err ?: activities__each_use(ctx, check_transfers, NULL);
}
