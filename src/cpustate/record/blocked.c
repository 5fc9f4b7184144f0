/*
 * Finds the targets' blocked threads without any hook. A sweep over /proc, a few threads at each
 * tick, notes those in uninterruptible sleep. One is stuck while it stays so and its count of
 * context switches stands still. Where waits.c follows the switches, one sweep finds those that it
 * came too late for.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "probe/collector.h"
#include "probe/device_scope.h"
#include "probe/probe.h"
#include "probe/trigger.h"
#include "result/writer.h"

#define THREADS_PER_TICK 16
#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)
#define MAX_SLEEPERS 256
#define STATUS_BYTES 8192
#define NAME_BYTES 64

struct sleeper {
    pid_t pid, tid;
    u64 switches;
    s64 since_ns;
    u64 task, file; /* 0 until it is first written */
};

struct blocked {
    const struct collector_env *env;
    struct device_scope scope;
    DIR *processes, *threads; /* where the sweep has got to */
    pid_t pid;
    s64 next_sweep_ns;
    bool recording;
    VEC(struct sleeper) sleepers;
};

/* `stat` is quicker, but reading it waits for a thread that is in the middle of an exec. */
static bool read_status(pid_t tid, char status[STATUS_BYTES])
{
    snprintf(status, STATUS_BYTES, "/proc/%d/status", tid);
    int fd = open(status, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, status, STATUS_BYTES - 1);

    if (fd >= 0)
        close(fd);
    status[MAX(length, 0)] = '\0';
    return length > 0;
}

/* Kernel threads have no memory of their own. */
static bool is_blocked(pid_t tid, u64 *switches)
{
    static const char field[] = "\nvoluntary_ctxt_switches:";
    char status[STATUS_BYTES];

    if (!read_status(tid, status) || !strstr(status, "\nState:\tD") || !strstr(status, "\nVmSize:"))
        return false;
    const char *count = strstr(status, field);

    *switches = count ? strtoull(count + strlen(field), NULL, 10) : 0;
    return count;
}

static void examine(struct blocked *self, pid_t tid, s64 now_ns)
{
    struct sleeper sleeper = {self->pid, tid, .since_ns = now_ns};

    vec_each(known, &self->sleepers) {
        if (known->tid == tid)
            return;
    }
    if (self->sleepers.count < MAX_SLEEPERS && is_blocked(tid, &sleeper.switches) &&
        !vec_reserve(&self->sleepers, self->sleepers.count + 1))
        self->sleepers.items[self->sleepers.count++] = sleeper;
}

