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

struct timestamp {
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
    /* From `from` to `until`, the last reading at which it had polled, is not yet recorded. */
    struct timestamp from, until;
    u64 from_spin, until_spin;
};

struct poller_state {
    u64 id;
    u32 thread;
    s64 since_ns;
    u64 oversize_packets, bins[BINS]; /* as last recorded */
};

struct counter_reader {
    struct region_lease *lease;
    const struct region *region;
    struct writer *writer;
    bool launched, recording, missed_some;
    struct timestamp began, last_read;
    s64 recorded_ns, asked_ns;
    struct process_state processes[MAX_PROCESSES];
    struct thread_state threads[MAX_THREADS];
    struct poller_state *pollers[MAX_POLLERS];
};

static struct timestamp timestamp__now(void)
{
    return (struct timestamp){clock__now(), ticks__now()};
}

struct counter_reader *counter_reader__new(struct region_lease *lease, bool launched,
                                           struct writer *writer)
{
    struct counter_reader *reader = calloc(1, sizeof(*reader));

    if (!reader) {
        region_lease__close(lease);
        return NULL;
    }
    reader->lease = lease;
    reader->region = region_lease__region(lease);
    reader->writer = writer;
    reader->launched = launched;
    reader->began = reader->last_read = timestamp__now();
    return reader;
}

void counter_reader__free(struct counter_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < MAX_PROCESSES; i++)
        telemetry__close(reader->processes[i].telemetry);
    for (size_t i = 0; i < MAX_POLLERS; i++)
        free(reader->pollers[i]);
    region_lease__close(reader->lease);
    free(reader);
}

/* The first line of a text that may lack its NUL. */
static void copy_text(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    to[size - 1] = '\0';
    to[strcspn(to, "\n")] = '\0';
}

/* NULL until the process has published itself. */
static struct process_state *get_process(struct counter_reader *reader, u32 number)
{
    if (number >= MAX_PROCESSES || !PUBLISHED(reader->region->processes[number].ready))
        return NULL;
    const struct shared_process *shared = &reader->region->processes[number];
    struct process_state *process = &reader->processes[number];

    if (!process->known) {
        process->known = true;
        process->pid_namespace = shared->pid_namespace;
        process->pid = threads__outer_pid(process->pid_namespace, shared->pid);
        copy_text(process->name, shared->name, sizeof(process->name));
    }
    return process;
}

/* The time of a tick since the last reading, by the rate of ticks so far. */
static struct timestamp timestamp_of(const struct counter_reader *reader, u64 ticks,
                                     struct timestamp now)
{
    if (ticks <= reader->last_read.ticks || ticks >= now.ticks)
        return ticks >= now.ticks ? now : reader->last_read;
    double ns_per_tick =
        (double)(now.ns - reader->began.ns) / (double)(now.ticks - reader->began.ticks);

    return (struct timestamp){now.ns - (s64)((double)(now.ticks - ticks) * ns_per_tick), ticks};
}

static void add_thread(struct counter_reader *reader, u32 number, struct timestamp now)
{
    const struct shared_thread *shared = &reader->region->threads[number];
    const struct process_state *process = get_process(reader, LOAD(shared->process));
    struct thread_state *thread = &reader->threads[number];
    char name[TASK_NAME_BYTES];
    struct task_record task = {writer__new_id(reader->writer), .flags = TASK_TARGET,
                               .thread = name};

    copy_text(name, shared->name, sizeof(name));
    if (process) {
        task.pid = process->pid;
        task.tid = threads__outer_tid(process->pid_namespace, process->pid, shared->tid);
        task.process = process->name;
    }
    writer__add(reader->writer, &task_type, &task);
    thread->task = task.id;
    thread->from = thread->until = timestamp_of(reader, shared->first_tick, now);
}

static struct poller_state *get_poller(struct counter_reader *reader, u32 number,
                                       struct timestamp now)
{
    const struct shared_poller *shared = &reader->region->pollers[number];
    char device[PORT_NAME_BYTES];

    if (reader->pollers[number] || !PUBLISHED(shared->ready))
        return reader->pollers[number];
    u32 thread = LOAD(shared->thread);
    struct poller_state *poller = thread < MAX_THREADS ? calloc(1, sizeof(*poller)) : NULL;

    if (!poller)
        return NULL;
    if (!reader->threads[thread].task)
        add_thread(reader, thread, now);
    poller->id = writer__new_id(reader->writer);
    poller->thread = thread;
    poller->since_ns = MAX(reader->last_read.ns, reader->threads[thread].from.ns);
    copy_text(device, shared->device, sizeof(device));
    writer__add(reader->writer, &dpdk_poller_type,
                &(struct dpdk_poller_record){poller->id, reader->threads[thread].task, shared->port,
                                             shared->queue, device});
    return reader->pollers[number] = poller;
}

static u32 bins_in_use(const struct shared_poller *shared)
{
    u32 largest = LOAD(shared->largest);

    return MIN(largest, BINS - 1) + 1;
}

static void record_polls(struct counter_reader *reader, u32 number, s64 now_ns)
{
    const struct shared_poller *shared = &reader->region->pollers[number];
    struct poller_state *poller = reader->pollers[number];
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
    if (used && reader->recording)
        writer__add(reader->writer, &dpdk_polls_type, &record);
}

