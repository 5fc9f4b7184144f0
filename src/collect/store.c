#include "collect/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "collect/facts.h"
#include "collect/service/last_run.h"
#include "result/records/core.h"
#include "result/writer.h"

#define RESERVE_BYTES (64 << 10)
#define RESERVE_FILE "reserve"

const char *store__tag(const struct collect_options *options)
{
    static const char *const tags[ANALYSIS_COUNT] = {"diskio", "hs", "io", "mon"};

    return tags[options->analysis];
}

/* The file has no name, so its space comes back however platio ends. */
static int reserve_space(struct store *store)
{
    store->reserve_fd =
        openat(store->dir.fd, RESERVE_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (store->reserve_fd < 0)
        return fail_errno("cannot write in %s", store->dir.path);
    unlinkat(store->dir.fd, RESERVE_FILE, 0);
    if (fallocate(store->reserve_fd, 0, 0, RESERVE_BYTES) && (errno == ENOSPC || errno == EDQUOT))
        return fail_errno("cannot write in %s", store->dir.path);
    return 0;
}

static void free_reserve(struct store *store)
{
    if (store->reserve_fd >= 0)
        close(store->reserve_fd);
    store->reserve_fd = -1;
}

int store__open(struct store *store, const struct collect_options *options, struct user owner)
{
    *store = (struct store){.options = options, .reserve_fd = -1, .claim_fd = -1};
    int err = result_dir__create(options->result_dir, store__tag(options), owner.uid, owner.gid,
                                 &store->dir);

    if (!err && options->save_on_slow_ns) {
        store->claim_fd = last_run__claim(&store->dir);
        err = MIN(store->claim_fd, 0);
    }
    if (!err)
        err = reserve_space(store);
    if (!err)
        err = writer__open(store->dir.fd, WRITER_LIVE, &store->writer);
    if (!err && collect_options__rotates(options))
        err = writer__keep_parts(store->writer, WHOLE_PARTS + 1);
    return err ? err : facts__write(store->writer, options);
}

void store__start_clock(struct store *store)
{
    facts__write_clocks(store->writer, &store->start_ns, &store->start_wall_ns);
    store->last_tick_ns = store->start_ns;
    if (collect_options__rotates(store->options))
        writer__begin_part(store->writer, store->start_ns);
}

void store__tick(struct store *store, s64 now_ns, enum store_hold hold)
{
    s64 keep_ns = store->options->keep_last_ns;
    u64 keep_bytes = store->options->keep_bytes;
    u64 bytes = keep_bytes ? writer__part_bytes(store->writer) : 0;

    store->part_ns += hold == STORE_HOLDS ? 0 : now_ns - store->last_tick_ns;
    store->last_tick_ns = now_ns;
    bool old = keep_ns && hold == STORE_ROTATES && store->part_ns >= keep_ns / WHOLE_PARTS;
    bool large = keep_bytes && hold != STORE_HOLDS &&
                 bytes - store->older_bytes >= keep_bytes / (WHOLE_PARTS + 1);

    if (!old && !large)
        return;
    writer__begin_part(store->writer, now_ns);
    store->parts++;
    store->part_ns = 0;
    store->older_bytes = bytes;
}

int store__begin(struct store *store)
{
    int err = writer__begin(store->writer, store->start_ns, store->start_wall_ns);

    store->begun = !err;
    /* A live reader needs the facts at once. A failure here sticks, and ends the recording. */
    if (!err)
        writer__flush(store->writer);
    return err;
}

static void mark_end(struct writer *writer, s64 end_ns, const char *reason)
{
    writer__add(writer, &mark_type, &(struct mark_record){end_ns, MARK_END, reason});
}

/*
 * In a segment of its own, since the first may end in half a chunk. The run ends where the records
 * stop being whole, so that what is missing lowers no rate.
 */
static void record_failure(struct store *store, s64 end_ns, struct writer_loss loss,
                           const char *failure)
{
    s64 whole_ns = MIN(MAX(loss.whole_until_ns - store->start_ns, 0), store->run_ns);
    struct writer *writer;

    if (writer__open(store->dir.fd, WRITER_LIVE, &writer))
        return;
    facts__write(writer, store->options);
    record__number_fact(writer, RUN_END_FACT, whole_ns);
    record__tally(writer, "lost_unwritten_records", loss.records);
    record__note(writer, NOTE_WARNING, "result", "recording stopped early, after %s: %s",
                 units__duration(whole_ns).text, failure);
    mark_end(writer, end_ns, failure);
    free_reserve(store);
    writer__close(writer, writer__begin(writer, store->start_ns, store->start_wall_ns));
}

void store__end_run(struct store *store, s64 now_ns)
{
    store->run_ns = now_ns - store->start_ns;
    record__number_fact(store->writer, RUN_END_FACT, store->run_ns);
}

int store__finish(struct store *store, s64 end_ns, const char *reason)
{
    char failure[512];

    /* The mark goes last, so that a result which has it has everything. */
    writer__flush(store->writer);
    struct writer_loss loss = writer__loss(store->writer);

    mark_end(store->writer, end_ns, reason);
    int err = writer__close(store->writer, 0);

    store->writer = NULL;
    if (err) {
        snprintf(failure, sizeof(failure), "%s", error__text());
        record_failure(store, end_ns, loss, failure);
        error__set("%s: %s", store->dir.path, failure);
    }
    free_reserve(store);
    return err;
}

void store__abandon(struct store *store, const char *reason)
{
    if (!store->writer)
        return;
    if (!store->begun) {
        store__close(store);
        return;
    }
    record__note(store->writer, NOTE_WARNING, "result",
                 "%s; the last stacks, sums and requests are missing", reason);
    mark_end(store->writer, clock__now(), reason);
    writer__flush(store->writer);
}

void store__close(struct store *store)
{
    if (!store->options)
        return;
    writer__close(store->writer, 0);
    free_reserve(store);
    if (store->claim_fd >= 0) {
        if (!store->begun)
            last_run__disclaim(&store->dir);
        close(store->claim_fd);
    }
    result_dir__discard(&store->dir);
    *store = (struct store){0};
}
