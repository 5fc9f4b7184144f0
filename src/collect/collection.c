#include "collect/collection.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "collect/collectors.h"
#include "collect/control.h"
#include "collect/custom.h"
#include "collect/doze.h"
#include "collect/facts.h"
#include "collect/hotplug.h"
#include "collect/intervals.h"
#include "collect/own_cost.h"
#include "collect/service/saving.h"
#include "collect/store.h"
#include "collect/targets.h"
#include "platform/file_worker.h"
#include "probe/trigger.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "stacks/stacks.h"

/* Ahead of the targets, so that a busy machine does not make the rings overflow. */
#define OWN_NICE (-10)
/* A command that got the same signal as platio has this long to end while it is still recorded. */
#define SIGNAL_GRACE_NS NS_PER_S
#define ECHO_NS (100 * NS_PER_MS)
/* Past this, the result begins without waiting to learn whether the command can be run. */
#define EXEC_PATIENCE_NS NS_PER_S
#define LOOK_INTERVAL_NS (250 * NS_PER_MS)

struct collection {
    struct collect_options options;
    struct inherited inherited;
    struct store store;
    struct collectors collectors;
    struct targets targets;
    struct hotplug hotplug;
    struct intervals *intervals;
    struct control *control;
    struct custom *custom;
    struct saving *saving;
    struct own_cost cost;
    struct doze *doze; /* NULL if it never dozes */

    bool paused;
    s64 resume_ns, next_second_ns, next_look_ns;
    s64 triggered_ns;          /* when --stop-on-slow fired, or 0 */
    struct stop_signal signal; /* the latest */
    s64 signal_ns;             /* of the first */
    const char *end_reason;    /* NULL while the run goes on */
    s64 run_end_ns;
    u64 memory_failures; /* those that are in the result */
    bool hurry;          /* do not wait for the collectors to settle */
};

/* The pending message, kept while cleaning up overwrites it. */
struct saved_error {
    char text[2048];
};

static struct saved_error save_error(void)
{
    struct saved_error saved;

    snprintf(saved.text, sizeof(saved.text), "%s", error__text());
    return saved;
}

/* The one that has a result open. */
static struct collection *current;

/*
 * libdw, libpci and libiberty call exit(1) when they run out of memory, on any thread. That status
 * could be the command's, and the result would seem to have been killed.
 */
static void leave_result_at_exit(void)
{
    static const char reason[] = "a library ended platio, as it does when memory runs out";

    if (!current)
        return;
    log__error("%s", reason);
    if (!current->store.begun)
        control__close(current->control);
    store__abandon(&current->store, reason);
    _exit(STATUS_PLATIO_FAILED);
}

static int open_parts(struct collection *collection)
{
    struct collect_options *options = &collection->options;
    struct user owner = user__invoking();
    int err = targets__find(&collection->targets, options);

    if (options->cgroup)
        options->cgroup = collection->targets.attachment.cgroup;
    if (!err)
        err =
            saving__open(options, &collection->inherited, &collection->store, &collection->saving);
    if (!err)
        err = store__open(&collection->store, options, owner);
    if (!err)
        err = hotplug__open(&collection->hotplug, options, collection->store.writer);
    if (!err)
        err = intervals__open(options, owner, collection->store.writer, &collection->intervals);
    if (err)
        return err;
    if (control__open(&collection->store.dir, owner.uid, &collection->control))
        log__warn("`platio control` cannot reach this collection: %s", error__text());
    collection->collectors.env = (struct collector_env){
        .options = options, .writer = collection->store.writer, .uid = owner.uid, .gid = owner.gid};
    return collectors__open(&collection->collectors, collector_table);
}

int collection__open(const struct collect_options *options, struct job_host *job,
                     struct collection **result)
{
    struct collection *collection = calloc(1, sizeof(*collection));

    if (!collection)
        return fail_memory();
    collection->options = *options;
    collection->targets.job = job;
    current = collection;
    atexit(leave_result_at_exit);
    int err = inherited__take(&collection->inherited);

    if (!err)
        err = open_parts(collection);
    if (err)
        collection__close(collection);
    else
        *result = collection;
    return err;
}

static void start_custom(struct collection *collection)
{
    const struct collector_env *env = &collection->collectors.env;
    pid_t target = env->launched || !env->attached.count ? env->launched : env->attached.items[0];

    if (custom__open(collection->options.custom_collector, target, &collection->store.dir,
                     env->writer, &collection->inherited, &collection->custom))
        log__warn("cannot run the custom collector: %s", error__text());
    custom__tell(collection->custom, "start");
    if (collection->options.start_paused)
        custom__tell(collection->custom, "pause");
    custom__wait(collection->custom);
}

