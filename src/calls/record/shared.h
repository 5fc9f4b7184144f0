/* What the two sides of the call collector agree on. */
#pragma once

#include "probe/call_rules.h"
#include "probe/shared.h"
#include "result/records/call_counts.h"

#define SLOW_CALL_NS NS_PER_MS
/* A deep queue makes every asynchronous operation take a while. */
#define SLOW_ASYNC_NS (10 * NS_PER_MS)

#define EVENT_CALL EVENT_CALLS

#define COUNTER_LOST_CALLS COUNTER_CALLS              /* missing from the totals too */
#define COUNTER_LOST_SINGLE_CALLS (COUNTER_CALLS + 1) /* only their own records are missing */
#define COUNTER_32_BIT_CALLS (COUNTER_CALLS + 2)
#define COUNTER_WRITE_STACK_LIMITS (COUNTER_CALLS + 3)

/* Each program has its own state on each CPU, so none needs a lock. */
enum call_hook {
    HOOK_EXIT,
    HOOK_COMPLETE,
    HOOK_ENTER,
    HOOK_SUBMIT,
    CALL_HOOKS,
};

/* The hooks below this have totals. The others seldom end a call, and leave it to user space. */
#define COUNTING_HOOKS 2

enum call_event_use {
    USE_KEEP = 1,  /* write a call record */
    USE_COUNT = 2, /* it is in no total yet */
};

struct call_event {
    u32 kind;
    u16 use, region_shift;
    struct call_record call;
};

/* Drops the flags of the file that mean nothing for this call, and fits the regions to it. */
CALL_INLINE void call_event__settle(struct call_event *event)
{
    struct call_record *call = &event->call;

    if (call->call != CALL_WRITE)
        call->flags &= ~CALL_SYNCED;
    if (call->call != CALL_READ) {
        call->flags &= ~CALL_UNCACHED;
        call->filled_bytes = 0;
    }
    if (!call__moves_data(call->call))
        call->flags &= ~CALL_DIRECT;
    if (!(call->flags & CALL_HAS_OFFSET))
        call->offset = 0;
    if (!call__moves_data(call->call) || !(call->flags & CALL_HAS_OFFSET))
        event->region_shift = 0;
    else if (call->offset >> (event->region_shift & 63) >= CALL_REGIONS)
        event->region_shift = call__region_shift(call->offset + 1);
}

/* Until it ends, the result of a transfer is the most that it can move. */
CALL_INLINE void call_event__end_unseen(struct call_event *event)
{
    event->call.flags |= CALL_UNTIMED;
}

struct call_config {
    struct call_rule syscalls[SYSCALL_RULES], uring[URING_RULES], aio[AIO_RULES];
    u32 slots; /* totals in each table; a power of two */
    bool trace, follows_uring;
};

/* An asynchronous operation. */
struct operation {
    struct slot slot;
    struct call_event event;
    u64 cookie;        /* the program's own word */
    bool fixed_file;   /* a registered one, which is not known until the operation ends */
    bool only_failure; /* its success will not be seen */
    bool appends;      /* so its offset is a forecast */
} __attribute__((aligned(64)));

#define OPERATION_SLOTS 8192

#define KNOWN_FILES 64
#define MAX_TOTAL_SLOTS 256

struct known_file {
    u64 stamp; /* 0 if it is not known */
    u64 id;
    u32 flags, region_shift;
};

struct hook_state {
    u64 counting; /* it may be writing to a total */
    u64 operations_begun, operations_ended;
    u64 operations_unnamed;  /* on a registered file that was never looked up */
    struct call_event event; /* room for a call that no thread or operation holds */
    struct known_file files[KNOWN_FILES];
    /* For each slot of its two tables, a few bits of the key's hash; or 0 if it is free. */
    u8 marks[2][MAX_TOTAL_SLOTS];
} __attribute__((aligned(64)));

/* There are two tables for each counting hook and CPU: one fills while the other is collected. */
CALL_INLINE u32 table_number(u32 cpu, u32 hook, u32 half)
{
    return (cpu * COUNTING_HOOKS + hook) * 2 + half;
}
