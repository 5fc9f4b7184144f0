#include "probe/containers.h"

#include <bpf/libbpf.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "platform/container_files.h"
#include "probe/container_cache.h"
#include "probe/container_moves.h"
#include "probe/probe.h"
#include "result/writer.h"

#define MAX_SEARCHES 4096
/* The kubelet links a container's log only once it has started. */
#define RETRY_NS NS_PER_S
#define CLOSING_PATIENCE_S 1
/* Any user may be able to make cgroups without end, so searching gets this much of each second. */
#define CPU_NS_PER_S (250 * NS_PER_MS)
#define SEARCH_NICE (-10)

struct search {
    char *cgroup; /* from malloc */
    pid_t pid, parent;
    s64 due_ns; /* 0 at the first try */
    bool moved; /* the process has just entered it */
};

struct containers {
    pthread_mutex_t lock;
    pthread_t thread;
    int wake_fd;
    struct ring_buffer *moves; /* only the thread reads it; NULL without a probe */

    /* Under the lock. */
    struct writer *writer; /* NULL once the thread is abandoned, and likewise the probe */
    struct probe *probe;
    struct container_cache cache;
    VEC(struct search) searches;
    const struct container_choice *choice; /* or NULL */
    bool has_targets, closing;
};

static bool enqueue(struct containers *self, const char *cgroup, struct search search)
{
    if (self->searches.count >= MAX_SEARCHES)
        return false;
    search.cgroup = strdup(cgroup);
    if (search.cgroup && !vec_push(&self->searches, search))
        return true;
    error__set_memory();
    free(search.cgroup);
    return false;
}

static void write_named(struct containers *self, struct task_record task, const struct nest *nest)
{
    task.container = nest->names.container;
    task.pod = nest->names.pod;
    task.namespace = nest->names.namespace;
    writer__add(self->writer, &task_type, &task);
}

void containers__write_task(struct containers *self, struct task_record task)
{
    struct nest nest;

    pthread_mutex_lock(&self->lock);
    container_cache__look(&self->cache, task.cgroup, &nest);
    write_named(self, task, &nest);
    if (nest.is_stale && enqueue(self, task.cgroup, (struct search){.pid = (pid_t)task.pid})) {
        container_cache__set_queued(&self->cache, &nest, true);
        nest.is_queued = true;
        eventfd_write(self->wake_fd, 1);
    }
    if (nest.is_queued)
        container_cache__await(&self->cache, &task);
    pthread_mutex_unlock(&self->lock);
}

/* Defines again the tasks that waited for a container, in their order, as a later one holds. */
static void settle_tasks(struct containers *self, const struct container_ref *ref)
{
    size_t kept = 0;
    struct nest nest;

    vec_each(place, &self->cache.awaiting) {
        struct task_record *task = *place;
        bool concerned = strstr(task->cgroup, ref->id);

        if (concerned)
            container_cache__look(&self->cache, task->cgroup, &nest);
        if (concerned && self->writer && nest.names.container &&
            nest.names.container != nest.short_id)
            write_named(self, *task, &nest);
        if (concerned && !nest.is_queued)
            free(task);
        else
            self->cache.awaiting.items[kept++] = task;
    }
    self->cache.awaiting.count = kept;
}

/* Lets go of the lock while it reads files. Returns whether the cgroup now has a name. */
static bool find_name(struct containers *self, const struct search *search, const struct nest *nest)
{
    struct container_names names;

    for (size_t i = 0; i < nest->count; i++) {
        const struct container_ref *ref = &nest->refs[i];
        struct known_container *known = container_cache__get(&self->cache, ref);

        if (known && known->container)
            return true;
        pthread_mutex_unlock(&self->lock);
        bool found = container_files__find(ref, search->parent ?: search->pid, &names);

        pthread_mutex_lock(&self->lock);
        if (found && (known = container_cache__get(&self->cache, ref))) {
            known_container__name(known, &names);
            return true;
        }
        if (!*ref->parent)
            log__debug("no name was found for the container %s", ref->id);
    }
    return false;
}