static void start_recording(struct collection *collection)
{
    struct store *store = &collection->store;
    const struct collector_env *env = &collection->collectors.env;

    /* Ranks and custom collectors are served by polling. */
    if (collect_options__is_lean(env->options) && !collection->targets.job && !collection->custom)
        collection->doze = doze__open(env->probe, &collection->inherited.stop_signals,
                                      control__listener(collection->control));
    own_cost__start(&collection->cost, env);
    store__start_clock(store);
    collection->next_second_ns = store->start_ns + NS_PER_S;
    collection->paused = collection->options.start_paused;
    if (collection->options.resume_after_ns)
        collection->resume_ns = store->start_ns + collection->options.resume_after_ns;
    if (collection->paused)
        writer__add(store->writer, &mark_type,
                    &(struct mark_record){store->start_ns, MARK_PAUSE, ""});
    else
        collectors__set_recording(&collection->collectors, true);
}

static int await_exec(struct collection *collection)
{
    struct launch *command = &collection->targets.command;
    int done = !command->pid;

    while (!done && clock__now() - collection->store.start_ns < EXEC_PATIENCE_NS) {
        done = launch__await_exec(command, COLLECTION_TICK_NS);
        collectors__tick(&collection->collectors, clock__now());
    }
    return done < 0 ? launch__await_exec(command, 0) : 0;
}

static void stop_collectors(struct collection *collection)
{
    if (!collection->paused)
        collectors__set_recording(&collection->collectors, false);
    collectors__stop(&collection->collectors);
    targets__stop(&collection->targets);
}

int collection__start(struct collection *collection)
{
    int err =
        targets__hold(&collection->targets, &collection->collectors.env, &collection->inherited);

    if (!err && collection->options.custom_collector)
        start_custom(collection);
    if (!err)
        collection->signal = inherited__next_signal(&collection->inherited, 0);
    if (collection->signal.number)
        err = fail(-EINTR, "interrupted before recording began");
    if (!err)
        err = collectors__start(&collection->collectors);
    if (err)
        return err;
    setpriority(PRIO_PROCESS, 0, MIN(collection->inherited.nice, OWN_NICE));
    start_recording(collection);
    targets__release(&collection->targets);
    err = await_exec(collection);
    if (!err)
        err = store__begin(&collection->store);
    if (err) {
        struct saved_error saved = save_error();

        stop_collectors(collection);
        error__set("%s", saved.text);
    }
    return err;
}

int collection__start_status(const struct collection *collection)
{
    if (collection->signal.number)
        return STATUS_SIGNAL_BASE + collection->signal.number;
    return collection->targets.command.exec_error ? collection->targets.command.status : 0;
}

/* The reason, a literal, reads like "the duration was reached". */
static void stop_run(struct collection *collection, const char *reason)
{
    if (collection->end_reason)
        return;
    collection->end_reason = reason;
    collection->run_end_ns = clock__now();
    store__end_run(&collection->store, collection->run_end_ns);
    if (!collection->paused)
        collectors__end_run(&collection->collectors);
}

static void set_paused(struct collection *collection, bool paused)
{
    collection->resume_ns = 0;
    if (paused == collection->paused || collection->end_reason)
        return;
    collection->paused = paused;
    /* Each mark lies outside the stretch that is recorded. */
    if (!paused)
        record__mark(collection->store.writer, MARK_RESUME, "");
    collectors__set_recording(&collection->collectors, !paused);
    if (paused)
        record__mark(collection->store.writer, MARK_PAUSE, "");
    custom__tell(collection->custom, paused ? "pause" : "resume");
}

static void describe(const struct collection *collection, char text[MESSAGE_TEXT_BYTES])
{
    const char *state = collection->paused ? "paused" : "recording";

    snprintf(text, MESSAGE_TEXT_BYTES, "%s: %s since the start, %s written",
             collection->end_reason ? "ending" : state,
             units__duration(clock__now() - collection->store.start_ns).text,
             units__size((double)writer__size(collection->store.writer)).text);
}

static int take_command(void *context, enum control_command command, const char *text,
                        char answer[MESSAGE_TEXT_BYTES])
{
    struct collection *collection = context;

    if (command == CONTROL_PAUSE || command == CONTROL_RESUME)
        set_paused(collection, command == CONTROL_PAUSE);
    else if (command == CONTROL_STOP)
        stop_run(collection, "stopped by `platio control`");
    else if (command == CONTROL_MARK)
        record__mark(collection->store.writer, MARK_USER, text);
    else if (command == CONTROL_STATUS)
        describe(collection, answer);
    else
        return fail(-EINVAL, "the collection does not know that command");
    return 0;
}

