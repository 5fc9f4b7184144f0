/* Rules on what files cost apart from their data. */
#include <math.h>

#include "correlate/advice/activities.h"

#define SMALL_FILE_BYTES (256 * KIB)
#define LEAST_SMALL_FILES 200
#define LEAST_REMOTE_SMALL_FILES 100
/* One large file would still need its data moved. */
#define SMALL_FILE_OVERHEAD_SHARE 0.9
/* Generous, for a read from the page cache that changes nothing. */
#define CACHED_READ_NS 5000.0F
#define CACHED_BYTES_PER_NS 2
#define LEAST_UPDATE_NS 1000
#define LEAST_ATIME_BYTES MIB
#define URGENT_ATIME_BYTES (4 * MIB)

static const char *const metadata_calls[] = {"open",     "stat",   "close", "rename", "rmdir",
                                             "getdents", "access", "mkdir", "chmod",  "chown",
                                             "utime",    "link",   "xattr", NULL};

static void tell_small_files(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "spent %s on %s files of %s each, such as %s",
                   DURATION(finding->totals.ns), COUNT(finding->totals.files),
                   SIZE(finding->totals.bytes / (double)finding->totals.files),
                   finding->culprit.file->path);
}

static const struct rule small_files = {
    "small-files",
    "Pack the data into a few large files, such as archives, shards or a database.",
    tell_small_files,
    .by_program = true,
    .calls = metadata_calls,
};

static void tell_storm(struct buffer *text, const struct finding *finding)
{
    buffer__printf(text, "spent %s in %s opens, look-ups, listings and the like of ",
                   DURATION(finding->totals.ns), COUNT(finding->totals.count));
    evidence__add_files(text, finding);
    buffer__add_text(text, ", which moved little or no data");
}

static const struct rule metadata_storm = {
    "metadata-storm",   "Keep files open, remember what a look-up found, and shorten search paths.",
    tell_storm,         .least_count = 1000,
    .by_program = true, .calls = metadata_calls,
};

/* The amount is the bytes written. */
static void tell_atime(struct buffer *text, const struct finding *finding)
{
    buffer__printf(
        text, "only read %s files, but made the file system write %s for their times of access",
        COUNT(finding->totals.files), SIZE(finding->totals.amount));
}

static const struct rule atime = {
    "atime",
    "Mount the file system with noatime or lazytime, or open the files with O_NOATIME.",
    tell_atime,
    .by_program = true,
};

/* One program's sums. */
struct program {
    u64 small_files, remote_small_files;
    double files_read, read_ns;
    double atime_bytes, atime_ns;
    const struct cost *atime_cost; /* the largest */
};

static struct program *program_of(struct idmap *programs, u32 host, const struct task_record *task)
{
    return idmap__put(programs, task__program_key(host, task));
}

static struct program *user_of(const struct rule_context *ctx, struct idmap *programs,
                               const struct file_use *use)
{
    const struct thread_account *thread = &ctx->account.threads.items[use->first->thread];

    return program_of(programs, thread->host, thread->task);
}

/* Files that are read from the cache are no matter of storage, unless a server must open them. */
static bool is_small(const struct file_use *use)
{
    struct activity data = file_use__sum(use, READ_KINDS | WRITE_KINDS);

    if (!data.bytes || (double)(data.high ?: data.bytes) > SMALL_FILE_BYTES)
        return false;
    if (disk__is_remote(use->disk))
        return true;
    return use->on_device && (use->sums[MISSES].count || use->sums[DIRECT_READS].count ||
                              file_use__sum(use, WRITE_KINDS).bytes);
}

static int count_use(struct rule_context *ctx, const struct file_use *use,
                     UNUSED const struct file_use *by_all, void *programs)
{
    struct program *program = user_of(ctx, programs, use);

    if (!program)
        return -ENOMEM;
    *(disk__is_remote(use->disk) ? &program->remote_small_files : &program->small_files) +=
        is_small(use);
    if (use->on_device) {
        program->files_read += use->sums[CACHED_READS].count > 0;
        program->read_ns += use->sums[CACHED_READS].left_ns;
    }
    return 0;
}

/* The updates are made within the reads, and cost no more than their writing takes. */
static int check_atime(struct rule_context *ctx, const struct file_use *use,
                       const struct program *program)
{
    const struct activity *reads = &use->sums[CACHED_READS];
    double cached_ns = reads->left_ns - file_use__sum(use, KIND(MISSES) | KIND(READAHEAD)).ns;
    double copying_ns = reads->count * CACHED_READ_NS + (double)reads->bytes / CACHED_BYTES_PER_NS;

    if (program->atime_bytes < LEAST_ATIME_BYTES || !use->on_device || !reads->count)
        return 0;
    return file_use__claim(
        ctx, use, KIND(CACHED_READS), &atime,
        MAX(MIN(program->atime_ns / program->read_ns, 1) * (cached_ns - copying_ns),
            LEAST_UPDATE_NS),
        program->atime_bytes / program->files_read);
}

static int check_use(struct rule_context *ctx, const struct file_use *use,
                     UNUSED const struct file_use *by_all, void *programs)
{
    const struct program *program = user_of(ctx, programs, use);
    const u32 all = READ_KINDS | KIND(CACHED_WRITES) | KIND(DIRECT_WRITES) | METADATA_KINDS;
    bool remote = disk__is_remote(use->disk);
    int err = program ? check_atime(ctx, use, program) : -ENOMEM;

    if (err)
        return err;
    bool many = remote ? program->remote_small_files >= LEAST_REMOTE_SMALL_FILES
                       : program->small_files >= LEAST_SMALL_FILES;

    if (many && is_small(use))
        return file_use__claim(ctx, use, all, &small_files,
                               SMALL_FILE_OVERHEAD_SHARE * file_use__sum(use, all).left_ns, 0);
    if (file_use__is_storm(use, KIND(METADATA_CALLS)))
        return file_use__claim(ctx, use, KIND(METADATA_CALLS), &metadata_storm, INFINITY, 0);
    return 0;
}

static int count_atime(const struct rule_context *ctx, struct idmap *programs)
{
    vec_each(cost, &ctx->costs) {
        if (!cost->origin->atime || !cost->origin->task ||
            !rule_context__is_subject(ctx, cost->origin))
            continue;
        struct program *program = program_of(programs, cost->host, cost->origin->task);

        if (!program)
            return -ENOMEM;
        program->atime_bytes += (double)cost->write_bytes;
        program->atime_ns += (double)cost->sums.latency_ns;
        program->atime_cost = program->atime_cost ?: cost;
    }
    return 0;
}

int metadata_rules__apply(struct rule_context *ctx)
{
    struct idmap programs = IDMAP(struct program);
    int err = count_atime(ctx, &programs) ?: activities__each_use(ctx, count_use, &programs) ?: activities__each_use(ctx, check_use, &programs);

    vec_each(finding, &ctx->advice->findings) {
        const struct program *program =
            finding->rule == &atime
                ? program_of(&programs, finding->culprit.host, finding->culprit.task)
                : NULL;

        if (!program)
            continue;
        finding->urgent = finding->totals.amount >= URGENT_ATIME_BYTES;
        finding->culprit.stack = program->atime_cost->origin->stack;
        finding->culprit.disk = program->atime_cost->disk;
    }
    idmap__free(&programs);
    return err;
}
