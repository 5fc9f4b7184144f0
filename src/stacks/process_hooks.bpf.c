/* Reports each fork, exec, exit and new mapping of code, where perf_event_open may not. */
#include "probe/probe.bpf.h"
#include "stacks/process_events.h"

#define PROT_EXEC 4
#define MAX_TREE_DEPTH 48

struct rb_node___code {
    struct rb_node___code *rb_right, *rb_left;
} CORE;

struct vm_area_struct___code {
    unsigned long vm_start, vm_end, vm_pgoff;
    struct file *vm_file;
    struct rb_node___code vm_rb; /* before Linux 6.1 */
} CORE;

struct mm_struct___code {
    unsigned long start_code;
    struct {
        struct rb_node___code *rb_node;
    } mm_rb;
    struct {
        void *vdso;
    } context;
} CORE;

struct area {
    u64 start, end, page_offset, file;
};

/* The names of a path start where a file_event would end, so the rest of this event is skipped. */
#define SKIPPED_BYTES (sizeof(struct process_event) - sizeof(struct file_event))

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PROCESS_RING_BYTES);
} process_ring SEC(".maps");

u64 lost_events = 0;

INLINE void send(void *event, u64 size)
{
    if (bpf_ringbuf_output(&process_ring, event, size, 0))
        __sync_fetch_and_add(&lost_events, 1);
}

GLOBAL int report(u32 kind, u32 pid, u32 parent)
{
    struct process_event event = {kind, pid, bpf_ktime_get_ns(), .parent = parent};

    send(&event, sizeof(event));
    return 0;
}

INLINE struct mm_struct___code *current_mm(void)
{
    return (void *)CURRENT(mm);
}

/* overlayfs maps the real file, through a private mount. Its own name is the one to open. */
INLINE void start_path(struct scratch *walk, struct file *file)
{
    struct backing_file *backing = (void *)file;

    walk->dentry = KTRY(file, f_path.dentry);
    walk->mount = KTRY(file, f_path.mnt);
    if ((u64)KTRY(KCONTAINER(walk->mount, struct mount, mnt), mnt_ns) != MOUNT_INTERNAL ||
        !KHAS(struct backing_file, user_path))
        return;
    struct dentry *seen = KTRY(backing, user_path.dentry);
    struct vfsmount *through = KTRY(backing, user_path.mnt);
    struct super_block *super = KTRY(seen, d_sb);

    if (KTRY(super, s_magic) == OVERLAYFS_MAGIC && KTRY(through, mnt_sb) == super) {
        walk->dentry = seen;
        walk->mount = through;
    }
}

INLINE void add_file(u32 level, struct scratch *walk, struct file *file)
{
    struct process_event *event = (void *)walk->bytes;
    struct fs_struct *fs = CURRENT(fs);
    int step = PATH_MORE;

    start_path(walk, file);
    struct inode *inode = KTRY(walk->dentry, d_inode);

    event->device = KTRY(KTRY(inode, i_sb), s_dev);
    event->inode = KTRY(inode, i_ino);
    event->generation = KTRY(inode, i_generation);
    walk->root_dentry = KREAD(fs, root.dentry);
    walk->root_mount = KREAD(fs, root.mnt);
    for (int i = 0; i < MAX_PATH_STEPS && step == PATH_MORE; i++)
        step = path_step(level);
}

GLOBAL int report_area(u64 start, u64 end, u64 page_offset, u64 file)
{
    u32 level = scratch_claim();
    struct scratch *walk = map_at(&shared_scratch, level);

    if (!walk)
        return report(PROCESS_MAP_UNSEEN, current_pid(), 0);
    struct process_event *event = (void *)walk->bytes;

    *event = (struct process_event){
        .kind = start == (u64)KREAD(current_mm(), context.vdso) ? PROCESS_MAP_VDSO : PROCESS_MAP,
        .pid = current_pid(),
        .time_ns = bpf_ktime_get_ns(),
        .start = start,
        .end = end,
        .offset = file ? page_offset << probe_config.page_shift : 0,
    };
    walk->used = SKIPPED_BYTES;
    if (file)
        add_file(level, walk, (void *)file);
    u64 size = sizeof(struct file_event) + walk->used;

    barrier_var(size);
    if (size <= sizeof(walk->bytes))
        send(walk->bytes, size);
    claim_drop(&walk->claims);
    return 0;
}

