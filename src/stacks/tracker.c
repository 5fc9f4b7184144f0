#include "stacks/tracker.h"

#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "probe/probe.h"
#include "result/held_ids.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "stacks/copies.h"
#include "stacks/sideband.h"

#define POLL_MS 50
#define SWEEP_PERIOD_NS (500 * NS_PER_MS)
/* In `monitor`. A process that starts wakes this thread several times; a rest takes them as one. */
#define LEAN_POLL_MS 500
#define LEAN_SWEEP_PERIOD_NS (2 * NS_PER_S)
#define LEAN_REST_NS (2 * NS_PER_MS)
#define MEMORY_NS (3 * NS_PER_S) /* how late a sample may come */
#define MAX_SAMPLED_STACKS (1 << 17)
#define URGENT_NICENESS (-10)

struct tracker {
    struct writer *writer;
    struct symbolizer *symbolizer;
    struct unwinder_maps *maps; /* NULL without BPF */
    int epoll_fd, stop_fd;
    pthread_t thread;
    bool running, lean;
    bool misses_mmap; /* no event tells of new mappings */
    atomic_bool stopping;

    pthread_mutex_t lock; /* of everything below */
    struct sideband *sideband;
    struct address_spaces spaces;
    struct runtimes runtimes;
    struct unwind_tables *tables;
    struct copies copies;
    s64 applied_ns, swept_ns; /* mappings are known up to the first */
    VEC(u32) changed;         /* processes that may need a new code map */
    u64 prepared_for;         /* the count of binaries added, when none was left to prepare */
    struct mappings flat;
    VEC(struct stack_range) ranges;
    struct walk walk;
    struct idmap sampled; /* from the hash of a stack to its u64 id */
    u32 era;
    u64 id_of_32_bit, shed_id, lost_told;
    bool saw_32_bit, told_32_bit, told_maps_error;
};

static void catch_up(struct tracker *tracker)
{
    tracker->applied_ns = sideband__apply(tracker->sideband, &tracker->spaces);
}

static void open_runtimes(struct tracker *tracker, const struct followed_process *process)
{
    runtimes__find(&tracker->runtimes, &tracker->spaces.binaries, process, clock__now());
    runtimes__describe(&tracker->runtimes, process);
}

static void publish(struct tracker *tracker, struct followed_process *process)
{
    u64 layout = 0;

    open_runtimes(tracker, process);
    runtimes__publish(process);
    tracker->ranges.count = 0;
    if (followed_process__flatten(process, &tracker->flat) ||
        vec_reserve(&tracker->ranges, tracker->flat.count))
        return;
    vec_each(mapping, &tracker->flat) {
        tracker->ranges.items[tracker->ranges.count++] =
            (struct stack_range){mapping->start, mapping->end, mapping->base,
                                 unwind_tables__kernel_number(tracker->tables, mapping->binary)};
        layout = hash_add(hash_add(layout, mapping->start), mapping->end);
        layout = hash_add(hash_add(layout, mapping->base), mapping->binary->key);
    }
    unwinder_maps__publish(tracker->maps, process->pid, process->epoch, layout,
                           tracker->ranges.items, tracker->ranges.count);
    process->outdated = false;
    process->published_ns = clock__now();
    process->layout = layout;
}

/* The process that an event is about, with its mappings known up to the event. */
static struct followed_process *process_at(struct tracker *tracker, u32 pid, s64 time_ns)
{
    if (time_ns >= tracker->applied_ns)
        catch_up(tracker);
    struct followed_process *process = address_spaces__adopt(&tracker->spaces, pid);

    if (process && process->suspect)
        address_spaces__reread(&tracker->spaces, process, time_ns);
    if (process)
        runtimes__find(&tracker->runtimes, &tracker->spaces.binaries, process, time_ns);
    tracker->walk.process = process;
    tracker->walk.time_ns = time_ns;
    tracker->walk.interpreted = 0;
    return process;
}