/* The next numbered entry. At the end it closes the folder, and returns 0. */
static pid_t next_id(DIR **folder)
{
    for (const struct dirent *entry; *folder && (entry = readdir(*folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

        if (id > 0)
            return id;
    }
    if (*folder)
        closedir(*folder);
    *folder = NULL;
    return 0;
}

static bool open_next_target(struct blocked *self)
{
    char path[32];

    while ((self->pid = next_id(&self->processes)) &&
           !probe__is_target(self->env->probe, self->pid))
        continue;
    snprintf(path, sizeof(path), "/proc/%d/task", self->pid);
    self->threads = self->pid ? opendir(path) : NULL;
    return self->pid;
}

static bool is_only_source(const struct collect_options *options)
{
    return options->essentials_only;
}

static void blocked__set_recording(void *context, bool on)
{
    struct blocked *self = context;

    self->recording = on;
    self->sleepers.count = 0;
    self->next_sweep_ns = 0;
}

static void blocked__tick(void *context, s64 now_ns)
{
    struct blocked *self = context;

    if (!self->recording)
        return;
    if (!self->processes && now_ns >= self->next_sweep_ns) {
        self->processes = opendir("/proc");
        self->next_sweep_ns =
            is_only_source(self->env->options) ? now_ns + SWEEP_INTERVAL_NS : INT64_MAX;
    }
    for (int left = THREADS_PER_TICK; left && self->processes;) {
        pid_t tid = next_id(&self->threads);

        if (!tid && !open_next_target(self))
            break;
        if (tid) {
            examine(self, tid, now_ns);
            left--;
        }
    }
}

static void read_name(pid_t tid, char name[NAME_BYTES])
{
    char status[STATUS_BYTES];
    const char *text = read_status(tid, status) ? strchr(status, '\t') : NULL;

    snprintf(name, NAME_BYTES, "%.*s", text ? (int)strcspn(text + 1, "\n") : 0,
             text ? text + 1 : "");
}

static void define(const struct collector_env *env, struct sleeper *sleeper, const char *path)
{
    char process[NAME_BYTES], thread[NAME_BYTES];
    struct task_record task = {
        writer__new_id(env->writer), sleeper->pid, sleeper->tid, TASK_TARGET, process, thread, ""};

    read_name(sleeper->pid, process);
    read_name(sleeper->tid, thread);
    sleeper->task = task.id;
    writer__add(env->writer, &task_type, &task);
    trigger__name_task(env->trigger, &task);
    if (!*path)
        return;
    sleeper->file = writer__new_id(env->writer);
    writer__add(env->writer, &file_type, &(struct file_record){sleeper->file, path});
}

static void write_sleeper(struct blocked *self, struct sleeper *sleeper, s64 now_ns)
{
    struct blocked_call call;
    bool known = blocked_call__read(sleeper->tid, &call);

    if (call.awaits_child || !device_scope__has_call(&self->scope, &call))
        return;
    if (!sleeper->task)
        define(self->env, sleeper, call.path);
    struct stuck_record stuck = {
        .time_ns = now_ns,
        .age_ns = now_ns - sleeper->since_ns,
        .kind = STUCK_THREAD,
        .flags = STUCK_AT_LEAST | (known ? 0 : STUCK_NO_DETAIL),
        .count = 1,
        .task = sleeper->task,
        .file = sleeper->file,
        .wait_kind = call.kind,
    };

    writer__add(self->env->writer, &stuck_type, &stuck);
    /* Drivers sleep in this way too, so only a call on a file is surely a wait for storage. */
    if (call.path[0] == '/' && !path__is_kernels(call.path))
        trigger__offer_stuck(self->env->trigger, &stuck, (s64)stuck.age_ns);
}

static void blocked__look(void *context, s64 now_ns, UNUSED bool all)
{
    struct blocked *self = context;
    size_t kept = 0;

    vec_each(sleeper, &self->sleepers) {
        u64 switches;

        if (!is_blocked(sleeper->tid, &switches) || switches != sleeper->switches)
            continue;
        if (now_ns - sleeper->since_ns >= trigger__stuck_ns(self->env->trigger))
            write_sleeper(self, sleeper, now_ns);
        self->sleepers.items[kept++] = *sleeper;
    }
    self->sleepers.count = kept;
}

static void blocked__close(void *context)
{
    struct blocked *self = context;

    if (self->processes)
        closedir(self->processes);
    if (self->threads)
        closedir(self->threads);
    device_scope__free(&self->scope);
    vec_free(&self->sleepers);
    free(self);
}

static int blocked__open(struct collector_env *env, void **context)
{
    struct blocked *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->env = env;
    int err = device_scope__init(&self->scope, env->options);

    if (err)
        blocked__close(self);
    else
        *context = self;
    return err;
}

static bool blocked__wanted(const struct collect_options *options)
{
    return is_only_source(options) ||
           (options->block_tracing && (options->system_wide || collect_options__attaches(options)));
}

const struct collector blocked_collector = {
    .name = "blocked threads",
    .bpf = BPF_NEEDED,
    .essential = is_only_source,
    .wanted = blocked__wanted,
    .open = blocked__open,
    .set_recording = blocked__set_recording,
    .tick = blocked__tick,
    .find_stuck = blocked__look,
    .close = blocked__close,
};
