/* Lists the targets' threads that sleep uninterruptibly or for a FUSE server, when platio asks. */
#include "cpustate/record/sleeper.h"
#include "cpustate/record/sleeps.bpf.h"

#define TASK_NOLOAD 0x400

struct rq___blocked {
    u64 clock, clock_task;
} CORE;

struct cfs_rq___blocked {
    struct rq___blocked *rq;
} CORE;

struct sched_entity___blocked {
    u64 exec_start;
    struct cfs_rq___blocked *cfs_rq;
} CORE;

struct nameidata___blocked {
    struct path path;
} CORE;

struct task_struct___blocked {
    struct nameidata___blocked *nameidata;
    struct sched_entity___blocked se;
    unsigned long nvcsw;
} CORE;

struct pt_regs___blocked {
    unsigned long bx;
} CORE;

/*
 * The scheduler noted when the thread last ran, on a clock that leaves out its CPU's interrupts and
 * steal time. Those that came since make the answer too small, and never too large.
 */
INLINE u64 slept_ns(struct task_struct___blocked *task)
{
    if (!KHAS(struct sched_entity___blocked, cfs_rq) || !KHAS(struct cfs_rq___blocked, rq))
        return 0;
    struct task_struct___blocked *own = (void *)current_task();
    struct rq___blocked *queue = KTRY(KTRY(task, se.cfs_rq), rq);
    u64 last_ran = KTRY(task, se.exec_start), task_clock = KTRY(queue, clock_task);
    s64 ns =
        KTRY(KTRY(KTRY(own, se.cfs_rq), rq), clock) - (last_ran + KTRY(queue, clock) - task_clock);

    return last_ran && task_clock ? MAX(ns, 0) : 0;
}

/* Returns the first argument of the call. The thread may wake and end, and its stack be freed. */
INLINE u32 read_registers(struct sleeper_event *event, struct pt_regs *regs)
{
    event->registers[1] = KTRY(regs, sp);
#ifdef __TARGET_ARCH_x86
    event->registers[0] = KTRY(regs, ip);
    event->registers[2] = KTRY(regs, bp);
    event->registers[3] = KTRY((struct pt_regs___blocked *)regs, bx);
    event->registers[4] = KTRY(regs, di);
    event->is_32_bit = KTRY(regs, cs) == USER32_CS;
    return event->registers[4];
#else
    event->registers[0] = KTRY(regs, pc);
    event->registers[2] = KTRY(regs, regs[29]);
    event->registers[3] = KTRY(regs, regs[19]);
    event->registers[4] = KTRY(regs, regs[30]);
    event->is_32_bit = KTRY(regs, pstate) & PSR_MODE32_BIT;
    return KTRY(regs, orig_x0);
#endif
}

INLINE bool is_frozen(struct super_block *super)
{
    return KTRY((struct super_block___waits *)super, s_writers.frozen);
}

INLINE struct inode *descriptor_inode(struct task_struct *task, u32 fd)
{
    struct fdtable *table = KTRY(KTRY(task, files), fdt);

    if (fd >= KTRY(table, max_fds))
        return NULL;
    struct file *file = (void *)kernel_try_load((u64)KTRY(table, fd) + fd * sizeof(void *), 8);

    return KTRY(file, f_inode);
}

/* A FUSE server is awaited interruptibly. So are a FIFO's other end, a lock and a socket. */
INLINE bool awaits_fuse(u64 task, u64 registers)
{
    struct nameidata___blocked *walk = KREAD((struct task_struct___blocked *)task, nameidata);
    struct pt_regs *regs = (void *)registers;
    struct inode *inode = NULL;
#ifdef __TARGET_ARCH_x86
    s32 call = KTRY(regs, orig_ax), fd = KTRY(regs, di);
#else
    s32 call = KTRY(regs, syscallno), fd = KTRY(regs, orig_x0);
#endif

    if (walk)
        inode = KTRY(KTRY(walk, path.dentry), d_inode);
    else if (call == __NR_read || call == __NR_pread64 || call == __NR_readv ||
             call == __NR_preadv || call == __NR_preadv2 || call == __NR_write ||
             call == __NR_pwrite64 || call == __NR_writev || call == __NR_pwritev ||
             call == __NR_pwritev2 || call == __NR_fsync || call == __NR_fdatasync ||
             call == __NR_fstat || call == __NR_getdents64 || call == __NR_ftruncate ||
             call == __NR_fallocate)
        inode = descriptor_inode((void *)task, fd);
    if (!inode)
        return false;
    u32 type = KTRY(inode, i_mode) & MODE_TYPE;

    return (type == MODE_REGULAR || type == MODE_DIRECTORY) &&
           KTRY(KTRY(inode, i_sb), s_magic) == FUSE_MAGIC;
}

INLINE void read_file(struct sleeper_event *event, struct task_struct *task, u32 fd)
{
    struct inode *inode = descriptor_inode(task, fd);
    struct super_block *super = KTRY(inode, i_sb);

    event->frozen = is_frozen(super);
    event->device = KTRY(super, s_dev);
    event->inode = KTRY(inode, i_ino);
}

SEC("iter/task")
int iter_sleepers(struct bpf_iter__task *ctx)
{
    struct task_struct *typed = ctx->task;
    struct sleeper_event event;

    if (!typed)
        return 0;
    struct task_struct *task = (void *)as_number(typed);
    u32 state = task_state(task) & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_NOLOAD);

    if (!state || state & TASK_NOLOAD || !KREAD(task, mm) || !task_is_target(task))
        return 0;
    u64 regs = (u64)KREAD(task, stack) + (u64)probe_user_regs() - (u64)CURRENT(stack);

    if (state == TASK_INTERRUPTIBLE && !awaits_fuse((u64)task, regs))
        return 0;
    __builtin_memset(&event, 0, sizeof(event));
    event.pid = task_pid(task);
    event.tid = task_tid(task);
    event.switches = KREAD((struct task_struct___blocked *)task, nvcsw);
    event.slept_ns = slept_ns((void *)task);
    event.in_iowait = task_in_iowait(task);
    read_file(&event, task, read_registers(&event, (void *)regs));
    struct super_block *walked =
        KTRY(KTRY(KREAD((struct task_struct___blocked *)task, nameidata), path.mnt), mnt_sb);

    event.path_frozen = is_frozen(walked);
    event.path_device = KTRY(walked, s_dev);
    event.task = probe_task_id_of((u64)task);
    bpf_seq_write(ctx->meta->seq, &event, sizeof(event));
    return 0;
}