/* An event from before the process's last exec says nothing of its present code. */
static bool take_epoch(struct followed_process *process, const struct stack_event *event)
{
    if (event->time_ns < process->space->since_ns || event->epoch < process->epoch)
        return false;
    process->outdated |= event->epoch != process->epoch;
    process->epoch = event->epoch;
    return true;
}

static void unwind(struct tracker *tracker, struct followed_process *process,
                   const struct unwind_registers *registers)
{
    struct walk *walk = &tracker->walk;

    walk->tables = tracker->tables;
    walk__unwind(walk, registers);
    /* mremap moves code without telling, and a CPU that came online later has no event. */
    if (walk->end == STACK_UNKNOWN_CODE && !process->ended_ns &&
        address_spaces__reread(&tracker->spaces, process, walk->time_ns))
        walk__unwind(walk, registers);
    if (walk->end == STACK_UNKNOWN_CODE && process->maps_error && process->maps_error != -ENOENT &&
        process->maps_error != -ESRCH && !tracker->told_maps_error) {
        tracker->told_maps_error = true;
        record__note(tracker->writer, NOTE_WARNING, "stacks",
                     "/proc/%u/maps %s, so stacks of that process and others like it end early",
                     process->pid, mapped_file__explain(process->maps_error));
    }
}

static void on_copy(struct tracker *tracker, struct followed_process *process,
                    const struct stack_event *event, const struct stack_copy_registers *registers)
{
    struct walk *walk = &tracker->walk;

    walk->pieces = copies__take(&tracker->copies, event, &walk->piece_count);
    walk->general_registers = registers->general;
    unwind(tracker, process, &registers->first);
    walk->general_registers = NULL;
    if (!take_epoch(process, event))
        return;
    /* A copy made after the last code map shows that the code map has expired or been pushed out.
     */
    if (process->outdated || event->time_ns > process->published_ns)
        publish(tracker, process);
    for (size_t i = 0; i < walk->count; i++)
        if (followed_process__find(process, INT64_MAX, walk->addresses[i]) ==
            followed_process__find(process, event->time_ns, walk->addresses[i]))
            unwinder_maps__hint(tracker->maps, process->layout, walk->addresses[i], walk->rules[i]);
}

static void on_user_stack(struct tracker *tracker, const struct stack_event *event,
                          const u64 *payload, size_t words)
{
    struct followed_process *process = process_at(tracker, event->pid, event->time_ns);
    struct walk *walk = &tracker->walk;

    if (!process) {
        symbolizer__add(tracker->symbolizer, event->id, NULL, 0, STACK_SHED);
        return;
    }
    walk->interpreted = event->interpreted;
    if (event->kind == STACK_EVENT_COPY)
        on_copy(tracker, process, event, (const struct stack_copy_registers *)payload);
    else
        walk__locate(walk, payload, words, event->end);
    runtimes__edit(walk);
    symbolizer__add(tracker->symbolizer, event->id, walk->frames, walk->count, walk->end);
}

static void on_change(struct tracker *tracker, const struct stack_event *event)
{
    struct followed_process *process = process_at(tracker, event->pid, event->time_ns);

    if (process && tracker->misses_mmap) {
        process->suspect = true;
        process = process_at(tracker, event->pid, event->time_ns);
    }
    if (process && take_epoch(process, event))
        (void)vec_push(&tracker->changed, event->pid);
}

static void set_kernel_frames(struct walk *walk, const u64 *addresses, size_t count)
{
    walk->count = MIN(count, UNWIND_MAX_FRAMES);
    walk->end = count > UNWIND_MAX_FRAMES ? STACK_TOO_DEEP : STACK_COMPLETE;
    for (size_t i = 0; i < walk->count; i++)
        walk->frames[i] = (struct raw_frame){FRAME_IN_KERNEL, NULL, addresses[i]};
}

