/* Tells a wait for storage from any other sleep, and finds what ended it. */
#pragma once

#include "cpustate/record/wait_events.h"
#include "probe/task_iter.bpf.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define PF_WQ_WORKER 0x20
#define WRITE_SYNCED 0x6 /* RWF_DSYNC | RWF_SYNC */
#define RANGE_WAITS 0x5  /* SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER */
#define MS_SYNC 4
#define NOT_IO WAIT_KINDS

struct sched_entity___waits {
    u64 sum_exec_runtime, prev_sum_exec_runtime;
} CORE;

struct task_struct___waits {
    unsigned int __state;
    unsigned int in_iowait : 1;
    struct sched_entity___waits se;
} CORE;

struct task_struct___long_state {
    long state;
} CORE;

struct request___waits {
    unsigned int __data_len;
    u64 __sector, start_time_ns;
} CORE;

INLINE u32 task_state(struct task_struct *task)
{
    if (KHAS(struct task_struct___waits, __state))
        return KREAD((struct task_struct___waits *)task, __state);
    return KREAD((struct task_struct___long_state *)task, state);
}

INLINE bool task_in_iowait(struct task_struct *task)
{
    struct task_struct___waits *flavour = NULL;
    u64 word = kernel_load((u64)task + KOFFSET(struct task_struct___waits, in_iowait), 8);

    return word << __builtin_preserve_field_info(flavour->in_iowait, BPF_FIELD_LSHIFT_U64) >> 63;
}

INLINE enum wait_kind call_kind(struct pt_regs *regs)
{
    s32 call = regs_syscall(regs);

    switch (call) {
    case __NR_read:
    case __NR_pread64:
    case __NR_readv:
    case __NR_preadv:
    case __NR_preadv2:
        return WAIT_READ;
    case __NR_write:
    case __NR_pwrite64:
    case __NR_writev:
    case __NR_pwritev:
    case __NR_pwritev2:
        return WAIT_WRITE;
    case __NR_sync_file_range:
        return regs_argument(regs, 3) & RANGE_WAITS ? WAIT_SYNC : WAIT_WRITE;
    case __NR_msync:
        return regs_argument(regs, 2) & MS_SYNC ? WAIT_SYNC : WAIT_OTHER;
    case __NR_fsync:
    case __NR_fdatasync:
    case __NR_syncfs:
    case __NR_sync:
        return WAIT_SYNC;
    case __NR_io_getevents:
    case __NR_io_pgetevents:
        return WAIT_AIO;
    case __NR_io_uring_enter:
        return WAIT_IO_URING;
    default:
        return call < 0 ? WAIT_FAULT : WAIT_OTHER;
    }
}

/* Whether the read or write in progress cannot return before the device has done its part. */
INLINE bool call_reaches_device(struct pt_regs *regs, enum wait_kind kind)
{
    struct file *file = probe_fd_file(regs_argument(regs, 0));
    u32 type = KREAD(KREAD(file, f_inode), i_mode) & MODE_TYPE, flags = KREAD(file, f_flags);

    if (type != MODE_REGULAR && type != MODE_BLOCK)
        return false;
    if (regs_syscall(regs) == __NR_sync_file_range) /* it starts writeback */
        return true;
    if (flags & (kind == WAIT_WRITE ? OPEN_DIRECT | OPEN_DSYNC : OPEN_DIRECT))
        return true;
    return regs_syscall(regs) == __NR_pwritev2 && regs_argument(regs, 5) & WRITE_SYNCED;
}

/*
 * The kind of wait that the current thread begins, or NOT_IO. An asynchronous kind is only a
 * candidate until the wake-up: io_uring sets in_iowait for sockets too, and AIO never sets it.
 */
INLINE_IF_RECENT int sleep_kind(u32 state)
{
    struct task_struct *task = current_task();
    struct pt_regs *regs = probe_user_regs();
    bool iowait = task_in_iowait(task);

    if (!(state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)))
        return NOT_IO;
    if (KREAD(task, flags) & (PF_IO_WORKER | PF_EXITING) || regs_are_32_bit(regs))
        return iowait ? WAIT_OTHER : NOT_IO;
    enum wait_kind kind = call_kind(regs);

    if (wait_kind__is_async(kind)) {
        if (state & TASK_INTERRUPTIBLE)
            return kind;
        return iowait ? WAIT_OTHER : NOT_IO;
    }
    /* Journal commits, log forces and FUSE replies are awaited without in_iowait. */
    if (iowait || kind == WAIT_SYNC)
        return kind;
    if ((kind == WAIT_READ || kind == WAIT_WRITE) && state & TASK_UNINTERRUPTIBLE &&
        call_reaches_device(regs, kind))
        return kind;
    return NOT_IO;
}

/* The request that this CPU last began to complete. */
struct completion {
    struct request___waits *request;
    u64 sector, began_ns;
};

PROBE_MAP(completions, PERCPU_ARRAY, struct completion, 1, 0);

INLINE void note_completion(struct request___waits *request)
{
    struct completion *last = map_at(&completions, 0);

    if (last)
        *last =
            (struct completion){request, KREAD(request, __sector), KREAD(request, start_time_ns)};
}

/* The block layer clears a request's length only after it has ended the request's bios. */
INLINE bool still_completing(const struct completion *last)
{
    struct request___waits *request = last->request;

    return request && KTRY(request, __data_len) && KTRY(request, __sector) == last->sector &&
           KTRY(request, start_time_ns) == last->began_ns;
}

/* Only its name tells an io_uring worker from a polling thread. */
INLINE bool is_named_as_io_worker(struct task_struct *task)
{
    u64 prefix, mask = ~0ULL >> 8; /* for all but the NUL */

    __builtin_memcpy(&prefix, "iou-wrk", sizeof(prefix));
    return (kernel_load(KADDR(task, comm), sizeof(prefix)) & mask) == prefix;
}

/*
 * Whether this is a thread that finishes file I/O for others. An interrupt that lands on one does
 * not count: it has a stack of its own, and the tracepoint's arguments lie on the stack in use.
 */
INLINE bool in_io_worker(const u64 *ctx)
{
    struct task_struct *task = current_task();
    u32 flags = KREAD(task, flags);

    if (!on_current_stack(as_number(ctx)))
        return false;
    if (flags & PF_KTHREAD)
        return flags & (PF_WQ_WORKER | PF_IO_WORKER);
    return flags & PF_IO_WORKER && is_named_as_io_worker(task);
}

INLINE void note_wake_up(const u64 *ctx, struct thread *thread)
{
    const struct completion *last = map_at(&completions, 0);
    struct wake_up *wake_up = &thread->wake_up;

    wake_up->time_ns = bpf_ktime_get_ns();
    if (!last || thread->wait_kind == NOT_IO)
        return;
    bool by_request = still_completing(last);

    wake_up->has_sector = by_request;
    wake_up->sector = by_request ? last->sector : 0;
    wake_up->by_storage =
        by_request || (wait_kind__is_async(thread->wait_kind) && in_io_worker(ctx));
    /* A worker usually runs where the request completed; a guess, kept for threads that only reap.
     */
    wake_up->io_began_ns = by_request || !thread->submits ? last->began_ns : 0;
}