/* The tree is read without its lock, so each of its pointers is a guess. */
INLINE void read_area(struct vm_area_struct___code *found, struct area *area)
{
    *area = (struct area){KTRY(found, vm_start), KTRY(found, vm_end), KTRY(found, vm_pgoff),
                          (u64)KTRY(found, vm_file)};
}

static long take_area(void *task, void *found, struct area *area)
{
    read_area(found, area);
    return 0;
}

/* The node below this one that leads to an address; the node itself if it holds it; or 0. */
GLOBAL u64 descend(u64 address, u64 wanted)
{
    struct rb_node___code *node = (void *)address;
    struct vm_area_struct___code *found = KCONTAINER(node, struct vm_area_struct___code, vm_rb);

    if (wanted < KTRY(found, vm_start))
        return (u64)KTRY(node, rb_left);
    return wanted < KTRY(found, vm_end) ? address : (u64)KTRY(node, rb_right);
}

INLINE void search_tree(u64 address, struct area *area)
{
    u64 node = (u64)KTRY(current_mm(), mm_rb.rb_node), above = 0;

    for (int i = 0; i < MAX_TREE_DEPTH && node && node != above; i++)
        node = descend(above = node, address);
    if (node)
        read_area(KCONTAINER(node, struct vm_area_struct___code, vm_rb), area);
}

INLINE void report_code_at(u64 address, const bool has_helper)
{
    struct area area = {0};

    if (has_helper)
        bpf_find_vma(bpf_get_current_task_btf(), address, take_area, &area, 0);
    else
        search_tree(address, &area);
    if (area.start <= address && address < area.end)
        report_area(area.start, area.end, area.page_offset, area.file);
    else
        report(PROCESS_MAP_UNSEEN, current_pid(), 0);
}

/* The kernel has mapped the program, the vDSO and the loader, in which the process is to start. */
INLINE int on_exec(const bool has_helper)
{
    u64 vdso = (u64)KREAD(current_mm(), context.vdso);

    report(PROCESS_EXEC, current_pid(), 0);
    report_code_at(KREAD(current_mm(), start_code), has_helper);
    report_code_at(regs_pc(probe_user_regs()), has_helper);
    if (vdso)
        report_code_at(vdso, has_helper);
    return 0;
}

INLINE int on_return(u64 *ctx, const bool has_helper)
{
    struct pt_regs *regs = ARGUMENT(ctx, 0, struct pt_regs *);
    s64 result = ARGUMENT(ctx, 1, s64);
    s32 call = regs_syscall(regs);

    if ((call == __NR_mmap || call == __NR_mprotect || call == __NR_pkey_mprotect) && result >= 0 &&
        regs_argument(regs, 2) & PROT_EXEC && !regs_are_32_bit(regs))
        report_code_at(call == __NR_mmap ? result : regs_argument(regs, 0), has_helper);
    return 0;
}

/* Kernels without bpf_find_vma refuse a callback even in dead code, so they get programs apart. */
SEC("raw_tp/sched_process_exec")
int exec_by_helper(u64 *ctx)
{
    METERED;
    return on_exec(true);
}

SEC("raw_tp/sched_process_exec")
int exec_by_tree(u64 *ctx)
{
    METERED;
    return on_exec(false);
}

SEC("raw_tp/sys_exit")
int map_by_helper(u64 *ctx)
{
    METERED;
    return on_return(ctx, true);
}

SEC("raw_tp/sys_exit")
int map_by_tree(u64 *ctx)
{
    METERED;
    return on_return(ctx, false);
}

SEC("raw_tp/sched_process_fork")
int report_fork(u64 *ctx)
{
    METERED;
    struct task_struct *child = ARGUMENT(ctx, 1, struct task_struct *);

    if (KREAD(child, tgid) == KREAD(child, pid))
        report(PROCESS_FORK, task_pid(child), current_pid());
    return 0;
}

SEC("raw_tp/sched_process_exit")
int report_exit(u64 *ctx)
{
    METERED;
    if (CURRENT(tgid) == CURRENT(pid))
        report(PROCESS_EXIT, current_pid(), 0);
    return 0;
}