static bool is_chosen(struct containers *self, const char *cgroup, struct nest *nest)
{
    container_cache__look(&self->cache, cgroup, nest);
    return self->choice && nest->names.container &&
           container_choice__matches(self->choice, &nest->names, cgroup);
}

/* Returns whether the kernel did not know the container yet. */
static bool make_target(struct containers *self, const struct nest *nest)
{
    self->has_targets = true;
    return self->probe && (*nest->named->parent ||
                           probe__add_target_container(self->probe, nest->named->cgroup_name));
}

/* For the processes that began before the kernel knew of their container. */
static void adopt_members(struct containers *self, const struct container_ref *ref)
{
    struct process_list all = {0};
    size_t members = 0;

    pthread_mutex_unlock(&self->lock);
    bool listed = !container_ref__list(ref, &all);

    if (!listed)
        (void)processes__list(&all);
    vec_each(process, &all) {
        if (listed || container_ref__holds(ref, process->pid))
            all.items[members++] = *process;
    }
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; self->probe && i < members; i++)
        probe__add_target(self->probe, all.items[i].pid);
    vec_free(&all);
}

/* Returns whether the cgroup will be searched for once more. */
static bool plan_retry(struct containers *self, const struct search *failed)
{
    vec_each(search, &self->searches) {
        if (!strcmp(search->cgroup, failed->cgroup))
            return true;
    }
    return !failed->due_ns && !self->closing &&
           enqueue(self, failed->cgroup,
                   (struct search){NULL, failed->pid, failed->parent, clock__now() + RETRY_NS});
}

static void run_search(struct containers *self, const struct search *search)
{
    struct nest nest;

    container_cache__look(&self->cache, search->cgroup, &nest);
    container_cache__set_queued(&self->cache, &nest, true);
    bool again =
        !find_name(self, search, &nest) && !*nest.refs[0].parent && plan_retry(self, search);

    container_cache__set_queued(&self->cache, &nest, again);
    settle_tasks(self, &nest.refs[0]);
    if (!is_chosen(self, search->cgroup, &nest))
        return;
    bool is_new = make_target(self, &nest);

    if (search->moved && self->probe)
        probe__add_target(self->probe, search->pid);
    if (is_new)
        adopt_members(self, nest.named);
}

/* If not, they stay in the ring, where the kernel counts those that do not fit. */
static bool takes_moves(const struct containers *self)
{
    return self->moves && self->searches.count < MAX_SEARCHES / 2;
}

static int take_move(void *context, void *event, UNUSED size_t size)
{
    struct containers *self = context;
    const struct cgroup_move *move = event;
    struct container_ref refs[MAX_NESTED_CONTAINERS];
    struct search search = {NULL, (pid_t)move->pid, (pid_t)move->parent, .moved = true};
    char cgroup[PATH_MAX];

    snprintf(cgroup, sizeof(cgroup), "%.*s", (int)sizeof(move->cgroup), move->cgroup);
    if (!*cgroup)
        processes__read_cgroup(search.pid, search.pid, cgroup, sizeof(cgroup));
    if (!container__find_refs(cgroup, refs))
        return 0;
    pthread_mutex_lock(&self->lock);
    enqueue(self, cgroup, search);
    bool room = takes_moves(self);

    pthread_mutex_unlock(&self->lock);
    return room ? 0 : -ENOSPC; /* which ends this reading of the ring */
}

/* Runs the first search that is due. Returns 0 if it did, or else the ms until one is, or -1. */
static int run_next(struct containers *self)
{
    s64 now = clock__now(), next_ns = INT64_MAX;

    vec_each(place, &self->searches) {
        struct search search = *place;

        next_ns = MIN(next_ns, search.due_ns);
        if (search.due_ns > now && !self->closing)
            continue;
        memmove(place, place + 1,
                (self->searches.items + --self->searches.count - place) * sizeof(*place));
        run_search(self, &search);
        free(search.cgroup);
        return 0;
    }
    return self->searches.count ? (int)((next_ns - now) / NS_PER_MS) + 1 : -1;
}

struct budget {
    s64 since_ns, cpu_ns;
};

