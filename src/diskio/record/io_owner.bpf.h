/*
 * On whose behalf the current thread acts, and on which file. Mostly that is the thread itself.
 * An io_uring worker, or the worker that releases a cgroup's throttled bios, acts for a thread
 * that left an intent earlier.
 */
#pragma once

#include "diskio/record/cgroup_limits.bpf.h"
#include "diskio/record/scratch.bpf.h"
#include "stacks/stacks.bpf.h"

#define INTENT_SLOTS (1 << 15)
#define NO_SYSCALL (-2) /* not -1, which is a fault */

/* Later intents overwrite earlier ones. `check` exposes one that two writers tore. */
struct intent {
    u64 key, check;
    u64 token; /* must still hold for the intent to apply */
    u64 task, stack;
    u64 time_ns; /* 0 unless its cgroup may hold its I/O back */
    u64 thread;  /* of a sleeper or an io_uring request; of a folio, its cause */
    u64 viewer;  /* in its lowest bit, whether the task is a target */
};

PROBE_MAP(intents, ARRAY, struct intent, INTENT_SLOTS, 0);
/* The io_uring request that each CPU saw submitted last, and its thread. */
PROBE_MAP(submissions, PERCPU_ARRAY, u64[2], 1, 0);

INLINE struct intent *intent_slot(u64 key)
{
    return map_at(&intents, hash_add(0, key) >> 40 & (INTENT_SLOTS - 1));
}

INLINE u64 intent_check(const struct intent *intent)
{
    return hash_add(intent->key + intent->token, intent->task * 3 + intent->stack);
}

INLINE struct intent *intent_find(u64 key)
{
    struct intent *intent = intent_slot(key);

    return intent && intent->key == key && intent->check == intent_check(intent) ? intent : NULL;
}

INLINE void intent_put(struct intent intent)
{
    struct intent *slot = intent_slot(intent.key);

    intent.check = intent_check(&intent);
    if (slot)
        *slot = intent;
}

INLINE void intent_forget(u64 key)
{
    struct intent *slot = intent_slot(key);

    if (slot && slot->key == key)
        slot->key = 0;
}

INLINE u64 uring_token(u64 request)
{
    return KHAS(struct io_kiocb, ctx) ? (u64)KREAD((struct io_kiocb *)request, ctx) : 0;
}

INLINE u64 aio_token(struct kiocb *kiocb)
{
    return hash_add((u64)KREAD(kiocb, ki_filp), KREAD(kiocb, ki_pos));
}

INLINE bool current_is_kernel(void)
{
    return CURRENT(flags) & PF_KTHREAD;
}

/* The system call in progress; -1 in a fault; NO_SYSCALL where the registers do not tell. */
GLOBAL int current_syscall(void)
{
    struct pt_regs *regs = probe_user_regs();

    if (CURRENT(flags) & (PF_KTHREAD | PF_IO_WORKER))
        return NO_SYSCALL;
    s32 number = regs_syscall(regs);

    return number < 0 ? -1 : regs_are_32_bit(regs) ? NO_SYSCALL : number;
}

/* The file that a system call's argument would be as a descriptor. Callers check that it fits. */
INLINE struct file *argument_file(const int index)
{
    return probe_fd_file(regs_argument(probe_user_regs(), index));
}

/* The io_uring request that this thread serves as a worker, or that it has just submitted. */
GLOBAL u64 current_uring_request(void)
{
    struct task_struct___diskio *task = (void *)current_task();
    const u64 *submission = map_at(&submissions, 0);
    bool io_thread = CURRENT(flags) & PF_IO_WORKER;
    struct io_worker *worker = NULL;

    if (!KHAS(struct io_kiocb, work) || !KHAS(struct io_worker, cur_work))
        return 0;
    if (io_thread && KHAS(struct task_struct___diskio, worker_private))
        worker = KREAD(task, worker_private);
    else if (io_thread && KHAS(struct task_struct___diskio, pf_io_worker))
        worker = KREAD(task, pf_io_worker);
    if (worker)
        return KREAD(worker, cur_work)
                   ? (u64)KCONTAINER(KREAD(worker, cur_work), struct io_kiocb, work)
                   : 0;
    if (!submission || submission[1] != (u64)task)
        return 0;
    return io_thread || current_syscall() == __NR_io_uring_enter ? submission[0] : 0;
}

INLINE void origin_begin(struct work *work)
{
    work->made = (struct origin_event){.kind = EVENT_ORIGIN};
    work->target = false;
    work->viewer = 0;
}

INLINE void origin_adopt(struct work *work, const struct intent *intent)
{
    work->made.origin.task = intent->task;
    work->made.origin.stack = intent->stack;
    work->made.origin.basis = BASIS_EXACT;
    work->target = intent->viewer & 1;
    work->viewer = intent->viewer & ~1ULL;
}

bool io_thread_acted = false; /* for a target, with no call to stand for it */

HOT int take_actor(u32 hook)
{
    struct work *work = work_of(hook);

    if (!work)
        return 0;
    if (CURRENT(flags) & PF_IO_WORKER) {
        u64 request = current_uring_request();
        const struct intent *intent = request ? intent_find(request) : NULL;

        if (intent && intent->token == uring_token(request)) {
            origin_adopt(work, intent);
            return 0;
        }
        if (!io_thread_acted && current_is_target())
            io_thread_acted = true;
    }
    work->target = current_is_target();
    work->made.origin.task = work->own_task = task_id_of(hook, (u64)current_task());
    work->made.origin.stack = work->target ? stack_user(hook) : 0;
    work->made.origin.basis = BASIS_EXACT;
    return 0;
}

