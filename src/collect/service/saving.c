#include "collect/service/saving.h"

#include "base/clock.h"
#include "base/log.h"
#include "result/records/core.h"
#include "result/writer.h"

/* No look at threads comes later than this after the one before. */
#define QUIET_NS NS_PER_S
/* A stall that goes on is saved as it stands. */
#define LONGEST_STALL_NS (30 * NS_PER_S)
/* For --save-every to allow a save, or for the last one to be written. */
#define LONGEST_WAIT_NS (120 * NS_PER_S)

struct saving {
    const struct collect_options *options;
    struct store *store;
    struct saver *saver;

    s64 stalled_ns;          /* when the stall that goes on was noticed; or 0 */
    struct incident pending; /* its count is 0 if there is none */
    s64 pending_ns;          /* when that was noticed */
    u32 pending_part;        /* the store's newest then */
    s64 allowed_ns;          /* the earliest time for a save */
    struct save_counts tallied;
};

int saving__open(const struct collect_options *options, const struct inherited *inherited,
                 struct store *store, struct saving **result)
{
    if (!options->save_on_slow_ns)
        return 0;
    struct saving *saving = *result = calloc(1, sizeof(*saving));

    if (!saving)
        return fail_memory();
    saving->options = options;
    saving->store = store;
    return saver__open(options, inherited, store, &saving->saver);
}

static void write_tallies(struct saving *saving)
{
    struct save_counts now = saver__counts(saving->saver), before = saving->tallied;
    struct writer *writer = saving->store->writer;

    record__tally(writer, "unsaved_incidents", now.unsaved - before.unsaved);
    record__tally(writer, "saved_results", now.saved - before.saved);
    record__tally(writer, "failed_saves", now.failed_saves - before.failed_saves);
    record__tally(writer, "failed_save_commands", now.failed_commands - before.failed_commands);
    record__tally(writer, "removed_results", now.removed - before.removed);
    saving->tallied = now;
}

static void begin_stall(struct saving *saving, const struct stall *stall, s64 now_ns)
{
    saving->stalled_ns = now_ns;
    saving->pending.goes_on = true;
    if (saving->pending.count++)
        return;
    saving->pending.stall = *stall;
    saving->pending.wall_ns = clock__read(CLOCK_REALTIME) - (clock__now() - stall->start_ns);
    saving->pending_ns = now_ns;
    saving->pending_part = saving->store->parts;
    saver__expect(saving->saver, &saving->pending);
}

/* --keep-size removes parts whatever is pending. The stall may have begun a part earlier. */
static bool is_about_to_go(const struct saving *saving)
{
    return saving->store->parts - saving->pending_part >= WHOLE_PARTS - 2;
}

static void follow_stall(struct saving *saving, struct trigger *trigger, s64 now_ns, s64 looked_ns)
{
    const struct stall *stall = trigger__stall(trigger);

    if (!stall)
        return;
    if (!saving->stalled_ns)
        begin_stall(saving, stall, now_ns);
    saving->pending.goes_on = looked_ns - stall->seen_ns < QUIET_NS;
    if (saving->pending.goes_on && now_ns - saving->stalled_ns < LONGEST_STALL_NS &&
        !is_about_to_go(saving))
        return;
    saving->stalled_ns = 0;
    trigger__rearm(trigger);
}

bool saving__tick(struct saving *saving, struct trigger *trigger, s64 now_ns, s64 looked_ns)
{
    if (!saving)
        return false;
    follow_stall(saving, trigger, now_ns, looked_ns);
    write_tallies(saving);
    if (!saving->pending.count || saving->stalled_ns)
        return false;
    if (now_ns >= saving->allowed_ns && !saver__is_busy(saving->saver))
        return true;
    if (MAX(now_ns, saving->allowed_ns) - saving->pending_ns > LONGEST_WAIT_NS ||
        is_about_to_go(saving)) {
        saver__pass_over(saving->saver, &saving->pending);
        saving->pending.count = 0;
    }
    return false;
}

void saving__save(struct saving *saving, s64 end_ns)
{
    struct snapshot *snapshot;

    snapshot__take(saving->store->writer, saving->store->dir.fd, &snapshot);
    saving->pending.end_ns = end_ns;
    saver__save(saving->saver, snapshot, &saving->pending);
    saving->pending.count = 0;
    saving->allowed_ns = end_ns + saving->options->save_every_ns;
}

bool saving__is_pending(const struct saving *saving)
{
    return saving && saving->pending.count;
}

void saving__finish(struct saving *saving, struct trigger *trigger, s64 end_ns)
{
    if (!saving)
        return;
    const struct stall *stall = trigger__stall(trigger);

    if (stall && !saving->stalled_ns)
        begin_stall(saving, stall, end_ns);
    write_tallies(saving);
    if (saving->pending.count && end_ns >= saving->allowed_ns) {
        /* Whether it was over is unknown, and the records tell of what was still in flight. */
        saving->pending.goes_on &= !stall;
        if (saver__await_idle(saving->saver))
            saving__save(saving, end_ns);
    } else if (saving->pending.count) {
        log__warn("an incident is not saved, as --save-every has not passed; %s has it",
                  saving->store->dir.path);
        record__tally(saving->store->writer, "unsaved_incidents", saving->pending.count);
    }
    saver__stop(saving->saver);
    write_tallies(saving);
}

void saving__close(struct saving *saving)
{
    if (!saving)
        return;
    saver__close(saving->saver);
    free(saving);
}
