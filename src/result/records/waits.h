/* How the targets' threads spent their time, and where they waited for I/O. */
#pragma once

#include "result/record.h"

/* The topic of the note that says why these records are missing. */
#define WAITS_TOPIC "thread waits"
/* Without this fact, as in results of 0.1.0, what would be WAIT_UNMARKED counts as sleep. */
#define UNMARKED_WAITS_FACT "unmarked_waits"

enum thread_state {
    THREAD_RUNNING = 0,
    THREAD_RUNNABLE = 1,
    THREAD_IOWAIT = 2,
    THREAD_ASLEEP = 3,
    THREAD_STATES,
};

/* What a thread was doing when it blocked on I/O. */
enum wait_kind {
    WAIT_OTHER = 0,
    WAIT_READ = 1,
    WAIT_WRITE = 2,
    WAIT_SYNC = 3,
    WAIT_FAULT = 4,
    WAIT_AIO = 5,
    WAIT_IO_URING = 6,
    WAIT_KINDS,
};

/* A stretch of one thread's life. Its spans do not overlap. The rest of each was spent asleep. */
struct thread_span_record {
    s64 time_ns;
    u64 duration_ns;
    u64 task;
    u64 running_ns, runnable_ns, iowait_ns;
    /* The sleeps that another target thread ended within the span. They may have begun before it.
     */
    u64 handoffs, handoff_ns;
};

/* The I/O waits of one thread at one place. Every wait is counted in exactly one of these. */
struct wait_total_record {
    s64 time_ns;     /* when the first began */
    u64 duration_ns; /* until the last ended */
    u64 task, stack;
    u8 kind;
    u64 count, wait_ns, max_ns;
};

enum wait_flags {
    WAIT_UNFINISHED = 1, /* it runs to the end of recording */
    WAIT_HAS_SECTOR = 2, /* the completion of the request at `sector` ended it */
    WAIT_UNMARKED = 4,   /* the kernel did not call it I/O wait: a lock, a journal, a server */
    WAIT_FROZEN = 8,     /* the file system of its file was frozen */
};

/* A wait that was long enough to be kept by itself as well. */
struct wait_record {
    s64 time_ns;
    u64 duration_ns;
    u64 task, stack;
    u8 kind, flags;
    u64 sector;
    u64 waker; /* the task that ended an unmarked wait, or 0 */
};

/*
 * Instants lie 2^18 ns (262 us) apart on the monotonic clock, and a slice is 256 of them (67 ms).
 * Threads note their state at each instant by themselves, so that they share no counter.
 */
#define INSTANT_SHIFT 18
#define INSTANT_NS (1LL << INSTANT_SHIFT)
#define SLICE_WORDS 4
#define SLICE_INSTANTS (SLICE_WORDS * 64LL)
#define SLICE_NS (SLICE_INSTANTS * INSTANT_NS)

/*
 * The instants of a slice at which any thread of a process ran, and at which any was blocked on
 * I/O: a bit for each, lowest first. Several records of one slice add up. Empty ones are left out.
 */
struct activity_record {
    s64 time_ns; /* of the first instant */
    u64 task;    /* any of its threads */
    struct list running, blocked;
};

extern const struct record_type thread_span_type, wait_total_type, wait_type, activity_type;

/* Accepts any number. */
const char *wait_kind__name(u32 kind);

/* Whether the thread waits for requests that it handed over earlier. */
static inline __attribute__((always_inline)) bool wait_kind__is_async(u32 kind)
{
    return kind == WAIT_AIO || kind == WAIT_IO_URING;
}

/* The bits of word `word` that lie in [first, end) of a bitmap. */
static inline __attribute__((always_inline)) u64 instants__mask(s64 word, s64 first, s64 end)
{
    s64 low = MAX(first - word * 64, 0), high = MIN(end - word * 64, 64);

    return low < high ? ~0ULL >> ((64 - (high - low)) & 63) << (low & 63) : 0;
}
