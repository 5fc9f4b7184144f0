#include "collect/collectors.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "probe/containers.h"
#include "probe/probe.h"
#include "probe/trigger.h"
#include "result/held_ids.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "stacks/stacks.h"

/* Ids that nobody holds, such as those in rings and sums, reach the writer within this time. */
#define IN_TRANSIT_NS (2 * NS_PER_S)

/* Why something failed, kept while later calls overwrite the message. */
struct reason {
    int err;
    char text[1024];
};

static void keep_reason(struct reason *reason, int err)
{
    reason->err = err;
    snprintf(reason->text, sizeof(reason->text), "%s", err ? error__text() : "");
}

static bool is_essential(const struct collector *collector, const struct collect_options *options)
{
    return collector->essential && collector->essential(options);
}

static bool is_too_costly(const struct collector *collector, const struct collect_options *options)
{
    return collector->costly && collect_options__is_lean(options);
}

static bool is_wanted(const struct collector *collector, const struct collect_options *options)
{
    return collector->wanted(options) && !is_too_costly(collector, options) &&
           (!options->essentials_only || is_essential(collector, options));
}

/* Calls can come several times as fast as requests. */
static u64 ring_bytes(const struct collect_options *options)
{
    return options->buffer_bytes ?: probe__usual_ring_bytes() << (options->calls == CALLS_TRACE);
}

static int open_probe(struct collector_env *env, const struct collector *const *table)
{
    for (; *table; table++) {
        if ((*table)->bpf == BPF_UNUSED || !is_wanted(*table, env->options))
            continue;
        int err = probe__usable();

        return err ? err
                   : probe__open(env->writer, ring_bytes(env->options),
                                 collect_options__is_lean(env->options), &env->probe);
    }
    return 0;
}

static int open_stacks(struct collector_env *env)
{
    struct stacks_options options = {!env->options->no_source, env->uid, env->gid,
                                     collect_options__is_lean(env->options),
                                     env->probe && env->options->calls != CALLS_NONE};

    return stacks__open(env->writer, env->probe, &options, &env->stacks);
}

/* Returns 0 if collection can go on without the collector. */
static int drop(struct collector_env *env, const struct collector *collector, int err)
{
    if (err == -EINVAL || is_essential(collector, env->options))
        return fail_within(err, "cannot record %s", collector->name);
    record__note(env->writer, NOTE_UNAVAILABLE, collector->name, "%s", error__text());
    return 0;
}

static int open_one(struct collectors *set, const struct collector *collector,
                    const struct reason *no_bpf)
{
    struct running_collector running = {.collector = collector};

    if (vec_reserve(&set->running, set->running.count + 1))
        return -ENOMEM;
    log__progress("preparing to record %s", collector->name);
    int err = collector->bpf == BPF_NEEDED && no_bpf->err
                  ? fail(-ENOTSUP, "%s", no_bpf->text)
                  : collector->open(&set->env, &running.self);

    return err ? drop(&set->env, collector, err) : vec_push(&set->running, running);
}

int collectors__open(struct collectors *set, const struct collector *const *table)
{
    struct reason no_bpf;

    keep_reason(&no_bpf, open_probe(&set->env, table));
    if (no_bpf.err)
        set->env.probe = NULL;
    int err =
        containers__open(set->env.writer, set->env.probe, &set->env.containers) ?: open_stacks(&set->env)
            ?: trigger__open(set->env.options, set->env.writer, set->env.probe, &set->env.trigger);

    for (; *table && !err; table++) {
        if (is_wanted(*table, set->env.options))
            err = open_one(set, *table, &no_bpf);
        else if (is_too_costly(*table, set->env.options))
            record__note(set->env.writer, NOTE_UNAVAILABLE, (*table)->name, LEFT_OUT_BY_MONITOR);
    }
    if (collect_options__is_lean(set->env.options))
        record__note(set->env.writer, NOTE_UNAVAILABLE, KERNEL_STACKS_TOPIC, LEFT_OUT_BY_MONITOR);
    else if (!err && set->env.probe)
        stacks__prepare(set->env.stacks);
    if (set->env.probe)
        probe__await_load(set->env.probe);
    log__progress_end();
    return err;
}

