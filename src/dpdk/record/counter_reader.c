#include "dpdk/record/counter_reader.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/vec.h"
#include "dpdk/record/telemetry.h"
#include "dpdk/record/threads.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/writer.h"

#define RECORD_EVERY_NS (50 * NS_PER_MS)
#define ASK_EVERY_NS (100 * NS_PER_MS)
/* A thread that does not poll for longer has stopped, and is neither spinning nor working. */
#define LONGEST_GAP_NS NS_PER_S
#define BINS (LARGEST_BATCH + 2)

struct moment {
    s64 ns;
    u64 ticks;
};

struct process_state {
    bool known, asked;
    pid_t pid; /* as platio sees it, or 0 */
    u64 pid_namespace;
    char name[TASK_NAME_BYTES];
    struct telemetry *telemetry;
};

struct thread_state {
    u64 task; /* 0 until it is defined */
    u64 polls, polls_seen;
    bool stopped;
    /* From `from` to `until`, the last look at which it had polled, is not yet recorded. */
    struct moment from, until;
    u64 from_spin, until_spin;
};

struct poller_state {
    u64 id;
    u32 thread;
    s64 since_ns;
    u64 oversize_packets, bins[BINS]; /* as last recorded */
};

struct harvest {
    struct share *share;
    const struct region *region;
    struct writer *writer;
    bool launched, recording, missed_some;
    struct moment began, looked;
    s64 recorded_ns, asked_ns;
    struct process_state processes[MAX_PROCESSES];
    struct thread_state threads[MAX_THREADS];
    struct poller_state *pollers[MAX_POLLERS];
};

static struct moment moment__now(void)
{
    return (struct moment){clock__now(), ticks__now()};
}

struct harvest *harvest__new(struct share *share, bool launched, struct writer *writer)
{
    struct harvest *harvest = calloc(1, sizeof(*harvest));

    if (!harvest) {
        share__close(share);
        return NULL;
    }
    harvest->share = share;
    harvest->region = share__region(share);
    harvest->writer = writer;
    harvest->launched = launched;
    harvest->began = harvest->looked = moment__now();
    return harvest;
}

void harvest__free(struct harvest *harvest)
{
    if (!harvest)
        return;
    for (size_t i = 0; i < MAX_PROCESSES; i++)
        telemetry__close(harvest->processes[i].telemetry);
    for (size_t i = 0; i < MAX_POLLERS; i++)
        free(harvest->pollers[i]);
    share__close(harvest->share);
    free(harvest);
}

/* The first line of a text that may lack its NUL. */
static void copy_text(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    to[size - 1] = '\0';
    to[strcspn(to, "\n")] = '\0';
}

/* NULL until the process has published itself. */
static struct process_state *get_process(struct harvest *harvest, u32 number)
{
    if (number >= MAX_PROCESSES || !PUBLISHED(harvest->region->processes[number].ready))
        return NULL;
    const struct shared_process *shared = &harvest->region->processes[number];
    struct process_state *process = &harvest->processes[number];

    if (!process->known) {
        process->known = true;
        process->pid_namespace = shared->pid_namespace;
        process->pid = threads__outer_pid(process->pid_namespace, shared->pid);
        copy_text(process->name, shared->name, sizeof(process->name));
    }
    return process;
}

/* The time of a tick since the last look, by the rate of ticks so far. */
static struct moment moment_of(const struct harvest *harvest, u64 ticks, struct moment now)
{
    if (ticks <= harvest->looked.ticks || ticks >= now.ticks)
        return ticks >= now.ticks ? now : harvest->looked;
    double ns_per_tick =
        (double)(now.ns - harvest->began.ns) / (double)(now.ticks - harvest->began.ticks);

    return (struct moment){now.ns - (s64)((double)(now.ticks - ticks) * ns_per_tick), ticks};
}

static void add_thread(struct harvest *harvest, u32 number, struct moment now)
{
    const struct shared_thread *shared = &harvest->region->threads[number];
    const struct process_state *process = get_process(harvest, LOAD(shared->process));
    struct thread_state *thread = &harvest->threads[number];
    char name[TASK_NAME_BYTES];
    struct task_record task = {writer__new_id(harvest->writer), .flags = TASK_TARGET,
                               .thread = name};

    copy_text(name, shared->name, sizeof(name));
    if (process) {
        task.pid = process->pid;
        task.tid = threads__outer_tid(process->pid_namespace, process->pid, shared->tid);
        task.process = process->name;
    }
    writer__add(harvest->writer, &task_type, &task);
    thread->task = task.id;
    thread->from = thread->until = moment_of(harvest, shared->first_tick, now);
}

