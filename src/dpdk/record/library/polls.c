/* The receive callback. It runs on every poll, takes no lock and allocates nothing. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dpdk/record/library/library.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SET_BITS 64

struct poll_thread {
    struct region *region;
    struct shared_thread *shared; /* NULL if the region had no room */
    u64 token;                    /* differs for each thread and region */
    u64 batches;                  /* its polls that brought packets */
};

/* This model makes it one load, where the default would call __tls_get_addr, which may allocate. */
static _Thread_local struct poll_thread self __attribute__((tls_model("initial-exec")));

static struct region *current; /* set before any callback is registered, and never unmapped */
static struct shared_poller nobody = {.owner = ~0ULL};
static u32 process_number, process_id, tokens;
static u64 polling_cpus[CPU_SETSIZE / SET_BITS];

static struct shared_process *add_process(struct region *region)
{
    struct stat pid_namespace;

    process_id = getpid();
    process_number = CLAIM(region->process_count);
    if (process_number >= MAX_PROCESSES)
        return NULL;
    struct shared_process *process = &region->processes[process_number];
    int fd = open("/proc/self/comm", O_RDONLY | O_CLOEXEC);

    if (fd >= 0) {
        if (read(fd, process->name, sizeof(process->name)) < 0)
            process->name[0] = '\0';
        close(fd);
    }
    process->pid = process_id;
    process->pid_namespace = stat("/proc/self/ns/pid", &pid_namespace) ? 0 : pid_namespace.st_ino;
    PUBLISH(process->ready, 1);
    return process;
}

struct shared_process *polls__begin(struct region *region)
{
    struct shared_process *process = add_process(region);

    PUBLISH(current, region);
    return process;
}

struct region *polls__region(void)
{
    return PUBLISHED(current);
}

void polls__forget_thread(void)
{
    self = (struct poll_thread){0};
}

void polls__init_queue(struct rx_queue *queue, const char *device)
{
    *queue = (struct rx_queue){.poller = &nobody, .device = device};
}

void polls__avoid(cpu_set_t *cpus)
{
    for (size_t word = 0; word < ARRAY_SIZE(polling_cpus); word++)
        for (u64 bits = LOAD(polling_cpus[word]); bits; bits &= bits - 1)
            CPU_CLR(word * SET_BITS + __builtin_ctzll(bits), cpus);
}

/* A thread's only system calls, at its first poll. */
static void add_thread(struct region *region)
{
    int saved_errno = errno, cpu = sched_getcpu();

    /* A child that was forked after its parent's ports started may poll them. */
    if (process_id != (u32)getpid())
        add_process(region);
    u32 number = CLAIM(region->thread_count);

    self = (struct poll_thread){region, NULL, (u64)process_id << 32 | (CLAIM(tokens) + 1)};
    if (cpu >= 0 && cpu < CPU_SETSIZE)
        __atomic_fetch_or(&polling_cpus[cpu / SET_BITS], 1ULL << cpu % SET_BITS, __ATOMIC_RELAXED);
    if (number < MAX_THREADS) {
        self.shared = &region->threads[number];
        self.shared->process = process_number;
        self.shared->tid = gettid();
        prctl(PR_GET_NAME, self.shared->name);
        self.shared->first_tick = ticks__now();
        PUBLISH(self.shared->ready, 1);
    }
    errno = saved_errno;
}

static struct shared_poller *find_poller(struct region *region, u16 port, u16 number,
                                         struct rx_queue *queue)
{
    u32 thread = self.shared - region->threads, count = LOAD(region->poller_count);

    for (u32 i = 0; i < MIN(count, MAX_POLLERS); i++) {
        struct shared_poller *poller = &region->pollers[i];

        if (PUBLISHED(poller->ready) && poller->thread == thread && poller->port == port &&
            poller->queue == number)
            return poller;
    }
    count = CLAIM(region->poller_count);
    if (count >= MAX_POLLERS) {
        STORE(queue->full, region);
        return NULL;
    }
    struct shared_poller *poller = &region->pollers[count];

    poller->owner = self.token;
    poller->thread = thread;
    poller->port = port;
    poller->queue = number;
    memcpy(poller->device, queue->device, PORT_NAME_BYTES);
    PUBLISH(poller->ready, 1);
    return poller;
}

/*
 * A thread spins once a whole round of its queues has brought nothing. One empty poll is not
 * enough: a thread that is saturated by one queue still looks at the others. The clock is read
 * only when it goes from work to spin or back.
 */
static inline void count(struct shared_poller *poller, u32 bin)
{
    struct shared_thread *thread = self.shared;
    u64 clock = LOAD(thread->spin_clock);

    STORE(poller->bins[bin], LOAD(poller->bins[bin]) + 1);
    if (bin) {
        self.batches++;
        if (clock & 1)
            STORE(thread->spin_clock, clock + 2 * ticks__now() - 1);
    } else if (!(clock & 1)) {
        if (poller->empty_at == self.batches)
            STORE(thread->spin_clock, clock - 2 * ticks__now() + 1);
        poller->empty_at = self.batches;
    }
}

/* A new thread, a queue that changed hands, or the largest batch so far. */
static __attribute__((noinline, cold)) u16 count_rare(struct region *region, u16 port, u16 number,
                                                      u16 received, struct rx_queue *queue)
{
    struct shared_poller *poller = LOAD(queue->poller);
    u32 bin = MIN(received, LARGEST_BATCH + 1);

    if (self.region != region)
        add_thread(region);
    if (!self.shared)
        return received;
    if (LOAD(poller->owner) != self.token) {
        poller = LOAD(queue->full) == region ? NULL : find_poller(region, port, number, queue);
        if (!poller)
            return received;
        STORE(queue->poller, poller);
    }
    if (bin > LOAD(poller->largest))
        STORE(poller->largest, bin);
    if (bin > LARGEST_BATCH)
        STORE(poller->oversize_packets, poller->oversize_packets + received);
    count(poller, bin);
    return received;
}

u16 polls__on_receive(u16 port, u16 number, UNUSED void **packets, u16 received, UNUSED u16 room,
                      void *rx_queue)
{
    struct rx_queue *queue = rx_queue;
    struct region *region = PUBLISHED(current);
    struct shared_poller *poller = LOAD(queue->poller);

    if (UNLIKELY(!region__is_leased(region)))
        return received;
    if (UNLIKELY(self.region != region || LOAD(poller->owner) != self.token ||
                 received > LOAD(poller->largest) || received > LARGEST_BATCH))
        return count_rare(region, port, number, received, queue);
    count(poller, received);
    return received;
}
