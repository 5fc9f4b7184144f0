#include "collect/service/saver.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/units.h"
#include "collect/service/last_run.h"
#include "collect/service/save_commands.h"
#include "result/writer.h"

/* Large debug information is read at idle priority. */
#define NAMES_PATIENCE_NS (20 * NS_PER_S)
#define COMMAND_POLL_NS (100 * NS_PER_MS)
#define LAST_COMMANDS_NS (5 * NS_PER_S)
#define LAST_SAVE_NS (45 * NS_PER_S)
/* Beyond this, a result does not repeat what the last one holds. */
#define LEAST_LEAD_UP_NS (60 * NS_PER_S)

/* What the main thread wants. An incident whose count is 0 is none. */
struct orders {
    struct incident expected, saving;
    struct snapshot *snapshot; /* of `saving` */
    u64 unsaved;
    s64 stop_ns; /* when to stop waiting for commands; 0 while recording goes on */
};

struct saver {
    const struct store *store;
    pthread_t thread;
    bool running;

    /* The thread's, while it runs. */
    struct save_folder folder;
    struct save_commands commands;
    struct save_counts own;
    s64 noted_ns; /* the start of the incident that the live result calls unsaved; or 0 */
    bool keeps_note;
    s64 saved_until_ns;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    struct orders orders;
    bool has_news;
    bool borrows;   /* the thread is using what belongs to the collection */
    bool abandoned; /* it hung, and must not any more */
    struct save_counts shown;
};

static void prune(struct saver *saver)
{
    struct pruned pruned = save_folder__prune(&saver->folder);

    saver->own.removed += pruned.removed;
    saver->own.saved_bytes = pruned.kept_bytes;
}

static void borrow(struct saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    while (saver->abandoned)
        pthread_cond_wait(&saver->changed, &saver->lock);
    saver->borrows = true;
    pthread_mutex_unlock(&saver->lock);
}

static void give_back(struct saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    saver->borrows = false;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
}

static void note_unsaved(struct saver *saver, const struct incident *incident)
{
    s64 start_ns = incident->count ? incident->stall.start_ns : 0;

    if (start_ns == saver->noted_ns || saver->keeps_note)
        return;
    borrow(saver);
    last_run__set_unsaved(&saver->store->dir, incident->count ? incident : NULL);
    give_back(saver);
    saver->noted_ns = start_ns;
}

/* Logs are read more widely than results, so these messages name no file or process. */
static void count_failure(struct saver *saver, const struct incident *incident)
{
    log__warn("cannot save an incident (%s) in %s: %s", incident->stall.kind, saver->folder.path,
              error__text());
    saver->own.failed_saves++;
}

static int save(void *context, const struct snapshot *snapshot, const struct incident *incident)
{
    struct saver *saver = context;
    struct saved_result saved;
    int err = save_folder__add(&saver->folder, snapshot, incident, &saved);

    if (err) {
        count_failure(saver, incident);
        return err;
    }
    saver->own.saved++;
    saver->saved_until_ns = incident->end_ns;
    borrow(saver);
    save_commands__run(&saver->commands, &saved);
    give_back(saver);
    note_unsaved(saver, &(struct incident){0});
    log__info("saved %s: %s", saved.path, incident->stall.kind);
    /* Only now: on a disk that is full, making room first could cost old results and gain none. */
    prune(saver);
    close(saved.pin_fd);
    if (saver->own.saved_bytes > saver->folder.budget_bytes)
        log__warn("saved results take %s, which is more than --save-budget: the newest stays, and "
                  "so does any that --on-save still uses",
                  units__size((double)saver->own.saved_bytes).text);
    return 0;
}

static void save_live(struct saver *saver, struct snapshot *snapshot, struct incident *incident)
{
    note_unsaved(saver, incident);
    borrow(saver);
    long unnamed =
        snapshot ? snapshot__complete(snapshot, clock__now() + NAMES_PATIENCE_NS) : fail_memory();

    give_back(saver);
    incident->unnamed = MAX(unnamed, 0);
    if (unnamed >= 0)
        snapshot__drop_before(
            snapshot, MIN(saver->saved_until_ns, incident->stall.start_ns - LEAST_LEAD_UP_NS));
    else
        count_failure(saver, incident);
    if (unnamed < 0 || save(saver, snapshot, incident)) {
        /* If the recording has failed too, it is about to end, and the next run can try again. */
        borrow(saver);
        saver->keeps_note = writer__status(saver->store->writer);
        give_back(saver);
    }
    snapshot__free(snapshot);
}

static void carry_out(struct saver *saver, struct orders *orders)
{
    if (orders->unsaved > saver->own.unsaved)
        log__warn("an incident is not saved: it came too soon after the last one that was. See "
                  "--save-every");
    saver->own.unsaved = orders->unsaved;
    if (orders->saving.count)
        save_live(saver, orders->snapshot, &orders->saving);
    note_unsaved(saver, &orders->expected);
    if (save_commands__poll(&saver->commands))
        prune(saver);
    saver->own.failed_commands = saver->commands.failures;
}