static struct poller_state *get_poller(struct harvest *harvest, u32 number, struct moment now)
{
    const struct shared_poller *shared = &harvest->region->pollers[number];
    char device[PORT_NAME_BYTES];

    if (harvest->pollers[number] || !PUBLISHED(shared->ready))
        return harvest->pollers[number];
    u32 thread = LOAD(shared->thread);
    struct poller_state *poller = thread < MAX_THREADS ? calloc(1, sizeof(*poller)) : NULL;

    if (!poller)
        return NULL;
    if (!harvest->threads[thread].task)
        add_thread(harvest, thread, now);
    poller->id = writer__new_id(harvest->writer);
    poller->thread = thread;
    poller->since_ns = MAX(harvest->looked.ns, harvest->threads[thread].from.ns);
    copy_text(device, shared->device, sizeof(device));
    writer__add(harvest->writer, &dpdk_poller_type,
                &(struct dpdk_poller_record){poller->id, harvest->threads[thread].task,
                                             shared->port, shared->queue, device});
    return harvest->pollers[number] = poller;
}

static u32 bins_in_use(const struct shared_poller *shared)
{
    u32 largest = LOAD(shared->largest);

    return MIN(largest, BINS - 1) + 1;
}

static void record_polls(struct harvest *harvest, u32 number, s64 now_ns)
{
    const struct shared_poller *shared = &harvest->region->pollers[number];
    struct poller_state *poller = harvest->pollers[number];
    u64 batches[BINS], counts[BINS], oversize = LOAD(shared->oversize_packets);
    struct dpdk_polls_record record = {poller->since_ns, now_ns - poller->since_ns, poller->id,
                                       oversize - poller->oversize_packets};
    size_t used = 0;

    for (u32 bin = 0, end = bins_in_use(shared); bin < end; bin++) {
        u64 total = LOAD(shared->bins[bin]);

        if (total <= poller->bins[bin])
            continue;
        batches[used] = bin;
        counts[used] = total - poller->bins[bin];
        record.packets += bin <= LARGEST_BATCH ? bin * counts[used] : 0;
        poller->bins[bin] = total;
        used++;
    }
    poller->oversize_packets = oversize;
    poller->since_ns = now_ns;
    record.batches = (struct list){batches, used};
    record.counts = (struct list){counts, used};
    if (used && harvest->recording)
        writer__add(harvest->writer, &dpdk_polls_type, &record);
}

static void record_spin(struct harvest *harvest, struct thread_state *thread)
{
    s64 duration_ns = thread->until.ns - thread->from.ns;
    s64 ticks = (s64)(thread->until.ticks - thread->from.ticks);
    /* The thread may turn between the readings of the two clocks, which costs a few ticks. */
    s64 spun = (s64)((thread->until_spin - thread->from_spin) << 1) / 2;

    if (duration_ns > 0 && ticks > 0 && harvest->recording) {
        double share = (double)MIN(MAX(spun, 0), ticks) / (double)ticks;

        writer__add(harvest->writer, &dpdk_spin_type,
                    &(struct dpdk_spin_record){thread->from.ns, duration_ns, thread->task,
                                               (u64)(share * (double)duration_ns)});
    }
    thread->from = thread->until;
    thread->from_spin = thread->until_spin;
}

/* Time without a poll counts only once the thread polls again; `restart` gives it up. */
static void follow_thread(struct harvest *harvest, u32 number, bool restart)
{
    struct thread_state *thread = &harvest->threads[number];
    u64 spin_clock = LOAD(harvest->region->threads[number].spin_clock);
    struct moment now = moment__now();
    u64 spin = spin_clock__ticks(spin_clock, now.ticks);
    bool polled = thread->polls != thread->polls_seen;

    if (polled) {
        thread->until = now;
        thread->until_spin = spin;
    }
    if (restart || thread->stopped || now.ns - thread->until.ns > LONGEST_GAP_NS) {
        /* It is not known when a stopped thread began again, so its time counts from here. */
        if (!thread->stopped)
            record_spin(harvest, thread);
        thread->from = thread->until = now;
        thread->from_spin = thread->until_spin = spin;
        thread->stopped = !polled;
    }
    thread->polls_seen = thread->polls;
    thread->polls = 0;
}

