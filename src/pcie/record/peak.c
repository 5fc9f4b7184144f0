#include "pcie/record/peak.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "platform/cpus.h"
#include "platform/memory.h"
#include "result/records/pcie.h"
#include "result/writer.h"

#define MEASURE_NS (200 * NS_PER_MS)
#define LINE_BYTES 64
#define STEP_BYTES ((size_t)1 << 20) /* between looks at the clock */
#define CACHE_MULTIPLE 8             /* of buffer to cache, so that almost every line misses */
#define LEAST_BUFFER (16 * STEP_BYTES)
#define GUESSED_CACHE (16 * STEP_BYTES) /* a CPU's share, where sysfs does not tell */

struct start_barrier {
    atomic_size_t ready;
    _Atomic s64 start_ns; /* 0 until every reader is ready */
};

struct reader_thread {
    pthread_t thread;
    struct start_barrier *barrier;
    size_t buffer_bytes;
    u64 bytes; /* read in MEASURE_NS */
    bool failed;
};

/* Only reads: a write would first fetch its line or not, depending on the CPU. */
static u64 read_until(const volatile u8 *buffer, size_t size, s64 end_ns)
{
    u64 bytes = 0;

    for (;; bytes += STEP_BYTES) {
        const volatile u8 *step = buffer + bytes % size;

        for (size_t at = 0; at < STEP_BYTES; at += LINE_BYTES)
            (void)step[at];
        if (clock__now() > end_ns)
            return bytes;
    }
}

static void *run_reader(void *argument)
{
    struct reader_thread *reader = argument;
    u8 *buffer = mmap(NULL, reader->buffer_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    reader->failed = buffer == MAP_FAILED;
    if (!reader->failed) {
        madvise(buffer, reader->buffer_bytes, MADV_HUGEPAGE);
        memset(buffer, 1, reader->buffer_bytes); /* the first touch puts it on this node */
    }
    reader->barrier->ready++;
    while (!reader->barrier->start_ns)
        clock__sleep(100 * NS_PER_US);
    if (!reader->failed) {
        reader->bytes =
            read_until(buffer, reader->buffer_bytes, reader->barrier->start_ns + MEASURE_NS);
        munmap(buffer, reader->buffer_bytes);
    }
    return NULL;
}

/* 0 if the least that will do does not fit into half of the memory that is left. */
static size_t buffer_bytes(const char *sysfs, int cpu, size_t readers)
{
    size_t spare = memory__available(sysfs) / 2 / readers;
    size_t cache = GUESSED_CACHE;
    struct cpu_list sharers = {0};
    s64 kib;

    if (!file__read_number(&kib, "%s/devices/system/cpu/cpu%d/cache/index3/size", sysfs, cpu) &&
        !cpus__read(&sharers, "%s/devices/system/cpu/cpu%d/cache/index3/shared_cpu_list", sysfs,
                    cpu) &&
        sharers.count)
        cache = kib * 1024 / MIN(sharers.count, readers);
    vec_free(&sharers);
    if (spare < LEAST_BUFFER)
        return 0;
    return MAX(MIN(cache * CACHE_MULTIPLE, spare), LEAST_BUFFER) / STEP_BYTES * STEP_BYTES;
}

static int start_reader(struct reader_thread *reader, int cpu)
{
    cpu_set_t only[MAX_CPUS / CPU_SETSIZE] = {0};
    pthread_attr_t attr;

    CPU_SET_S(cpu, sizeof(only), only);
    pthread_attr_init(&attr);
    pthread_attr_setaffinity_np(&attr, sizeof(only), only);
    errno = pthread_create(&reader->thread, &attr, run_reader, reader);
    int err = errno ? fail_errno("cannot start a thread on CPU %d", cpu) : 0;

    pthread_attr_destroy(&attr);
    return err;
}

static int measure_socket(const char *sysfs, const struct cpu_list *cpus, u64 *bytes_per_s)
{
    struct reader_thread *readers = calloc(cpus->count, sizeof(*readers));
    size_t started = 0, size = buffer_bytes(sysfs, cpus->items[0], cpus->count);
    struct start_barrier barrier = {0};
    int err = readers ? 0 : fail_memory();

    if (!size)
        err = fail(-ENOMEM, "measuring it needs %zu MiB of free memory, within any cgroup's limit",
                   2 * cpus->count * LEAST_BUFFER >> 20);
    while (!err && started < cpus->count) {
        readers[started] = (struct reader_thread){.barrier = &barrier, .buffer_bytes = size};
        err = start_reader(&readers[started], cpus->items[started]);
        started += !err;
    }
    while (barrier.ready < started)
        clock__sleep(NS_PER_MS);
    barrier.start_ns = clock__now();
    for (size_t i = 0; i < started; i++) {
        pthread_join(readers[i].thread, NULL);
        *bytes_per_s += readers[i].bytes * (NS_PER_S / MEASURE_NS);
        if (readers[i].failed)
            err = fail_memory();
    }
    free(readers);
    return err;
}

/* Moves the CPUs of the first remaining socket from `remaining` to `cpus`. */
static int take_socket(const char *sysfs, cpu_set_t *remaining, size_t size, struct cpu_list *cpus,
                       int *socket)
{
    cpus->count = 0;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!CPU_ISSET_S(cpu, size, remaining))
            continue;
        int package = cpus__package(sysfs, cpu);

        if (cpus->count && package != *socket)
            continue;
        *socket = package;
        CPU_CLR_S(cpu, size, remaining);
        if (vec_push(cpus, cpu))
            return -ENOMEM;
    }
    return 0;
}

int peak__measure(const char *sysfs, struct writer *writer)
{
    cpu_set_t remaining[MAX_CPUS / CPU_SETSIZE];
    struct cpu_list cpus = {0};
    int err = 0;

    if (sched_getaffinity(0, sizeof(remaining), remaining))
        return fail_errno("cannot tell which CPUs platio may use");
    while (!err) {
        struct memory_peak_record peak = {0};

        err = take_socket(sysfs, remaining, sizeof(remaining), &cpus, &peak.socket);
        if (err || !cpus.count)
            break;
        peak.node = cpus__node(sysfs, cpus.items[0]);
        err = measure_socket(sysfs, &cpus, &peak.bytes_per_s);
        if (!err)
            writer__add(writer, &memory_peak_type, &peak);
    }
    vec_free(&cpus);
    return err;
}
