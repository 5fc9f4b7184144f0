/* Tells a wait for storage from any other sleep, and finds what ended it. */
#pragma once

#include "cpustate/record/wait_events.h"
#include "probe/new_syscalls.h"
#include "probe/sleeper.bpf.h"
#include "probe/task_iter.bpf.h"

#define TASK_DEAD 0x80
#define PF_WQ_WORKER 0x20
#define RANGE_WAITS 0x5 /* SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER */
#define MS_SYNC 4
#define RWSEM_HAS_WAITERS 0x2
#define NOT_IO WAIT_KINDS
/* A wait is kept singly from this length on. */
#define LONG_WAIT_NS (2 * NS_PER_MS)

struct sched_entity___waits {
    u64 sum_exec_runtime, prev_sum_exec_runtime;
} CORE;

struct task_struct___waits {
    unsigned int in_iowait : 1;
    struct sched_entity___waits se;
} CORE;

struct backing_dev_info___waits {
    void *dev;
} CORE;

struct super_block___waits {
    struct backing_dev_info___waits *s_bdi;
    struct {
        u16 frozen; /* an int in older kernels */
    } s_writers;
} CORE;

struct mm_struct___waits {
    struct {
        struct {
            s64 counter;
        } count;
    } mmap_lock;
} CORE;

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

enum file_argument {
    NO_FILE,
    BY_DESCRIPTOR, /* the first argument */
    BY_PATH,
};

/* For a call that neither reads, writes nor syncs. */
INLINE enum file_argument file_argument_of(s32 call)
{
    switch (call) {
    case __NR_ftruncate:
    case __NR_fallocate:
    case __NR_fadvise64:
    case __NR_fstat:
    case __NR_lseek:
#ifdef __NR_getdents
    case __NR_getdents:
#endif
    case __NR_getdents64:
    case __NR_fchmod:
    case __NR_fchown:
    case __NR_flock:
    case __NR_fcntl:
    case __NR_sendfile:
    case __NR_copy_file_range:
    case __NR_fstatfs:
    case __NR_fgetxattr:
    case __NR_fsetxattr:
    case __NR_flistxattr:
    case __NR_fremovexattr:
        return BY_DESCRIPTOR;
#ifdef __NR_open
    case __NR_open:
    case __NR_creat:
    case __NR_stat:
    case __NR_lstat:
    case __NR_access:
    case __NR_rename:
    case __NR_unlink:
    case __NR_mkdir:
    case __NR_rmdir:
    case __NR_link:
    case __NR_symlink:
    case __NR_chmod:
    case __NR_chown:
    case __NR_lchown:
    case __NR_readlink:
    case __NR_mknod:
    case __NR_utime:
    case __NR_utimes:
    case __NR_futimesat:
#endif
    case __NR_openat:
    case __NR_openat2:
    case __NR_newfstatat:
    case __NR_statx:
    case __NR_faccessat:
    case __NR_truncate:
    case __NR_renameat:
    case __NR_renameat2:
    case __NR_unlinkat:
    case __NR_mkdirat:
    case __NR_linkat:
    case __NR_symlinkat:
    case __NR_fchmodat:
    case __NR_fchownat:
    case __NR_utimensat:
    case __NR_faccessat2:
    case __NR_readlinkat:
    case __NR_statfs:
    case __NR_getxattr:
    case __NR_lgetxattr:
    case __NR_setxattr:
    case __NR_lsetxattr:
    case __NR_listxattr:
    case __NR_llistxattr:
    case __NR_removexattr:
    case __NR_lremovexattr:
    case __NR_mknodat:
    case __NR_fchmodat2:
    case __NR_getxattrat:
    case __NR_setxattrat:
    case __NR_listxattrat:
    case __NR_removexattrat:
    case __NR_io_submit:
        return BY_PATH;
    default:
        return NO_FILE;
    }
}

#define KREAD_IF(held, pointer, field) ((held) ? KREAD(pointer, field) : KTRY(pointer, field))

/* File systems in memory, and made-up ones, share a backing_dev_info that has no device. */
INLINE bool is_on_storage(struct inode *inode, const bool held)
{
    u32 type = KREAD_IF(held, inode, i_mode) & MODE_TYPE;

    if (type != MODE_REGULAR && type != MODE_DIRECTORY)
        return type == MODE_BLOCK;
    struct super_block *super = KREAD_IF(held, inode, i_sb);

    if (KREAD_IF(held, super, s_bdev) || KREAD_IF(held, super, s_magic) == OVERLAYFS_MAGIC)
        return true;
    struct backing_dev_info___waits *backing =
        KREAD_IF(held, (struct super_block___waits *)super, s_bdi);

    return KREAD_IF(held, backing, dev);
}

INLINE bool awaits_address_space(struct task_struct *task)
{
    return KREAD((struct mm_struct___waits *)KREAD(task, mm), mmap_lock.count.counter) &
           RWSEM_HAS_WAITERS;
}

