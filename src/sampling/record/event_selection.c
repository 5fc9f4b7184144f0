#include "sampling/record/event_selection.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "platform/perf.h"
#include "result/records/core.h"

/* Not round, so that samples do not fall in step with a program's own timers. */
#define HOTSPOTS_HZ 997
#define BACKGROUND_HZ 97
#define TRIAL_PERIOD (1 << 30)

static int explain(const struct event *event, int err)
{
    s64 level;

    if (err == -EACCES || err == -EPERM) {
        if (!file__read_number(&level, "/proc/sys/kernel/perf_event_paranoid") && level > 0)
            return fail(err, "kernel.perf_event_paranoid is %lld, which forbids it; run with sudo",
                        level);
        return fail(err, "perf_event_open is forbidden here; a container needs CAP_PERFMON");
    }
    if (event__is_hardware(event) && (err == -ENOENT || err == -ENODEV || err == -EOPNOTSUPP))
        return fail(err, "this machine has no PMU that offers it");
    return fail(err == -EINVAL ? -ENOTSUP : err, "perf_event_open: %s", strerror(-err));
}

/* Some hypervisors show a PMU whose counters stand still. */
static bool stands_still(int fd)
{
    struct perf_reading reading;

    for (volatile int i = 0; i < 10000; i++)
        ;
    return !perf__read(fd, &reading) && reading.running_ns && !reading.count;
}

int event__try(struct event *event)
{
    struct perf_event_attr attr = event->attr;

    attr.read_format = PERF_READING_FORMAT;
    attr.freq = attr.precise_ip = 0;
    attr.sample_period = TRIAL_PERIOD;
    int fd = perf__open(&attr, 0, -1);

    if ((fd == -EACCES || fd == -EPERM) && !attr.exclude_user) {
        attr.exclude_kernel = event->attr.exclude_kernel = 1;
        fd = perf__open(&attr, 0, -1);
    }
    if (fd == -EOPNOTSUPP || fd == -EINVAL) {
        attr.sample_period = 0;
        fd = perf__open(&attr, 0, -1);
        event->flags |= PMU_EVENT_COUNT_ONLY;
    }
    if (fd < 0)
        return explain(event, fd);
    bool dead = (event->measure == MEASURE_CYCLES || event->measure == MEASURE_INSTRUCTIONS) &&
                !attr.exclude_user && stands_still(fd);

    close(fd);
    if (attr.exclude_kernel)
        event->flags |= PMU_EVENT_USER_ONLY;
    return dead ? fail(-ENOTSUP, "this machine's PMU does not count it") : 0;
}

static int add(struct event_selection *selection, const char *name, u8 flags)
{
    if (selection->count == MAX_EVENTS)
        return fail(-EINVAL, "at most %d events can be recorded at once", MAX_EVENTS - 1);
    for (size_t i = 0; i < selection->count; i++) {
        if (!strcmp(selection->events[i].name, name))
            return 0;
    }
    int err = event__encode(&selection->events[selection->count], name);

    if (!err)
        selection->events[selection->count++].flags = flags;
    return err;
}

/* Each -e may hold several names, as perf's does. */
static int add_named(struct event_selection *selection, const struct collect_options *options)
{
    char name[EVENT_NAME_BYTES + 1];

    vec_each(list, &options->events) {
        for (const char *at = *list;; at++) {
            size_t length = strcspn(at, ",");

            snprintf(name, sizeof(name), "%.*s", (int)length, at);
            int err =
                length ? add(selection, name, 0) : fail(-EINVAL, "an event has an empty name");

            if (err)
                return err;
            at += length;
            if (!*at)
                break;
        }
    }
    return 0;
}

static bool samples(const struct event *event)
{
    return !(event->flags & (PMU_EVENT_UNAVAILABLE | PMU_EVENT_COUNT_ONLY));
}

static void try_all(struct event_selection *selection, const struct collect_options *options,
                    struct writer *writer)
{
    for (struct event *event = selection->events; event < selection->events + selection->count;
         event++) {
        int err = options->software_sampling && event__is_hardware(event)
                      ? fail(-ENOTSUP, "sampling-mode is sw")
                      : event__try(event);

        if (!err)
            continue;
        event->flags |= PMU_EVENT_UNAVAILABLE;
        record__note(writer, NOTE_UNAVAILABLE, event->name, "%s", error__text());
    }
}

/* Leaves the selection empty where cycles cannot be sampled. */
static int add_defaults(struct event_selection *selection, const struct collect_options *options,
                        struct writer *writer)
{
    int err = add(selection, "cycles", 0), refusal = err ? 0 : event__try(&selection->events[0]);

    if (err || refusal || !samples(&selection->events[0])) {
        selection->count = 0;
        if (!err && refusal != -EACCES && refusal != -EPERM)
            record__note(writer, NOTE_UNAVAILABLE, PMU_TOPIC,
                         "no PMU here can sample, so a timer (cpu-clock) does");
        return err;
    }
    if (options->analysis != ANALYSIS_HOTSPOTS)
        return 0;
    err = add(selection, "instructions", PMU_EVENT_AUXILIARY);
    err = err ? err : add(selection, "cache-misses", PMU_EVENT_AUXILIARY);
    if (!err)
        try_all(selection, options, writer);
    return err;
}

static int add_timer_if_needed(struct event_selection *selection)
{
    size_t count = selection->count;

    for (size_t i = 0; i < count; i++) {
        if (samples(&selection->events[i]))
            return 0;
    }
    int err = add(selection, "cpu-clock", 0);

    return err ? err : event__try(&selection->events[selection->count - 1]);
}

static void set_rates(struct event_selection *selection, const struct collect_options *options,
                      struct writer *writer)
{
    bool background = options->analysis != ANALYSIS_HOTSPOTS;
    s64 most, hertz = background ? BACKGROUND_HZ : HOTSPOTS_HZ;

    if (options->frequency)
        hertz = options->frequency;
    if (!file__read_number(&most, "/proc/sys/kernel/perf_event_max_sample_rate") && hertz > most) {
        record__note(writer, NOTE_WARNING, SAMPLES_TOPIC,
                     "taken at %lld Hz, not %lld: kernel.perf_event_max_sample_rate is the limit",
                     most, hertz);
        hertz = most;
    }
    for (struct event *event = selection->events; event < selection->events + selection->count;
         event++) {
        if (!samples(event)) {
            event->attr.freq = event->attr.precise_ip = 0;
            event->attr.sample_period = 0;
        } else if (!event->attr.sample_period) {
            event->attr.freq = 1;
            event->attr.sample_freq = hertz;
        }
        /* It costs more for each sample, and the counters that offer it are few. */
        if (samples(event) && event__is_hardware(event) && !background &&
            !(event->flags & PMU_EVENT_AUXILIARY) && !strcasestr(event->name, ":precise"))
            event->attr.precise_ip = 2;
    }
}

int event_selection__make(struct event_selection *selection, const struct collect_options *options,
                          struct writer *writer)
{
    int err = add_named(selection, options);

    if (!err && selection->count)
        try_all(selection, options, writer);
    else if (!err && !options->software_sampling)
        err = add_defaults(selection, options, writer);
    err = err ? err : add_timer_if_needed(selection);
    if (!err)
        set_rates(selection, options, writer);
    return err;
}