static void on_event(void *context, const struct stack_event *event, const u64 *payload,
                     size_t words)
{
    struct tracker *tracker = context;

    if (event->kind >= STACK_EVENT_RUNTIME) {
        runtimes__take_event(&tracker->runtimes, event, payload, words);
    } else if (event->kind == STACK_EVENT_CHANGE) {
        on_change(tracker, event);
    } else if (event->kind == STACK_EVENT_PAGE) {
        copies__add_page(&tracker->copies, event, payload);
    } else if (event->kind == STACK_EVENT_KERNEL) {
        set_kernel_frames(&tracker->walk, payload, words);
        symbolizer__add(tracker->symbolizer, event->id, tracker->walk.frames, tracker->walk.count,
                        event->end);
    } else {
        on_user_stack(tracker, event, payload, words);
    }
}

static void publish_changes(struct tracker *tracker)
{
    struct followed_process *process;

    vec_each(pid, &tracker->changed)
        if ((process = idmap__find(&tracker->spaces.by_pid, *pid)) && process->outdated &&
            process->epoch && !process->ended_ns)
            publish(tracker, process);
    tracker->changed.count = 0;
}

/* Loads one table ahead of need. libc is in nearly every stack, and often mapped last. */
static bool prepare_table(struct tracker *tracker)
{
    const struct binaries *binaries = &tracker->spaces.binaries;

    if (!tracker->maps || tracker->prepared_for == binaries->added)
        return false;
    vec_each(binary, &binaries->all)
        if (strstr((*binary)->path, "/libc.so") && unwind_tables__prepare(tracker->tables, *binary))
            return true;
    /* Of all the programs of a machine, most never have a stack taken. */
    vec_each(binary, &binaries->all)
        if (!tracker->spaces.everything && (*binary)->references &&
            unwind_tables__prepare(tracker->tables, *binary))
            return true;
    tracker->prepared_for = binaries->added;
    return false;
}

static void write_notes(struct tracker *tracker)
{
    u64 lost = sideband__lost(tracker->sideband);

    if (lost && !tracker->lost_told)
        record__note(tracker->writer, NOTE_WARNING, "stacks",
                     "processes started faster than platio could follow them, so some of their "
                     "stacks end early or lack names");
    record__tally(tracker->writer, "missed_mapping_events", lost - tracker->lost_told);
    tracker->lost_told = lost;
    if (tracker->told_32_bit ||
        !(tracker->saw_32_bit ||
          (tracker->maps && unwinder_maps__arrays(tracker->maps)->settings->saw_32_bit)))
        return;
    tracker->told_32_bit = true;
    symbolizer__add(tracker->symbolizer, tracker->id_of_32_bit, NULL, 0, STACK_32_BIT);
    record__note(tracker->writer, NOTE_UNAVAILABLE, "stacks of 32-bit processes",
                 "platio unwinds only 64-bit code; all else about these processes is recorded");
}

static void forget_table(void *tables, struct binary *binary)
{
    unwind_tables__forget(tables, binary);
}

/* Only with the ring empty: no stack is then waiting for what is forgotten. */
static void sweep(struct tracker *tracker, s64 now)
{
    struct followed_process *process;

    tracker->swept_ns = now;
    address_spaces__sweep(&tracker->spaces, now - MEMORY_NS);
    binaries__sweep(&tracker->spaces.binaries, now, forget_table, tracker->tables);
    idmap_each(process, &tracker->spaces.by_pid)
        if (process->outdated && process->epoch)
            (void)vec_push(&tracker->changed, process->pid);
    write_notes(tracker);
}

/* Returns true if more work is waiting. */
static bool work(struct tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    catch_up(tracker);
    s64 now = tracker->applied_ns;
    bool emptied = !tracker->maps || unwinder_maps__drain(tracker->maps);

    if (emptied &&
        now - tracker->swept_ns > (tracker->lean ? LEAN_SWEEP_PERIOD_NS : SWEEP_PERIOD_NS))
        sweep(tracker, now);
    publish_changes(tracker);
    bool more = !emptied || (!tracker->stopping && prepare_table(tracker));

    pthread_mutex_unlock(&tracker->lock);
    return more;
}