static void take_signal(struct collection *collection, struct stop_signal signal, s64 now)
{
    if (!collection->signal.number)
        collection->signal_ns = now;
    collection->signal = signal;
    /* timeout(1) and sudo send one signal twice; a later one is from someone who will not wait. */
    collection->hurry |= collection->end_reason ? now - collection->run_end_ns > ECHO_NS
                                                : now - collection->signal_ns > ECHO_NS;
}

static void check_limits(struct collection *collection, s64 now)
{
    const struct collect_options *options = &collection->options;
    struct writer *writer = collection->store.writer;
    s64 elapsed = now - collection->store.start_ns;

    if (writer__status(writer)) {
        stop_run(collection, "the result could not be written");
        collection->hurry = true;
    } else if (options->max_size && writer__size(writer) >= options->max_size) {
        record__note(writer, NOTE_WARNING, "result",
                     "recording stopped early, after %s: the size limit of %s was reached",
                     units__duration(elapsed).text, units__size((double)options->max_size).text);
        stop_run(collection, "the size limit was reached");
        collection->hurry = true;
    } else if (options->duration_ns && elapsed >= options->duration_ns) {
        stop_run(collection, "the duration was reached");
    } else if (collection->triggered_ns &&
               now - collection->triggered_ns >= options->stop_delay_ns) {
        stop_run(collection, "a slow request was caught");
    }
}

static void check_for_end(struct collection *collection, s64 now)
{
    bool ended = collection->targets.ended;

    if (collection->signal.number &&
        (ended || collection->hurry || !collection->targets.command.pid ||
         now - collection->signal_ns >= SIGNAL_GRACE_NS))
        stop_run(collection, "interrupted");
    if (ended)
        stop_run(collection, "the target ended");
    check_limits(collection, now);
}

/* Whatever was being stored is missing: an event, a name, a frame or a sum. */
static void write_memory_failures(struct collection *collection)
{
    u64 failures = error__memory_failures();

    record__tally(collection->store.writer, "lost_for_want_of_memory",
                  failures - collection->memory_failures);
    collection->memory_failures = failures;
}

static void each_second(struct collection *collection)
{
    s64 now, wall;

    collectors__write_tallies(&collection->collectors);
    write_memory_failures(collection);
    hotplug__check(&collection->hotplug, collection->store.writer, false);
    /* A paused flight recorder removes nothing, so it must not grow. */
    if (!collection->paused || !collect_options__rotates(&collection->options)) {
        facts__write_clocks(collection->store.writer, &now, &wall);
        own_cost__write(&collection->cost);
    }
    collection->next_second_ns = clock__now() + NS_PER_S;
}

static void show_progress(const struct collection *collection, s64 now)
{
    char text[MESSAGE_TEXT_BYTES];

    /* A command has the terminal to itself while it runs. */
    if (collection->end_reason && now - collection->run_end_ns > 200 * NS_PER_MS) {
        log__progress("waiting for the last I/O to finish");
    } else if (!collection->options.command) {
        describe(collection, text);
        log__progress("%s", text);
    }
}

static void look(struct collection *collection, s64 now, bool all)
{
    collectors__look(&collection->collectors, now, all);
    own_cost__keep_ceiling(&collection->cost);
    collection->next_look_ns = now + LOOK_INTERVAL_NS;
}

static void watch_for_stalls(struct collection *collection, s64 now)
{
    struct trigger *trigger = collection->collectors.env.trigger;

    if (!collection->end_reason &&
        (trigger__wants_look(trigger) || now >= collection->next_look_ns))
        look(collection, now, false);
    if (trigger__settle(trigger, now) && !collection->triggered_ns && !collection->saving)
        collection->triggered_ns = now;
    if (!collection->end_reason && saving__tick(collection->saving, trigger, now,
                                                collection->next_look_ns - LOOK_INTERVAL_NS)) {
        each_second(collection);
        saving__save(collection->saving, clock__now());
    }
}

static enum store_hold store_hold(const struct collection *collection)
{
    if (collection->paused || collection->triggered_ns || collection->end_reason)
        return STORE_HOLDS;
    return saving__is_pending(collection->saving) ? STORE_POSTPONES : STORE_ROTATES;
}

/* Returns false if it did not wait. */
static bool doze(struct collection *collection)
{
    s64 until_ns = collectors__next_tick(&collection->collectors, collection->next_look_ns);

    if (collection->end_reason || collection->signal.number || collection->triggered_ns ||
        control__has_clients(collection->control))
        return false;
    if (collection->resume_ns)
        until_ns = MIN(until_ns, collection->resume_ns);
    if (collection->options.duration_ns)
        until_ns = MIN(until_ns, collection->store.start_ns + collection->options.duration_ns);
    return doze__until(collection->doze, until_ns);
}