static void record_spin(struct counter_reader *reader, struct thread_state *thread)
{
    s64 duration_ns = thread->until.ns - thread->from.ns;
    s64 ticks = (s64)(thread->until.ticks - thread->from.ticks);
    /* The thread may turn between the readings of the two clocks, which costs a few ticks. */
    s64 spun = (s64)((thread->until_spin - thread->from_spin) << 1) / 2;

    if (duration_ns > 0 && ticks > 0 && reader->recording) {
        double share = (double)MIN(MAX(spun, 0), ticks) / (double)ticks;

        writer__add(reader->writer, &dpdk_spin_type,
                    &(struct dpdk_spin_record){thread->from.ns, duration_ns, thread->task,
                                               (u64)(share * (double)duration_ns)});
    }
    thread->from = thread->until;
    thread->from_spin = thread->until_spin;
}

/* Time without a poll counts only once the thread polls again; `restart` gives it up. */
static void follow_thread(struct counter_reader *reader, u32 number, bool restart)
{
    struct thread_state *thread = &reader->threads[number];
    u64 spin_clock = LOAD(reader->region->threads[number].spin_clock);
    struct timestamp now = timestamp__now();
    u64 spin = spin_clock__ticks(spin_clock, now.ticks);
    bool polled = thread->polls != thread->polls_seen;

    if (polled) {
        thread->until = now;
        thread->until_spin = spin;
    }
    if (restart || thread->stopped || now.ns - thread->until.ns > LONGEST_GAP_NS) {
        /* It is not known when a stopped thread began again, so its time counts from here. */
        if (!thread->stopped)
            record_spin(reader, thread);
        thread->from = thread->until = now;
        thread->from_spin = thread->until_spin = spin;
        thread->stopped = !polled;
    }
    thread->polls_seen = thread->polls;
    thread->polls = 0;
}

static void read_counters(struct counter_reader *reader, bool restart)
{
    u32 pollers = LOAD(reader->region->poller_count);
    struct timestamp now = timestamp__now();
    bool due = restart || now.ns - reader->recorded_ns >= RECORD_EVERY_NS;

    for (u32 i = 0; i < MIN(pollers, MAX_POLLERS); i++) {
        const struct shared_poller *shared = &reader->region->pollers[i];
        const struct poller_state *poller = get_poller(reader, i, now);

        for (u32 bin = 0, end = poller ? bins_in_use(shared) : 0; bin < end; bin++)
            reader->threads[poller->thread].polls += LOAD(shared->bins[bin]);
        if (poller && due)
            record_polls(reader, i, now.ns);
    }
    for (u32 i = 0; i < MAX_THREADS; i++) {
        if (reader->threads[i].task)
            follow_thread(reader, i, restart);
        if (reader->threads[i].task && due)
            record_spin(reader, &reader->threads[i]);
    }
    reader->last_read = now;
    if (due)
        reader->recorded_ns = now.ns;
}

static void connect_telemetry(struct counter_reader *reader, struct process_state *process,
                              const struct shared_process *shared)
{
    char runtime_dir[sizeof(shared->runtime_dir)];

    process->asked = true;
    copy_text(runtime_dir, shared->runtime_dir, sizeof(runtime_dir));
    if (telemetry__open(process->pid, runtime_dir, reader->launched && !reader->missed_some,
                        reader->writer, &process->telemetry))
        record__note(reader->writer, NOTE_UNAVAILABLE, DPDK_DROPS_TOPIC, "%s (pid %d): %s",
                     process->name, process->pid, error__text());
}

static void follow_ports(struct counter_reader *reader)
{
    bool due = reader->last_read.ns - reader->asked_ns >= ASK_EVERY_NS;
    u32 count = LOAD(reader->region->process_count);

    for (u32 i = 0; i < MIN(count, MAX_PROCESSES); i++) {
        const struct shared_process *shared = &reader->region->processes[i];
        struct process_state *process = get_process(reader, i);
        bool is_new = process && !process->asked && PUBLISHED(shared->has_runtime_dir);

        if (is_new)
            connect_telemetry(reader, process, shared);
        if (!process || !process->telemetry)
            continue;
        telemetry__receive(process->telemetry);
        if (due || is_new)
            telemetry__ask(process->telemetry, shared);
    }
    if (due)
        reader->asked_ns = reader->last_read.ns;
}

void counter_reader__tick(struct counter_reader *reader)
{
    read_counters(reader, false);
    if (reader->recording)
        follow_ports(reader);
    else
        reader->missed_some = true;
}

void counter_reader__set_recording(struct counter_reader *reader, bool on)
{
    if (on == reader->recording)
        return;
    read_counters(reader, true);
    reader->recording = on;
    for (size_t i = 0; !on && i < MAX_PROCESSES; i++) {
        if (reader->processes[i].telemetry) {
            telemetry__receive(reader->processes[i].telemetry);
            telemetry__restart(reader->processes[i].telemetry);
        }
    }
}

const char *counter_reader__finish(const struct counter_reader *reader)
{
    const struct region *region = reader->region;

    if (region->poller_count > MAX_POLLERS || region->thread_count > MAX_THREADS ||
        region->process_count > MAX_PROCESSES)
        record__note(reader->writer, NOTE_WARNING, DPDK_TOPIC,
                     "some polls are missing: at most %d processes, %d threads and %d pairs of "
                     "thread and queue are counted",
                     MAX_PROCESSES, MAX_THREADS, MAX_POLLERS);
    if (region->poller_count)
        return NULL;
    if (region->callbacks_refused)
        return "its DPDK was built without RTE_ETHDEV_RXTX_CALLBACKS";
    if (region->process_count)
        return "the program polled no receive queue";
    return reader->launched ? "the command ran no DPDK program that exports DPDK's functions and "
                              "honours LD_PRELOAD"
                            : "the library never finished loading";
}