static void await_news(struct saver *saver)
{
    s64 due_ns = clock__now() + COMMAND_POLL_NS;

    if (saver->has_news)
        return;
    if (saver->commands.running.count)
        pthread_cond_clockwait(&saver->changed, &saver->lock, CLOCK_MONOTONIC,
                               &(struct timespec){due_ns / NS_PER_S, due_ns % NS_PER_S});
    else
        pthread_cond_wait(&saver->changed, &saver->lock);
}

static void *run(void *context)
{
    struct saver *saver = context;

    for (bool done = false; !done;) {
        pthread_mutex_lock(&saver->lock);
        await_news(saver);
        struct orders orders = saver->orders;

        saver->has_news = false;
        pthread_mutex_unlock(&saver->lock);
        carry_out(saver, &orders);
        done = orders.stop_ns && (!saver->commands.running.count || clock__now() >= orders.stop_ns);
        pthread_mutex_lock(&saver->lock);
        if (orders.saving.count)
            saver->orders.saving.count = 0;
        saver->shown = saver->own;
        pthread_cond_broadcast(&saver->changed);
        pthread_mutex_unlock(&saver->lock);
    }
    return NULL;
}

int saver__open(const struct collect_options *options, const struct inherited *inherited,
                const struct store *store, struct saver **result)
{
    struct saver *saver = *result = malloc(sizeof(*saver));
    struct user owner = user__invoking();

    if (!saver)
        return fail_memory();
    *saver = (struct saver){
        .store = store,
        .commands = {options->on_save, inherited},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    int err = save_folder__init(&saver->folder, options, owner);

    if (err)
        return err;
    prune(saver);
    err = last_run__set_aside(options->result_dir, store__tag(options), owner.uid, save, saver);
    if (err)
        return err;
    saver->shown = saver->own;
    err = thread__start(&saver->thread, "platio-save", run, saver);
    saver->running = !err;
    return err;
}

static struct orders *begin_order(struct saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    return &saver->orders;
}

static void end_order(struct saver *saver)
{
    saver->has_news = true;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
}

void saver__expect(struct saver *saver, const struct incident *incident)
{
    begin_order(saver)->expected = *incident;
    end_order(saver);
}

void saver__pass_over(struct saver *saver, const struct incident *incident)
{
    struct orders *orders = begin_order(saver);

    orders->unsaved += incident->count;
    orders->expected.count = 0;
    end_order(saver);
}

void saver__save(struct saver *saver, struct snapshot *snapshot, const struct incident *incident)
{
    struct orders *orders = begin_order(saver);

    orders->saving = *incident;
    orders->snapshot = snapshot;
    orders->expected.count = 0;
    end_order(saver);
}

bool saver__is_busy(struct saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    bool busy = saver->orders.saving.count;

    pthread_mutex_unlock(&saver->lock);
    return busy;
}

struct save_counts saver__counts(struct saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    struct save_counts counts = saver->shown;

    counts.unsaved = saver->orders.unsaved;
    pthread_mutex_unlock(&saver->lock);
    return counts;
}

static struct timespec after(s64 ns)
{
    ns += clock__read(CLOCK_REALTIME);
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

/* So that a folder that hangs does not cost the live result its end. */
static void abandon(struct saver *saver)
{
    log__warn("%s does not answer; what was being saved there is left unfinished",
              saver->folder.path);
    pthread_mutex_lock(&saver->lock);
    saver->abandoned = true;
    while (saver->borrows)
        pthread_cond_wait(&saver->changed, &saver->lock);
    saver->shown.failed_saves += saver->orders.saving.count > 0;
    pthread_mutex_unlock(&saver->lock);
    pthread_detach(saver->thread);
    saver->running = false;
}

bool saver__await_idle(struct saver *saver)
{
    struct timespec deadline = after(LAST_SAVE_NS);
    int err = 0;

    pthread_mutex_lock(&saver->lock);
    while (saver->running && saver->orders.saving.count && !err)
        err = pthread_cond_timedwait(&saver->changed, &saver->lock, &deadline);
    pthread_mutex_unlock(&saver->lock);
    if (err)
        abandon(saver);
    return saver->running;
}

void saver__stop(struct saver *saver)
{
    if (!saver__await_idle(saver))
        return;
    struct timespec deadline = after(LAST_COMMANDS_NS + LAST_SAVE_NS);

    begin_order(saver)->stop_ns = clock__now() + LAST_COMMANDS_NS;
    end_order(saver);
    if (pthread_timedjoin_np(saver->thread, NULL, &deadline))
        abandon(saver);
    saver->running = false;
}

void saver__close(struct saver *saver)
{
    if (!saver)
        return;
    saver__stop(saver);
    if (saver->abandoned)
        return;
    save_commands__free(&saver->commands);
    free(saver);
}