#define SLEEP(kind, flags) ((kind) | (flags) << 8)

/* Locks, freezes, journals and servers are awaited without in_iowait. */
GLOBAL int unmarked_sleep(u32 kind, u32 state)
{
    struct pt_regs *regs = probe_user_regs();
    struct nameidata *walk = current_walk();
    s32 call = regs_syscall(regs);
    enum file_argument argument = walk                 ? BY_PATH
                                  : kind == WAIT_OTHER ? file_argument_of(call)
                                                       : BY_DESCRIPTOR;
    bool deep = state & TASK_UNINTERRUPTIBLE;

    if (argument == NO_FILE)
        return NOT_IO;
    if (kind != WAIT_SYNC && awaits_address_space(current_task()))
        return NOT_IO;
    /* A FUSE server is awaited interruptibly. So is the other end of a FIFO, within the walk. */
    if (argument == BY_PATH && !deep)
        deep = walk ? is_on_storage(walk_inode(walk), false) : call != __NR_io_submit;
    if (kind == WAIT_FAULT || argument == BY_PATH)
        return deep ? SLEEP(kind, WAIT_UNMARKED) : NOT_IO;
    struct inode *inode = KREAD(probe_fd_file(regs_argument(regs, 0)), f_inode);

    if (!is_on_storage(inode, true))
        return kind == WAIT_SYNC ? SLEEP(kind, WAIT_UNMARKED) : NOT_IO;
    bool frozen = KREAD((struct super_block___waits *)KREAD(inode, i_sb), s_writers.frozen);

    return SLEEP(kind, WAIT_UNMARKED | (frozen ? WAIT_FROZEN : 0));
}

/* The SLEEP that the current thread begins, or NOT_IO. */
INLINE_IF_RECENT int classify_sleep(u32 state)
{
    struct task_struct *task = current_task();
    struct pt_regs *regs = probe_user_regs();
    bool iowait = task_in_iowait(task) || probe_awaits_server(kernel_tid());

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
    if (iowait)
        return kind;
    if (kind == WAIT_OTHER && !current_walk() && file_argument_of(regs_syscall(regs)) == NO_FILE)
        return NOT_IO;
    return unmarked_sleep(kind, state);
}

/* The prefix is a literal of 7 characters. */
INLINE bool name_begins(struct task_struct *task, const char *prefix)
{
    u64 wanted, mask = ~0ULL >> 8; /* for all but the NUL */

    __builtin_memcpy(&wanted, prefix, sizeof(wanted));
    return (kernel_load(KADDR(task, comm), sizeof(wanted)) & mask) == wanted;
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
    /* Only its name tells an io_uring worker from a polling thread. */
    return flags & PF_IO_WORKER && name_begins(task, "iou-wrk");
}

/* Its own threads, and those that move pages, end a process's waits for its memory. */
INLINE bool may_end_file_fault(struct task_struct *sleeper)
{
    struct task_struct *task = current_task();

    return KREAD(task, mm) != KREAD(sleeper, mm) && !name_begins(task, "kcompac") &&
           !name_begins(task, "khugepa");
}

/* A message over the loopback device wakes its reader from a soft interrupt. */
INLINE bool current_is_sending(void)
{
    s32 call = regs_syscall(probe_user_regs());

    return call == __NR_sendto || call == __NR_sendmsg || call == __NR_write || call == __NR_writev;
}

INLINE void note_wake_up(const u64 *ctx, struct thread *thread, struct task_struct *sleeper)
{
    const struct completion *last = last_completion();
    struct wake_up *wake_up = &thread->wake_up;
    bool by_thread = on_current_stack(as_number(ctx));

    wake_up->time_ns = bpf_ktime_get_ns();
    wake_up->by_target =
        current_task() != sleeper && current_is_target() && (by_thread || current_is_sending());
    if (!last || thread->wait_kind == NOT_IO)
        return;
    if (thread->wait_flags & WAIT_UNMARKED && by_thread &&
        wake_up->time_ns - thread->clock.since_ns >= LONG_WAIT_NS)
        wake_up->waker = probe_task_id();
    bool by_request = still_completing(last);

    wake_up->has_sector = by_request;
    wake_up->sector = by_request ? last->sector : 0;
    wake_up->by_storage = by_request || (wait_kind__is_async(thread->wait_kind)
                                             ? in_io_worker(ctx)
                                             : wake_up->waker && may_end_file_fault(sleeper));
    wake_up->by_storage |=
        thread->wait_kind == WAIT_FAULT && probe_awaits_server(KREAD(sleeper, pid));
    /*
     * A submitter's request may have been held back before it began. For a thread that only reaps,
     * a worker's wake-up is a guess: it usually runs where the request completed.
     */
    wake_up->io_began_ns = thread->submits ? 0 : last->began_ns;
}