bool collection__step(struct collection *collection, s64 wait_ns)
{
    struct stop_signal signal =
        inherited__next_signal(&collection->inherited, doze(collection) ? 0 : wait_ns);
    s64 now = clock__now();

    if (signal.number)
        take_signal(collection, signal, now);
    /* First, since a tick can be slow, and the run ends when the exit is seen. */
    targets__poll(&collection->targets, &collection->collectors.env, now);
    collectors__tick(&collection->collectors, now);
    watch_for_stalls(collection, now);
    store__tick(&collection->store, now, store_hold(collection));
    control__serve(collection->control, take_command, collection);
    custom__tick(collection->custom);
    if (collection->resume_ns && now >= collection->resume_ns)
        set_paused(collection, false);
    if (now >= collection->next_second_ns)
        each_second(collection);
    check_for_end(collection, now);
    show_progress(collection, now);
    if (!collection->end_reason)
        return true;
    if (collection->signal.number)
        file_worker__hurry();
    return !collection->hurry &&
           collectors__settling(&collection->collectors, clock__now() - collection->run_end_ns);
}

s64 collection__snapshot(struct collection *collection)
{
    s64 now = clock__now();

    collectors__tick(&collection->collectors, now);
    look(collection, now, true);
    return now + 1 - collection->store.start_ns;
}

int collection__publish(struct collection *collection)
{
    s64 now, wall;

    /* Rates are taken up to the last record, so an idle stretch needs one too. */
    facts__write_clocks(collection->store.writer, &now, &wall);
    return writer__flush(collection->store.writer);
}

static void stop_custom(struct collection *collection)
{
    custom__tell(collection->custom, "stop");
    custom__wait(collection->custom);
    custom__close(collection->custom);
    collection->custom = NULL;
}

int collection__finish(struct collection *collection)
{
    s64 end_ns, wall_ns;

    stop_run(collection, "stopped");
    targets__note_absence(&collection->targets, &collection->collectors.env);
    stop_collectors(collection);
    facts__write_clocks(collection->store.writer, &end_ns, &wall_ns);
    hotplug__check(&collection->hotplug, collection->store.writer, true);
    setpriority(PRIO_PROCESS, 0, collection->inherited.nice);
    stop_custom(collection);
    log__progress("looking up the last symbols");
    stacks__finish(collection->collectors.env.stacks);
    own_cost__write(&collection->cost);
    saving__finish(collection->saving, collection->collectors.env.trigger, end_ns);
    collectors__close(&collection->collectors);
    write_memory_failures(collection);
    log__progress_end();
    current = NULL;
    int err = store__finish(&collection->store, end_ns, collection->end_reason);

    err = err ? err : intervals__finish(collection->intervals);
    control__close(collection->control);
    collection->control = NULL;
    return err;
}

int collection__await_command(struct collection *collection)
{
    struct launch *command = &collection->targets.command;
    struct stop_signal signal = collection->signal;

    if (!command->pid || command->held || command->exec_error)
        return command->status;
    for (bool told = false; !launch__poll(command); told = true) {
        if (signal.number && !signal.from_terminal) {
            log__warn("%s (pid %d) is left running", command->name, command->pid);
            return STATUS_SIGNAL_BASE + signal.number;
        }
        if (!told)
            log__info("recording is over; waiting for %s (pid %d)", command->name, command->pid);
        signal = inherited__next_signal(&collection->inherited, NS_PER_S);
    }
    return command->status;
}

/* Signals stay blocked: one that is pending would otherwise replace the exit status. */
void collection__close(struct collection *collection)
{
    if (!collection)
        return;
    struct saved_error saved = save_error();

    current = NULL;
    stop_custom(collection);
    targets__stop(&collection->targets);
    collectors__close(&collection->collectors);
    targets__free(&collection->targets);
    doze__close(collection->doze);
    control__close(collection->control);
    saving__close(collection->saving);
    hotplug__free(&collection->hotplug);
    store__close(&collection->store);
    intervals__close(collection->intervals);
    inherited__free(&collection->inherited);
    free(collection);
    error__set("%s", saved.text);
}

const char *collection__path(const struct collection *collection)
{
    return collection->store.dir.path;
}

const char *collection__end_reason(const struct collection *collection)
{
    return collection->end_reason;
}

bool collection__command_runs(const struct collection *collection)
{
    const struct launch *command = &collection->targets.command;

    return command->pid && !command->held && !command->exec_error && !command->ended;
}
