/* What the two sides of the call collector agree on. */
#pragma once

#include "probe/shared.h"
#include "result/records/call_counts.h"

#define SLOW_CALL_NS NS_PER_MS
/* A deep queue makes every asynchronous operation take a while. */
#define SLOW_ASYNC_NS (10 * NS_PER_MS)

#define EVENT_CALL EVENT_CALLS
#define EVENT_TYPED_PATH (EVENT_CALLS + 1) /* a file_event whose first name is as it was typed */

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

enum rule_action {
    ACTION_NONE,
    ACTION_PLAIN, /* on a descriptor, or on no file */
    ACTION_OPEN,
    ACTION_PATH,   /* on a path, and perhaps a second one */
    ACTION_MAPPED, /* on the file that is mapped at an address */
    ACTION_LINK,   /* it does not count, but may give an open file its name */
    ACTION_COPY,
    ACTION_AIO_SUBMIT,
    ACTION_AIO_REAP,
    ACTION_BATCH, /* no file call itself, but those that it submits share its stack */
};

/* How to read a call. Arguments are numbered from 1; 0 means that it has none of that kind. */
struct call_rule {
    u8 action, call, syscall;
    u8 fd, path, size;
    union {
        u8 offset;
        u8 address; /* for ACTION_MAPPED */
    };
    union {
        u8 vector;      /* an array of `size` iovecs, or of AIO's control blocks or events */
        u8 is_vectored; /* of an asynchronous operation, which has no numbered arguments */
    };
    u8 flags;    /* a write's RWF_..., or those of a sync or an mmap */
    u8 waits_if; /* no argument: a sync with none of these flags is a writeback */
    u8 second_fd;
    union {
        u8 second_path;   /* the new one */
        u8 second_offset; /* of a copy's destination */
    };
} __attribute__((aligned(8)));

#define SYSCALL_RULES 512
#define URING_RULES 64
#define AIO_RULES 16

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
} __attribute__((aligned(64)));

/* There are two tables for each counting hook and CPU: one fills while the other is collected. */
CALL_INLINE u32 table_number(u32 cpu, u32 hook, u32 half)
{
    return (cpu * COUNTING_HOOKS + hook) * 2 + half;
}