static void *run(void *context)
{
    struct tracker *tracker = context;
    struct epoll_event ready[16];

    /* Until this thread answers, a new process pays for a copy of each of its stacks. */
    setpriority(PRIO_PROCESS, gettid(), URGENT_NICENESS);
    for (bool woken = false; !tracker->stopping;) {
        if (work(tracker))
            continue;
        if (woken && tracker->lean)
            clock__sleep(LEAN_REST_NS);
        woken = epoll_wait(tracker->epoll_fd, ready, ARRAY_SIZE(ready),
                           tracker->lean ? LEAN_POLL_MS : POLL_MS) > 0;
    }
    return NULL;
}

static int watch(struct tracker *tracker, int fd)
{
    if (fd < 0 ||
        epoll_ctl(tracker->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}))
        return fail_errno("cannot wait for stacks");
    return 0;
}

static int open_maps(struct tracker *tracker, struct probe *probe)
{
    int err = unwinder_maps__open(probe, on_event, tracker, &tracker->maps);

    if (err)
        return err;
    struct stack_settings *settings = unwinder_maps__arrays(tracker->maps)->settings;

    tracker->runtimes.maps = tracker->maps;
    settings->id_of_32_bit = tracker->id_of_32_bit;
    settings->shed_id = tracker->shed_id = writer__new_id(tracker->writer);
    symbolizer__add(tracker->symbolizer, settings->shed_id, NULL, 0, STACK_SHED);
    return watch(tracker, unwinder_maps__fd(tracker->maps));
}

static int start(struct tracker *tracker, struct probe *probe, bool hooks_see_mmap)
{
    int err;

    if (tracker->epoll_fd < 0)
        return fail_errno("cannot wait for stacks");
    if ((err = watch(tracker, tracker->stop_fd)) ||
        (err = sideband__open(tracker->epoll_fd, hooks_see_mmap, &tracker->sideband)))
        return err;
    /*
     * These hooks come before the unwinder's, so that an exec is known before its first stack.
     * Without either way, each process is listened to as it is followed.
     */
    if (sideband__listen_to_all(tracker->sideband) && probe) {
        if (sideband__listen_through_bpf(tracker->sideband, probe))
            log__debug("%s", error__text());
        else
            tracker->misses_mmap = tracker->lean;
    }
    if ((probe && (err = open_maps(tracker, probe))) ||
        (err = unwind_tables__open(probe ? unwinder_maps__arrays(tracker->maps) : NULL,
                                   &tracker->tables)))
        return err;
    err = thread__start(&tracker->thread, "platio-unwind", run, tracker);
    tracker->running = !err;
    return err;
}

int tracker__open(struct writer *writer, struct probe *probe, bool hooks_see_mmap,
                  struct symbolizer *symbolizer, struct tracker **result)
{
    struct tracker *tracker = calloc(1, sizeof(*tracker));

    if (!tracker)
        return fail_memory();
    tracker->writer = writer;
    tracker->symbolizer = symbolizer;
    tracker->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    tracker->stop_fd = eventfd(0, EFD_CLOEXEC);
    tracker->spaces = ADDRESS_SPACES;
    tracker->lean = tracker->spaces.binaries.patient = probe && probe__is_lean(probe);
    tracker->runtimes.writer = writer;
    tracker->copies = COPIES;
    tracker->sampled = IDMAP(u64);
    tracker->id_of_32_bit = writer__new_id(writer);
    pthread_mutex_init(&tracker->lock, NULL);
    int err = start(tracker, probe, hooks_see_mmap);

    if (err) {
        tracker__close(tracker);
        return err;
    }
    *result = tracker;
    return 0;
}

void tracker__finish(struct tracker *tracker)
{
    if (!tracker->running)
        return;
    tracker->stopping = true;
    eventfd_write(tracker->stop_fd, 1);
    pthread_join(tracker->thread, NULL);
    tracker->running = false;
    while (work(tracker))
        ;
    write_notes(tracker);
}

