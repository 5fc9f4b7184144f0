/* The collector of DPDK's receive polls: one region for a command, and one for each process. */
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/build.h"
#include "base/log.h"
#include "dpdk/record/counter_reader.h"
#include "dpdk/record/inject.h"
#include "dpdk/record/preload.h"
#include "dpdk/record/threads.h"
#include "result/records/core.h"

struct dpdk {
    struct collector_env *env;
    char library[PATH_MAX];
    int copy_fd;
    VEC(struct counter_reader *) readers;
};

static bool dpdk__wanted(const struct collect_options *options)
{
    return options->dpdk;
}

static void dpdk__close(void *context)
{
    struct dpdk *self = context;

    vec_each(reader, &self->readers)
        counter_reader__free(*reader);
    vec_free(&self->readers);
    if (self->copy_fd >= 0)
        close(self->copy_fd);
    free(self);
}

static int add_reader(struct dpdk *self, struct region_lease *lease, bool launched)
{
    struct counter_reader *reader = counter_reader__new(lease, launched, self->env->writer);

    if (reader && !vec_push(&self->readers, reader))
        return 0;
    counter_reader__free(reader);
    return fail_memory();
}

static int prepare_launch(struct dpdk *self)
{
    int fd = memfd_create("platio-dpdk", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct region_lease *lease = NULL;
    int err = fd < 0 ? fail_errno("cannot make shared memory") : region_lease__open(fd, &lease);

    err = err ?: add_reader(self, lease, true);
    return err ?: preload__arrange(self->env, self->library, lease, &self->copy_fd);
}

static int dpdk__open(struct collector_env *env, void **result)
{
    struct dpdk *self = calloc(1, sizeof(*self));
    size_t inherited_fds = env->launch_fds.count;

    if (!self)
        return fail_memory();
    self->env = env;
    self->copy_fd = -1;
    int err = library__find(self->library);

    if (!err && env->options->command)
        err = prepare_launch(self);
    if (!err) {
        *result = self;
        return 0;
    }
    env->launch_fds.count = inherited_fds;
    dpdk__close(self);
    return err == -EINVAL ? -EIO : err;
}

static int attach(struct dpdk *self, pid_t pid, pid_t tid)
{
    struct writer *writer = self->env->writer;
    struct region_lease *lease = NULL;

    log__info("loading %s into process %d with ptrace; it goes inert when platio ends",
              LIBRARY_NAME, pid);
    int result = inject__library(pid, tid, self->library, &lease);

    if (result < 0)
        return fail_within(-ENOTSUP, "cannot load the library into process %d", pid);
    record__note(writer, NOTE_INFO, DPDK_TOPIC, "%s was loaded into process %d with ptrace",
                 LIBRARY_NAME, pid);
    if (result)
        record__note(writer, NOTE_WARNING, DPDK_TOPIC,
                     "process %d was slow to load the library, so its first polls are missing",
                     pid);
    return add_reader(self, lease, false);
}

/* Only processes that run DPDK are touched. One that fails costs the others nothing. */
static int dpdk__start(void *context)
{
    struct dpdk *self = context;
    size_t tried = 0;

    vec_each(pid, &self->env->attached) {
        pid_t tid = threads__find_interrupt_thread(*pid);

        tried += tid != 0;
        if (tid && attach(self, *pid, tid)) {
            log__warn("%s", error__text());
            record__note(self->env->writer, NOTE_UNAVAILABLE, DPDK_TOPIC, "%s", error__text());
        }
    }
    if (tried || self->readers.count)
        return 0;
    return fail(-ENOENT, self->env->attached.count
                             ? "no target process has started DPDK"
                             : "it needs a command, or a process to attach to");
}

static void dpdk__set_recording(void *context, bool on)
{
    struct dpdk *self = context;

    vec_each(reader, &self->readers)
        counter_reader__set_recording(*reader, on);
}

static void dpdk__tick(void *context, UNUSED s64 now_ns)
{
    struct dpdk *self = context;

    vec_each(reader, &self->readers)
        counter_reader__tick(*reader);
}

static void dpdk__stop(void *context)
{
    struct dpdk *self = context;
    const char *reason = NULL;
    bool any_polls = false;

    dpdk__set_recording(self, false);
    vec_each(reader, &self->readers) {
        reason = counter_reader__finish(*reader);
        any_polls |= !reason;
    }
    if (reason && !any_polls)
        record__note(self->env->writer, NOTE_UNAVAILABLE, DPDK_TOPIC, "%s", reason);
    /* platio may now wait long for the command, which should run at full speed meanwhile. */
    while (self->readers.count)
        counter_reader__free(self->readers.items[--self->readers.count]);
}

static void dpdk__check(struct checklist *list)
{
    char path[PATH_MAX];
    int err = library__find(path);
    const char *remedy = build__is_standalone()
                             ? "copy one there that was built for this host's C library"
                             : "install platio again: its DPDK library is missing";

    list->add(list, "DPDK receive polls", !err, err ? error__text() : path, err ? remedy : NULL);
    err = inject__check_kernel();
    list->add(list, "DPDK attach", !err, err ? error__text() : "pidfd_getfd and openat2",
              err ? "launch the program under platio, or use Linux 5.6 or later" : NULL);
}

const struct collector dpdk_collector = {
    .name = DPDK_TOPIC,
    .wanted = dpdk__wanted,
    .open = dpdk__open,
    .start = dpdk__start,
    .set_recording = dpdk__set_recording,
    .tick = dpdk__tick,
    .stop = dpdk__stop,
    .close = dpdk__close,
    .check = dpdk__check,
};