/* The ms for which the thread must rest. */
static int overspent_ms(struct budget *budget)
{
    s64 now = clock__now(), cpu_ns = clock__read(CLOCK_THREAD_CPUTIME_ID);

    if (now - budget->since_ns >= NS_PER_S)
        *budget = (struct budget){now, cpu_ns};
    return cpu_ns - budget->cpu_ns > CPU_NS_PER_S
               ? (int)((budget->since_ns + NS_PER_S - now) / NS_PER_MS) + 1
               : 0;
}

static void *serve(void *context)
{
    struct containers *self = context;
    struct pollfd ready[] = {{self->wake_fd, POLLIN}, {-1, POLLIN}};
    struct budget budget = {0};

    setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0), SEARCH_NICE));
    for (;;) {
        pthread_mutex_lock(&self->lock);
        int wait_ms = self->writer ? run_next(self) : -1;
        bool closing = self->closing;

        ready[1].fd = takes_moves(self) ? ring_buffer__epoll_fd(self->moves) : -1;
        pthread_mutex_unlock(&self->lock);
        if (closing && wait_ms)
            return NULL;
        if (closing)
            continue;
        poll(NULL, 0, overspent_ms(&budget));
        poll(ready, ARRAY_SIZE(ready), wait_ms);
        eventfd_read(self->wake_fd, &(eventfd_t){0});
        if (ready[1].revents)
            ring_buffer__consume(self->moves);
    }
}

static void free_containers(struct containers *self)
{
    vec_each(search, &self->searches)
        free(search->cgroup);
    vec_free(&self->searches);
    container_cache__free(&self->cache);
    ring_buffer__free(self->moves);
    if (self->wake_fd >= 0)
        close(self->wake_fd);
    free(self);
}

int containers__open(struct writer *writer, struct probe *probe, struct containers **result)
{
    struct containers *self = malloc(sizeof(*self));
    int err = 0;

    if (!self)
        return fail_memory();
    *self = (struct containers){PTHREAD_MUTEX_INITIALIZER, .writer = writer, .probe = probe,
                                .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (self->wake_fd < 0 ||
        (probe && !(self->moves = ring_buffer__new(probe__moves_fd(probe), take_move, self, NULL))))
        err = fail_errno("cannot watch for containers");
    err = err ?: thread__start(&self->thread, "platio-names", serve, self);
    if (err) {
        free_containers(self);
        return err;
    }
    if (probe)
        probe__share_containers(probe, self);
    *result = self;
    return 0;
}

void containers__close(struct containers *self)
{
    struct timespec deadline;

    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->wake_fd, 1);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_PATIENCE_S;
    if (!pthread_timedjoin_np(self->thread, NULL, &deadline))
        return free_containers(self);
    /* It waits for a disk, and keeps its memory. */
    pthread_mutex_lock(&self->lock);
    self->writer = NULL;
    self->probe = NULL;
    self->choice = NULL;
    pthread_mutex_unlock(&self->lock);
    pthread_detach(self->thread);
}

int containers__follow(struct containers *self, const struct container_choice *choice,
                       struct process_list *members)
{
    struct process_list all = {0};
    char cgroup[PATH_MAX];
    struct nest nest;

    pthread_mutex_lock(&self->lock);
    self->choice = choice;
    int err = processes__list(&all);

    vec_each(process, &all) {
        processes__read_cgroup(process->pid, process->pid, cgroup, sizeof(cgroup));
        container_cache__look(&self->cache, cgroup, &nest);
        if (nest.is_stale || nest.is_queued) {
            find_name(self, &(struct search){.pid = process->pid}, &nest);
            container_cache__set_queued(&self->cache, &nest, false);
        }
        if (err || !is_chosen(self, cgroup, &nest))
            continue;
        make_target(self, &nest);
        err = vec_push(members, *process);
    }
    pthread_mutex_unlock(&self->lock);
    vec_free(&all);
    return err;
}

bool containers__has_targets(struct containers *self)
{
    pthread_mutex_lock(&self->lock);
    bool any = self->has_targets;

    pthread_mutex_unlock(&self->lock);
    return any;
}