/* Sets the task and the user stack of work->made. */
COLD int find_actor(u32 hook)
{
    return take_actor(hook);
}

/* Leaves the current actor for whoever later finds `key`. */
INLINE void leave_intent(u32 hook, u64 key, u64 token, u64 thread)
{
    struct work *work = work_of(hook);

    if (!work)
        return;
    if (hook == HOOK_URING)
        take_actor(hook);
    else
        find_actor(hook);
    intent_put((struct intent){
        .key = key,
        .token = token,
        .task = work->made.origin.task,
        .stack = work->made.origin.stack,
        .time_ns = current_may_be_throttled() ? bpf_ktime_get_ns() : 0,
        .thread = thread,
        .viewer = current_viewer() | work->target,
    });
}

HOT u64 identify_origin(u32 hook, u32 cause)
{
    struct work *work = work_of(hook);

    if (!work)
        return 0;
    struct origin_record *origin = &work->made.origin;
    u64 hash = hash_add(EVENT_ORIGIN + (cause << 8) + (origin->basis << 16), origin->task << 24);

    hash = hash_add(hash_add(hash, origin->stack), origin->kernel_stack);
    hash = hash_add(hash_add(hash, origin->file), origin->task + work->made.volume);
    hash += work->made.cache.mapping;
    origin->id = probe_recall(hash);
    if (origin->id)
        return origin->id;
    origin->cause = cause;
    origin->id = probe_new_id();
    if (!probe_send(&work->made, sizeof(work->made))) {
        probe_count(COUNTER_LOST_DEFINITIONS, 1);
        return 0;
    }
    probe_remember(hash, origin->id);
    return origin->id;
}

/* The id of work->made with this cause. */
COLD u64 origin_id(u32 hook, u32 cause)
{
    return identify_origin(hook, cause);
}

/*
 * Whether an open file shows this page cache. An inode of overlayfs is followed by its upper
 * dentry, and has the number and the name of its lower file.
 */
GLOBAL int file_shows(u64 address, u64 mapping)
{
    struct file *file = (void *)address;
    struct dentry *dentry = KREAD(file, f_path.dentry);

    if (!file || (u64)KREAD(file, f_mapping) == mapping)
        return file != NULL;
    if (!dentry_on_overlay(dentry))
        return false;
    struct inode *shown = KREAD(dentry, d_inode), *inode = mapping_inode(mapping);
    struct dentry *upper =
        (void *)kernel_try_load((u64)shown + bpf_core_type_size(struct inode), 8);

    if (upper && KTRY(upper, d_inode) == inode)
        return true;
    return (u32)KREAD(shown, i_ino) == (u32)KREAD(inode, i_ino) &&
           KREAD(dentry, d_name.hash_len) >> 32 ==
               KREAD(inode_dentry(inode), d_name.hash_len) >> 32;
}

/* The open file through which this thread reaches a page cache, or 0. */
GLOBAL u64 open_file_of(u64 mapping)
{
    int syscall = current_syscall();
    u64 file;

    if (syscall == NO_SYSCALL || syscall == __NR_io_uring_enter) {
        file = (u64)KREAD((struct kiocb *)current_uring_request(), ki_filp);
        return file_shows(file, mapping) ? file : 0;
    }
    if (syscall >= 0 && (file_shows(file = (u64)argument_file(0), mapping) ||
                         file_shows(file = (u64)argument_file(1), mapping) ||
                         file_shows(file = (u64)argument_file(2), mapping)))
        return file;
    if (!KHAS(struct address_space___diskio, i_mmap.rb_root.rb_node))
        return 0;
    struct rb_node *node = KREAD((struct address_space___diskio *)mapping, i_mmap.rb_root.rb_node);

    file = (u64)KREAD(KCONTAINER(node, struct vm_area_struct___diskio, shared.rb), vm_file);
    return node && file_shows(file, mapping) ? file : 0;
}

INLINE u64 mapping_file_id(u32 hook, u64 mapping, u64 open_file)
{
    return open_file ? probe_file_id(hook, (struct file *)open_file)
                     : probe_inode_id(hook, mapping_inode(mapping));
}

/* The file that the current call names first, or that it copies to, if that lies on a disk. */
GLOBAL u64 call_file(void)
{
    int syscall = current_syscall();
    struct file *file = NULL;

    if (syscall == NO_SYSCALL || syscall == __NR_io_uring_enter)
        file = KREAD((struct kiocb *)current_uring_request(), ki_filp);
    else if (syscall == __NR_copy_file_range || syscall == __NR_splice)
        file = argument_file(2);
    else if (syscall >= 0 && regs_argument(probe_user_regs(), 0) >> 31 == 0)
        file = argument_file(0);
    u32 type = inode_type(KREAD(file, f_inode));

    return type == MODE_REGULAR || type == MODE_DIRECTORY || type == MODE_BLOCK ? (u64)file : 0;
}

/* Whether a file could live on the volume. btrfs and overlayfs do not say where they do. */
INLINE bool file_fits(struct file *file, u32 volume)
{
    struct inode *inode = KREAD(file, f_inode);
    struct super_block *super = KREAD(inode, i_sb);

    if (inode_type(inode) == MODE_BLOCK)
        return !KHAS(struct bio, bi_bdev) || KREAD(inode, i_rdev) == volume;
    return file && (super_volume(super) == volume || is_btrfs(super) ||
                    KREAD(super, s_magic) == OVERLAYFS_MAGIC);
}
