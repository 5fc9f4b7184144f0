/*
 * The memory that platio shares with its library inside DPDK programs. The library counts, and
 * platio reads on its own clock. platio may be root while the program is not, so it trusts no
 * number or text in here.
 */
#pragma once

#include <linux/futex.h>

#include "result/records/dpdk.h"

/* Each of these three changes whenever the layout does. */
#define REGION_MAGIC 0x316b6470646f6974ULL
#define ATTACH_FUNCTION "platio_dpdk_attach_1"
#define REGION_VARIABLE "PLATIO_DPDK_1" /* "FD:PID:INODE": the descriptor, and platio's pid */
#define LOAD_FUNCTION "platio_dpdk_load"

#define MAX_PROCESSES 64
#define MAX_THREADS 1024
#define MAX_POLLERS 1024
#define MAX_PORTS 1024
#define PORT_NAME_BYTES 64
#define TASK_NAME_BYTES 16

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
/* An entry is claimed by raising its count, then filled in, and then published. */
#define CLAIM(count) __atomic_fetch_add(&(count), 1, __ATOMIC_RELAXED)
#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define PUBLISHED(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

/* Two lines, because CPUs fetch them in pairs. */
#define OWN_LINES __attribute__((aligned(128)))

/* Ids are those of the process's own PID namespace. */
struct shared_process {
    u32 ready, pid;
    u64 pid_namespace; /* its inode, or 0 */
    char name[TASK_NAME_BYTES];
    u32 has_runtime_dir;
    char runtime_dir[256];
    u8 running[MAX_PORTS];
};

/*
 * `spin_clock` is one word, so that it is never read torn. While the thread works it is twice the
 * ticks spun so far; while it spins, that minus twice the tick at which the spin began, plus 1.
 */
struct shared_thread {
    u64 spin_clock;
    u64 first_tick;
    u32 ready, process, tid;
    char name[TASK_NAME_BYTES];
} OWN_LINES;

/* Only its thread writes to it. */
struct shared_poller {
    u64 owner;    /* the thread's token */
    u64 empty_at; /* the thread's count of batches when it last found this queue empty */
    u32 largest;  /* no bin above this one is in use */
    u32 ready, thread;
    u16 port, queue;
    u64 bins[LARGEST_BATCH + 2];
    u64 oversize_packets; /* those of the last bin */
    char device[PORT_NAME_BYTES];
} OWN_LINES;

enum load_status {
    LOAD_PENDING,
    LOAD_DONE,
    LOAD_FAILED,   /* see `error` */
    LOAD_NO_DPDK,  /* the library cannot see DPDK's functions */
    LOAD_OCCUPIED, /* another collection watches the process */
};

/* For the loader, which runs before it can use any data or function of its own. */
struct load_request {
    u64 thread; /* where pthread_create puts its result */
    u64 dlsym;  /* its address in the process */
    s32 library_fd;
    u32 status;
    char path[48];
    struct {
        char dlopen[8], dlerror[8], close[8], detach[16], munmap[8], attach[24];
    } names;
    char error[256];
};

struct region {
    u64 magic;
    /*
     * A robust futex that a thread of platio holds. However platio ends, the kernel clears the
     * thread id in it.
     */
    u32 lease;

    u32 process_count OWN_LINES, thread_count, poller_count; /* may pass their limits */
    u32 callbacks_refused;                                   /* DPDK was built without them */
    struct load_request load;
    struct shared_process processes[MAX_PROCESSES];
    struct shared_thread threads[MAX_THREADS];
    struct shared_poller pollers[MAX_POLLERS] __attribute__((aligned(65536))); /* any page size */
};

static inline bool region__is_leased(const struct region *region)
{
    return LOAD(region->lease) & FUTEX_TID_MASK;
}

/* The counter that DPDK itself keeps time by. */
static inline u64 ticks__now(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    u64 ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static inline u64 spin_clock__ticks(u64 spin_clock, u64 now)
{
    return (spin_clock & 1 ? spin_clock + 2 * now : spin_clock) >> 1;
}
