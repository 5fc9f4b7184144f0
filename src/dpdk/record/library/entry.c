/*
 * How the library comes to life: preloaded, or loaded into a running process. Dynamic DPDK is
 * hooked as each port starts. A watcher thread serves the rest: static DPDK, secondary processes,
 * and ports that were running already.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "dpdk/record/library/library.h"

#define FIRST_LOOKS_NS NS_PER_MS /* polls before the first look at a port go uncounted */
#define LATER_LOOKS_NS (10 * NS_PER_MS)
#define WATCHER_STACK_BYTES (1 << 20)

static bool tried_variable, forks_handled;

/* Leaves the polling CPUs, unless there are no others. */
static void step_aside(cpu_set_t *cpus)
{
    cpu_set_t others = *cpus;

    polls__avoid(&others);
    if (CPU_COUNT(&others) && !CPU_EQUAL(&others, cpus)) {
        *cpus = others;
        sched_setaffinity(0, sizeof(*cpus), cpus);
    }
}

static void *watch(void *shared_process)
{
    struct region *region = polls__region();
    cpu_set_t cpus = {0};

    prctl(PR_SET_NAME, "platio-dpdk");
    sched_getaffinity(0, sizeof(cpus), &cpus);
    while (region__is_leased(region)) {
        ports__look(shared_process);
        step_aside(&cpus);
        clock__sleep(ports__any_hooked() ? LATER_LOOKS_NS : FIRST_LOOKS_NS);
    }
    /* A thread may be inside the callback for any time yet, so only the pages can go. */
    munlock(region->pollers, sizeof(region->pollers));
    madvise(region->pollers, sizeof(region->pollers), MADV_REMOVE);
    return NULL;
}

/* The watcher must take none of the program's signals. */
static void start_watcher(struct shared_process *process)
{
    pthread_attr_t attr;
    pthread_t thread;
    sigset_t all, before;

    if (!process)
        return;
    sigfillset(&all);
    pthread_attr_init(&attr);
    pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attr, WATCHER_STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_create(&thread, &attr, watch, process);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attr);
}

static bool is_counting(void)
{
    return polls__region() && region__is_leased(polls__region());
}

/* A fork before any port started is a daemon's: the child goes on to use DPDK. */
static void in_child(void)
{
    int saved_errno = errno;

    ports__reset_lock();
    polls__forget_thread();
    if (is_counting() && !ports__any_hooked())
        start_watcher(polls__begin(polls__region()));
    errno = saved_errno;
}

static struct shared_process *begin(struct region *region)
{
    if (!__atomic_exchange_n(&forks_handled, true, __ATOMIC_RELAXED))
        pthread_atfork(NULL, NULL, in_child);
    return polls__begin(region);
}

/* The number may have been closed since, and given to one of the program's own files. */
static bool is_region(const struct stat *status, ino_t inode)
{
    return S_ISREG(status->st_mode) && status->st_ino == inode &&
           status->st_size == sizeof(struct region);
}

static struct region *map_region(int fd, ino_t inode)
{
    struct stat status;

    if (fstat(fd, &status) || !is_region(&status, inode))
        return NULL;
    struct region *region = mmap(NULL, sizeof(*region), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (region == MAP_FAILED)
        return NULL;
    if (region->magic == REGION_MAGIC && region__is_leased(region))
        return region;
    munmap(region, sizeof(*region));
    return NULL;
}

/* Through platio's own descriptor, where a program in between has closed the inherited one. */
static struct region *map_platios_region(long pid, long number, ino_t inode)
{
    struct stat status;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%ld/fd/%ld", pid, number);
    if (stat(path, &status) || !is_region(&status, inode))
        return NULL;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct region *region = fd < 0 ? NULL : map_region(fd, inode);

    if (fd >= 0)
        close(fd);
    return region;
}

static void begin_from_variable(void)
{
    char *text = secure_getenv(REGION_VARIABLE);

    if (!text || __atomic_exchange_n(&tried_variable, true, __ATOMIC_RELAXED))
        return;
    long fd = strtol(text, &text, 10);
    long pid = *text == ':' ? strtol(text + 1, &text, 10) : 0;
    ino_t inode = *text == ':' ? strtoull(text + 1, NULL, 10) : 0;
    struct region *region = map_region((int)fd, inode) ?: map_platios_region(pid, fd, inode);

    if (region)
        start_watcher(begin(region));
}

static __attribute__((constructor)) void on_load(void)
{
    int saved_errno = errno;

    if (ports__find_dpdk(false))
        begin_from_variable();
    errno = saved_errno;
}

int rte_eth_dev_start(u16 port)
{
    bool usable = ports__find_dpdk(true);
    int result = ports__start(port), saved_errno = errno;

    if (usable && !result) {
        begin_from_variable();
        if (is_counting())
            ports__hook(port);
    }
    errno = saved_errno;
    return result;
}

/* Runs on the thread that platio started in the process, which becomes the watcher. */
void platio_dpdk_attach_1(struct region *region)
{
    enum load_status status = !ports__find_dpdk(true) ? LOAD_NO_DPDK
                              : is_counting()         ? LOAD_OCCUPIED
                                                      : LOAD_DONE;
    struct shared_process *process = status == LOAD_DONE ? begin(region) : NULL;

    if (process && region__is_leased(region))
        ports__look(process);
    PUBLISH(region->load.status, status);
    if (process)
        watch(process);
}
