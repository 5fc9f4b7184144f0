/* What waits.bpf.c tells waits.c. */
#pragma once

#include "probe/shared.h"
#include "result/records/waits.h"

#define EVENT_THREAD_CLOCK (EVENT_WAITS + 0)
#define EVENT_WAIT_TOTAL (EVENT_WAITS + 1)
#define EVENT_WAIT (EVENT_WAITS + 2)
#define COUNTER_LOST_SWITCHES (COUNTER_WAITS + 0)
#define COUNTER_LOST_CLOCKS (COUNTER_WAITS + 1)
#define COUNTER_LOST_WAITS (COUNTER_WAITS + 2)
#define COUNTER_UNSEEN_SWITCHES (COUNTER_WAITS + 3)

#define MAX_THREADS 16384
#define WAIT_SLOTS 1024

/*
 * A reading of a thread's clocks. They only grow, so a reading that is lost or repeated changes no
 * total. The thread has been in `state` from since_ns to until_ns; the rest ends at since_ns.
 */
struct thread_clock {
    u32 kind, state;
    s64 since_ns, until_ns;
    u64 spent_ns[THREAD_STATES];
    u64 handoffs, handoff_ns; /* see thread_span_record */
    u64 task;
    u64 thread, process; /* keys; the second changes with the process's name */
    s64 first_ns;        /* when these clocks were 0 */
    /* The instants of the slice that holds since_ns, other than those of earlier readings. */
    u64 running[SLICE_WORDS], blocked[SLICE_WORDS];
};

struct wait_total_event {
    u64 kind;
    struct wait_total_record total;
};

struct wait_event {
    u64 kind;
    struct wait_record wait;
};

/* What the last wake-up found out. The waker writes this, and nothing else of the thread's. */
struct wake_up {
    s64 time_ns;
    s64 io_began_ns; /* when the I/O that ended began; 0 if unknown */
    u64 sector, waker;
    bool by_storage, by_target, has_sector;
};

/* All that the kernel keeps of a thread. The iterator sends the whole of it. */
struct thread {
    u32 sequence;  /* odd while the thread's CPU is changing the rest */
    u8 wait_kind;  /* of the sleep in progress, or WAIT_KINDS */
    u8 wait_flags; /* likewise */
    bool submits;  /* it has submitted block I/O itself */
    u64 wait_stack, mean_wait_ns;
    u64 title_stamp; /* from when clock.task was defined */
    struct wake_up wake_up;
    struct thread_clock clock;
    struct wait_total_event recent; /* waits at one place that have not been sent */
};

/* See thread_table.bpf.h. */
struct thread_slot {
    struct slot slot;
    struct thread thread;
} __attribute__((aligned(64)));

/*
 * Whether only the wake-up can tell that it is a wait for storage. io_uring sets in_iowait for
 * sockets too, AIO never sets it, and a fault does not show its file.
 */
static inline __attribute__((always_inline)) bool wait_is_in_doubt(const struct thread *thread)
{
    return wait_kind__is_async(thread->wait_kind) ||
           (thread->wait_kind == WAIT_FAULT && thread->wait_flags & WAIT_UNMARKED);
}