static void look(struct harvest *harvest, bool restart)
{
    u32 pollers = LOAD(harvest->region->poller_count);
    struct moment now = moment__now();
    bool due = restart || now.ns - harvest->recorded_ns >= RECORD_EVERY_NS;

    for (u32 i = 0; i < MIN(pollers, MAX_POLLERS); i++) {
        const struct shared_poller *shared = &harvest->region->pollers[i];
        const struct poller_state *poller = get_poller(harvest, i, now);

        for (u32 bin = 0, end = poller ? bins_in_use(shared) : 0; bin < end; bin++)
            harvest->threads[poller->thread].polls += LOAD(shared->bins[bin]);
        if (poller && due)
            record_polls(harvest, i, now.ns);
    }
    for (u32 i = 0; i < MAX_THREADS; i++) {
        if (harvest->threads[i].task)
            follow_thread(harvest, i, restart);
        if (harvest->threads[i].task && due)
            record_spin(harvest, &harvest->threads[i]);
    }
    harvest->looked = now;
    if (due)
        harvest->recorded_ns = now.ns;
}

static void connect_telemetry(struct harvest *harvest, struct process_state *process,
                              const struct shared_process *shared)
{
    char runtime_dir[sizeof(shared->runtime_dir)];

    process->asked = true;
    copy_text(runtime_dir, shared->runtime_dir, sizeof(runtime_dir));
    if (telemetry__open(process->pid, runtime_dir, harvest->launched && !harvest->missed_some,
                        harvest->writer, &process->telemetry))
        record__note(harvest->writer, NOTE_UNAVAILABLE, DPDK_DROPS_TOPIC, "%s (pid %d): %s",
                     process->name, process->pid, error__text());
}

static void follow_ports(struct harvest *harvest)
{
    bool due = harvest->looked.ns - harvest->asked_ns >= ASK_EVERY_NS;
    u32 count = LOAD(harvest->region->process_count);

    for (u32 i = 0; i < MIN(count, MAX_PROCESSES); i++) {
        const struct shared_process *shared = &harvest->region->processes[i];
        struct process_state *process = get_process(harvest, i);
        bool is_new = process && !process->asked && PUBLISHED(shared->has_runtime_dir);

        if (is_new)
            connect_telemetry(harvest, process, shared);
        if (!process || !process->telemetry)
            continue;
        telemetry__receive(process->telemetry);
        if (due || is_new)
            telemetry__ask(process->telemetry, shared);
    }
    if (due)
        harvest->asked_ns = harvest->looked.ns;
}

void harvest__tick(struct harvest *harvest)
{
    look(harvest, false);
    if (harvest->recording)
        follow_ports(harvest);
    else
        harvest->missed_some = true;
}

void harvest__set_recording(struct harvest *harvest, bool on)
{
    if (on == harvest->recording)
        return;
    look(harvest, true);
    harvest->recording = on;
    for (size_t i = 0; !on && i < MAX_PROCESSES; i++) {
        if (harvest->processes[i].telemetry) {
            telemetry__receive(harvest->processes[i].telemetry);
            telemetry__restart(harvest->processes[i].telemetry);
        }
    }
}

const char *harvest__conclude(const struct harvest *harvest)
{
    const struct region *region = harvest->region;

    if (region->poller_count > MAX_POLLERS || region->thread_count > MAX_THREADS ||
        region->process_count > MAX_PROCESSES)
        record__note(harvest->writer, NOTE_WARNING, DPDK_TOPIC,
                     "some polls are missing: at most %d processes, %d threads and %d pairs of "
                     "thread and queue are counted",
                     MAX_PROCESSES, MAX_THREADS, MAX_POLLERS);
    if (region->poller_count)
        return NULL;
    if (region->callbacks_refused)
        return "its DPDK was built without RTE_ETHDEV_RXTX_CALLBACKS";
    if (region->process_count)
        return "the program polled no receive queue";
    return harvest->launched ? "the command ran no DPDK program that exports DPDK's functions and "
                               "honours LD_PRELOAD"
                             : "the library never finished loading";
}