static void close_one(struct running_collector *running)
{
    if (running->collector->close)
        running->collector->close(running->self);
}

int collectors__start(struct collectors *set)
{
    for (size_t i = 0; i < set->running.count;) {
        struct running_collector *running = &set->running.items[i];
        int err = running->collector->start ? running->collector->start(running->self) : 0;

        if (!err) {
            i++;
            continue;
        }
        err = drop(&set->env, running->collector, err);
        if (err)
            return err;
        close_one(running);
        memmove(running, running + 1, (--set->running.count - i) * sizeof(*running));
    }
    if (set->env.probe)
        probe__end_loading();
    return 0;
}

static void switch_collectors(struct collectors *set, bool on)
{
    vec_each(running, &set->running) {
        if (running->collector->set_recording)
            running->collector->set_recording(running->self, on);
    }
}

void collectors__set_recording(struct collectors *set, bool on)
{
    if (set->env.probe)
        probe__set_recording(set->env.probe, on);
    switch_collectors(set, on);
}

void collectors__end_run(struct collectors *set)
{
    if (set->env.probe)
        probe__end_run(set->env.probe);
    switch_collectors(set, false);
}

static void hold_ids(struct collectors *set)
{
    struct held_ids held = HELD_IDS;

    stacks__hold(set->env.stacks, &held);
    vec_each(running, &set->running) {
        if (running->collector->hold)
            running->collector->hold(running->self, &held);
    }
    writer__hold(set->env.writer, &held);
}

void collectors__tick(struct collectors *set, s64 now_ns)
{
    /* Asked before the drain, which has the kernel stop handing out the old ids. */
    bool forgot = writer__has_forgotten(set->env.writer, NULL, &set->era);

    if (set->env.probe)
        probe__drain(set->env.probe);
    if (forgot) {
        hold_ids(set);
        set->may_forget_ns = now_ns + IN_TRANSIT_NS;
    } else if (set->may_forget_ns && now_ns >= set->may_forget_ns) {
        writer__may_forget(set->env.writer);
        set->may_forget_ns = 0;
    }
    vec_each(running, &set->running) {
        if (running->collector->tick)
            running->collector->tick(running->self, now_ns);
    }
}

s64 collectors__next_tick(const struct collectors *set, s64 latest_ns)
{
    vec_each(running, &set->running) {
        s64 due_ns =
            running->collector->next_tick ? running->collector->next_tick(running->self) : 0;

        latest_ns = MIN(latest_ns, due_ns ?: latest_ns);
    }
    return latest_ns;
}

void collectors__look(struct collectors *set, s64 now_ns, bool all)
{
    vec_each(running, &set->running) {
        if (running->collector->find_stuck)
            running->collector->find_stuck(running->self, now_ns, all);
    }
}

bool collectors__settling(struct collectors *set, s64 waited_ns)
{
    bool any = false;

    vec_each(running, &set->running) {
        if (running->collector->settling)
            any |= running->collector->settling(running->self, waited_ns);
    }
    return any;
}

void collectors__write_tallies(struct collectors *set)
{
    if (set->env.probe)
        probe__write_tallies(set->env.probe);
}

void collectors__stop(struct collectors *set)
{
    if (set->env.probe)
        probe__drain(set->env.probe);
    vec_each(running, &set->running) {
        if (running->collector->stop)
            running->collector->stop(running->self);
    }
    trigger__settle(set->env.trigger, INT64_MAX);
    collectors__write_tallies(set);
}

void collectors__close(struct collectors *set)
{
    struct collector_env *env = &set->env;

    while (set->running.count)
        close_one(&set->running.items[--set->running.count]);
    vec_free(&set->running);
    stacks__close(env->stacks);
    containers__close(env->containers);
    probe__close(env->probe);
    trigger__close(env->trigger);
    env->trigger = NULL;
    env->stacks = NULL;
    env->containers = NULL;
    env->probe = NULL;
    vec_each(variable, &env->launch_variables)
        free(*variable);
    vec_free(&env->launch_variables);
    vec_free(&env->launch_fds);
    vec_free(&env->attached);
}