void tracker__close(struct tracker *tracker)
{
    if (!tracker)
        return;
    sideband__close(tracker->sideband);
    address_spaces__free(&tracker->spaces);
    runtimes__free(&tracker->runtimes);
    unwind_tables__close(tracker->tables);
    unwinder_maps__close(tracker->maps);
    copies__free(&tracker->copies);
    vec_free(&tracker->changed);
    vec_free(&tracker->flat);
    vec_free(&tracker->ranges);
    idmap__free(&tracker->sampled);
    if (tracker->epoll_fd >= 0)
        close(tracker->epoll_fd);
    if (tracker->stop_fd >= 0)
        close(tracker->stop_fd);
    pthread_mutex_destroy(&tracker->lock);
    free(tracker);
}

/* Interpreted frames cannot be had from a copy, so the kernel is told before the first stack. */
static void follow_everything(struct tracker *tracker)
{
    struct followed_process *process;

    address_spaces__adopt_all(&tracker->spaces);
    idmap_each(process, &tracker->spaces.by_pid)
        if (runtimes__likely(process))
            open_runtimes(tracker, process);
}

int tracker__follow(struct tracker *tracker, pid_t pid)
{
    struct followed_process *process;

    pthread_mutex_lock(&tracker->lock);
    int err = pid < 0 ? sideband__listen_to_all(tracker->sideband)
                      : sideband__listen(tracker->sideband, pid);

    catch_up(tracker);
    if (pid < 0)
        follow_everything(tracker);
    else if ((process = address_spaces__adopt(&tracker->spaces, pid)))
        open_runtimes(tracker, process);
    else
        err = fail_memory();
    pthread_mutex_unlock(&tracker->lock);
    return err;
}

/* The id of the stack in the tracker's walk, which is passed on if it is new. */
static u64 define_sampled(struct tracker *tracker)
{
    const struct walk *walk = &tracker->walk;
    u64 hash = walk->end;

    for (const struct raw_frame *frame = walk->frames; frame < walk->frames + walk->count; frame++)
        hash = hash_add(hash, raw_frame__hash(frame));
    if (tracker->sampled.count == MAX_SAMPLED_STACKS ||
        writer__has_forgotten(tracker->writer, &stack_type, &tracker->era))
        idmap__free(&tracker->sampled);
    u64 *id = idmap__put(&tracker->sampled, hash);

    if (id && !*id) {
        *id = writer__new_id(tracker->writer);
        symbolizer__add(tracker->symbolizer, *id, walk->frames, walk->count, walk->end);
    }
    return id ? *id : 0;
}

u64 tracker__add_copy(struct tracker *tracker, u32 pid, s64 time_ns,
                      const struct unwind_registers *registers, const struct stack_piece *stack)
{
    u64 id = 0;

    pthread_mutex_lock(&tracker->lock);
    struct followed_process *process = process_at(tracker, pid, time_ns);

    if (process) {
        tracker->walk.pieces = stack;
        tracker->walk.piece_count = 1;
        unwind(tracker, process, registers);
        runtimes__edit(&tracker->walk);
        id = define_sampled(tracker);
    }
    pthread_mutex_unlock(&tracker->lock);
    return id;
}

u64 tracker__add_kernel(struct tracker *tracker, const u64 *addresses, size_t count)
{
    pthread_mutex_lock(&tracker->lock);
    set_kernel_frames(&tracker->walk, addresses, count);
    u64 id = define_sampled(tracker);

    pthread_mutex_unlock(&tracker->lock);
    return id;
}

u64 tracker__add_32_bit(struct tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    tracker->saw_32_bit = true;
    pthread_mutex_unlock(&tracker->lock);
    return tracker->id_of_32_bit;
}

void tracker__hold(const struct tracker *tracker, struct held_ids *held)
{
    held_ids__add(held, tracker->id_of_32_bit);
    held_ids__add(held, tracker->shed_id);
}
