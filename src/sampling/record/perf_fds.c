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
static int list_targets(thread_list *threads, const struct perf_plan *plan)
{
    if (plan->whole_cpus)
        return vec_push(threads, -1);
    int err = plan->launched ? vec_push(threads, plan->launched) : 0;

    for (size_t i = 0; !err && i < plan->pid_count; i++)
        err = list_threads(threads, plan->pids[i]);
    return err;
}

static int refuse(const struct event *event, const struct perf_fd *perf, int err)
{
    const char *advice = err == -EACCES || err == -EPERM ? "; run with sudo"
                         : err == -EMFILE                ? "; raise `ulimit -n`"
                                                         : "";

    if (perf->tid < 0)
        error__set("%s on all of CPU %d: %s%s", event->name, perf->cpu, strerror(-err), advice);
    else
        error__set("%s in thread %d: %s%s", event->name, perf->tid, strerror(-err), advice);
    return err == -EINVAL ? -ENOTSUP : err;
}

static int open_one(struct perf_fds *fds, struct event *event, struct perf_fd perf,
                    const struct perf_plan *plan)
{
    struct perf_event_attr attr = event->attr;

    attr.read_format = PERF_READING_FORMAT;
    attr.disabled = 1;
    attr.inherit = perf.tid > 0;
    attr.enable_on_exec = perf.tid == plan->launched;
    plan->shape(plan->context, event, &attr);
    if (!cores__fit(plan->cores, perf.cpu, &attr)) {
        event->flags |= PMU_EVENT_SOME_CPUS;
        return 0;
    }
    if (vec_reserve(fds, fds->count + 1))
        return -ENOMEM;
    while ((perf.fd = perf__open(&attr, perf.tid, perf.cpu)) < 0) {
        /* The thread has ended, or the CPU has gone offline. */
        if (perf.fd == -ESRCH || (perf.fd == -ENODEV && !attr.precise_ip))
            return 0;
        if (attr.precise_ip)
            event->attr.precise_ip = --attr.precise_ip;
        else if (attr.config != event->attr.config) /* older arm64 kernels go by the CPU alone */
            attr.config = event->attr.config;
        else
            return refuse(event, &perf, perf.fd);
    }
    return vec_push(fds, perf);
}

static int open_thread(struct perf_fds *fds, struct event *event, struct perf_fd perf,
                       const struct perf_plan *plan)
{
    int err = 0;

    if (!plan->whole_cpus && !plan->for_each_cpu && !cores__are_hybrid(plan->cores))
        return open_one(fds, event, perf, plan);
    vec_each(cpu, &plan->cores->online) {
        perf.cpu = *cpu;
        err = err ? err : open_one(fds, event, perf, plan);
    }
    return err;
}

int perf_fds__open(struct perf_fds *fds, struct event_selection *selection,
                   const struct perf_plan *plan)
{
    thread_list threads = {0};
    int err = list_targets(&threads, plan);

    for (u32 i = 0; i < selection->count; i++) {
        if (selection->events[i].flags & PMU_EVENT_UNAVAILABLE)
            continue;
        vec_each(tid, &threads)
            err = err ? err
                      : open_thread(fds, &selection->events[i], (struct perf_fd){-1, -1, *tid, i},
                                    plan);
    }
    vec_free(&threads);
    if (err)
        perf_fds__close(fds);
    return err;
}

void perf_fds__enable(const struct perf_fds *fds, const struct perf_plan *plan)
{
    vec_each(perf, fds) {
        if (perf->tid != plan->launched)
            ioctl(perf->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void perf_fds__close(struct perf_fds *fds)
{
    vec_each(perf, fds)
        close(perf->fd);
    vec_free(fds);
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
 * A thread's descriptors on different CPUs are all enabled whenever it runs, and take turns to
 * count; so they are scaled as one.
 */
struct event_count_record perf_fds__read(struct perf_fds *fds, u32 event)
{
    struct event_count_record sum = {0};
    struct perf_reading part = {0}, now;
    pid_t tid = 0;

    vec_each(perf, fds) {
        if (perf->event != event || perf__read(perf->fd, &now))
            continue;
        if (perf->tid < 0 || perf->tid != tid)
            add_scaled(&sum, &part);
        tid = perf->tid;
        struct perf_reading gain = perf__gain(perf->last, now);

        part.count += gain.count;
        part.running_ns += gain.running_ns;
        part.enabled_ns = MAX(part.enabled_ns, gain.enabled_ns);
        perf->last = now;
    }
    add_scaled(&sum, &part);
    return sum;
}

u64 perf_fds__lost(const struct perf_fds *fds)
{
    struct perf_reading reading;
    u64 lost = 0;

    vec_each(perf, fds)
        lost += perf__read(perf->fd, &reading) ? 0 : reading.lost;
    return lost;
}
