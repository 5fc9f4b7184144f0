#include "sampling/record/perf_fds.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

typedef VEC(pid_t) thread_list;

/* A process that has ended has no threads. */
static int list_threads(thread_list *threads, pid_t pid)
{
    char path[32];
    int err = 0;

    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *folder = opendir(path);

    if (!folder)
        return 0;
    for (struct dirent *entry; !err && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

        err = tid > 0 ? vec_push(threads, tid) : 0;
    }
    closedir(folder);
    return err;
}

/* Before any event is open, so that no thread has both an inherited event and its own. */
static int list_targets(thread_list *threads, const struct tap_plan *plan)
{
    if (plan->whole_cpus)
        return vec_push(threads, -1);
    int err = plan->launched ? vec_push(threads, plan->launched) : 0;

    for (size_t i = 0; !err && i < plan->pid_count; i++)
        err = list_threads(threads, plan->pids[i]);
    return err;
}

static int refuse(const struct event *event, const struct tap *tap, int err)
{
    const char *advice = err == -EACCES || err == -EPERM ? "; run with sudo"
                         : err == -EMFILE                ? "; raise `ulimit -n`"
                                                         : "";

    if (tap->tid < 0)
        error__set("%s on all of CPU %d: %s%s", event->name, tap->cpu, strerror(-err), advice);
    else
        error__set("%s in thread %d: %s%s", event->name, tap->tid, strerror(-err), advice);
    return err == -EINVAL ? -ENOTSUP : err;
}

static int open_tap(struct taps *taps, struct event *event, struct tap tap,
                    const struct tap_plan *plan)
{
    struct perf_event_attr attr = event->attr;

    attr.read_format = PERF_READING_FORMAT;
    attr.disabled = 1;
    attr.inherit = tap.tid > 0;
    attr.enable_on_exec = tap.tid == plan->launched;
    plan->shape(plan->context, event, &attr);
    if (!cores__fit(plan->cores, tap.cpu, &attr)) {
        event->flags |= PMU_EVENT_SOME_CPUS;
        return 0;
    }
    if (vec_reserve(taps, taps->count + 1))
        return -ENOMEM;
    while ((tap.fd = perf__open(&attr, tap.tid, tap.cpu)) < 0) {
        /* The thread has ended, or the CPU has gone offline. */
        if (tap.fd == -ESRCH || (tap.fd == -ENODEV && !attr.precise_ip))
            return 0;
        if (attr.precise_ip)
            event->attr.precise_ip = --attr.precise_ip;
        else if (attr.config != event->attr.config) /* older arm64 kernels go by the CPU alone */
            attr.config = event->attr.config;
        else
            return refuse(event, &tap, tap.fd);
    }
    return vec_push(taps, tap);
}

static int open_thread(struct taps *taps, struct event *event, struct tap tap,
                       const struct tap_plan *plan)
{
    int err = 0;

    if (!plan->whole_cpus && !plan->for_each_cpu && !cores__are_hybrid(plan->cores))
        return open_tap(taps, event, tap, plan);
    vec_each(cpu, &plan->cores->online) {
        tap.cpu = *cpu;
        err = err ? err : open_tap(taps, event, tap, plan);
    }
    return err;
}

int taps__open(struct taps *taps, struct choice *choice, const struct tap_plan *plan)
{
    thread_list threads = {0};
    int err = list_targets(&threads, plan);

    for (u32 i = 0; i < choice->count; i++) {
        if (choice->events[i].flags & PMU_EVENT_UNAVAILABLE)
            continue;
        vec_each(tid, &threads)
            err = err ? err
                      : open_thread(taps, &choice->events[i], (struct tap){-1, -1, *tid, i}, plan);
    }
    vec_free(&threads);
    if (err)
        taps__close(taps);
    return err;
}

void taps__enable(const struct taps *taps, const struct tap_plan *plan)
{
    vec_each(tap, taps) {
        if (tap->tid != plan->launched)
            ioctl(tap->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void taps__close(struct taps *taps)
{
    vec_each(tap, taps)
        close(tap->fd);
    vec_free(taps);
}

static void add_scaled(struct event_count_record *sum, struct perf_reading *part)
{
    double value;

    perf__scale(*part, &value);
    part->enabled_ns = MAX(part->enabled_ns, part->running_ns);
    sum->count += part->count;
    sum->enabled_ns += part->enabled_ns;
    sum->running_ns += part->running_ns;
    sum->value += (u64)value;
    *part = (struct perf_reading){0};
}

/*
 * A thread's taps on different CPUs are all enabled whenever it runs, and take turns to count; so
 * they are scaled as one.
 */
struct event_count_record taps__read(struct taps *taps, u32 event)
{
    struct event_count_record sum = {0};
    struct perf_reading part = {0}, now;
    pid_t tid = 0;

    vec_each(tap, taps) {
        if (tap->event != event || perf__read(tap->fd, &now))
            continue;
        if (tap->tid < 0 || tap->tid != tid)
            add_scaled(&sum, &part);
        tid = tap->tid;
        struct perf_reading gain = perf__gain(tap->last, now);

        part.count += gain.count;
        part.running_ns += gain.running_ns;
        part.enabled_ns = MAX(part.enabled_ns, gain.enabled_ns);
        tap->last = now;
    }
    add_scaled(&sum, &part);
    return sum;
}
