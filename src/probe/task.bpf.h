/* Who is running: pids, targets, user registers and cgroups. */
#pragma once

#include "probe/scratch.bpf.h"
#include "result/records/definitions.h"

#define MAX_PID_LEVELS 33
#define MAX_CGROUP_DEPTH 32
#define USUAL_KERNEL_STACK_BYTES 16384
#define USER32_CS 0x23      /* x86-64 */
#define PSR_MODE32_BIT 0x10 /* arm64 */

PROBE_MAP(shared_roles, ARRAY, struct role_page, PROBE_PIDS / PROBE_ROLES_PER_PAGE, BPF_F_MMAPABLE);

INLINE struct task_struct *current_task(void)
{
    if (HAS_TASK_BTF)
        return (void *)as_number(typed_current_task());
    return (void *)bpf_get_current_task();
}

/* The current thread's id in the initial namespace. A load is cheaper than a helper. */
INLINE u32 kernel_tid(void)
{
#ifdef PROBE_RECENT
    return CURRENT(pid);
#else
    return bpf_get_current_pid_tgid();
#endif
}

/* A thread's id in platio's PID namespace, or 0 if it is outside it. */
INLINE u32 search_namespaces(struct task_struct *task)
{
    struct pid *pid = KREAD(task, thread_pid);
    u32 levels = KREAD(pid, level) + 1;

    for (u32 level = 0; level < MAX_PID_LEVELS && level < levels; level++) {
        struct upid *upid =
            (void *)(KADDR(pid, numbers) + (u64)level * bpf_core_type_size(struct upid));

        if (KREAD(KREAD(upid, ns), ns.inum) == probe_config.pid_namespace)
            return KREAD(upid, nr);
    }
    return 0;
}

GLOBAL int tid_in_namespace(u64 task)
{
    return search_namespaces((void *)task);
}

/* Every pid and tid here is as platio's PID namespace sees it. */
INLINE u32 task_tid(struct task_struct *task)
{
    return probe_config.pid_namespace ? tid_in_namespace((u64)task) : KREAD(task, pid);
}

INLINE u32 task_pid(struct task_struct *task)
{
    return probe_config.pid_namespace ? tid_in_namespace((u64)KREAD(task, group_leader))
                                      : KREAD(task, tgid);
}

INLINE u8 *role_slot(u32 pid)
{
    struct role_page *page = map_at(&shared_roles, pid / PROBE_ROLES_PER_PAGE);

    return page ? &page->roles[pid & (PROBE_ROLES_PER_PAGE - 1)] : NULL;
}

INLINE enum role role_of(u32 pid, struct task_struct *task)
{
    u8 *role = role_slot(pid);

    if (!role)
        return ROLE_NONE;
    if (*role != ROLE_NONE)
        return *role;
    struct probe_state *state = map_at(&shared_state, 0);

    return state && state->everything && pid && !(KREAD(task, flags) & PF_KTHREAD) ? ROLE_TARGET
                                                                                   : ROLE_NONE;
}

INLINE enum role task_role(struct task_struct *task)
{
    return role_of(task_pid(task), task);
}

INLINE u32 current_pid(void)
{
    return probe_config.pid_namespace ? task_pid(current_task()) : CURRENT(tgid);
}

INLINE enum role current_role(void)
{
    return role_of(current_pid(), current_task());
}

INLINE bool task_is_target(struct task_struct *task)
{
    return task_role(task) == ROLE_TARGET;
}

INLINE bool current_is_target(void)
{
    return current_role() == ROLE_TARGET;
}

u64 user_regs_place = 0; /* in a kernel stack; the same for every task, and 0 until it is learnt */

/* The registers that the current task had in user mode. Meaningless for a kernel thread. */
INLINE struct pt_regs *probe_user_regs(void)
{
    u64 stack = (u64)CURRENT(stack);
    /* They lie at the top of the kernel stack, which is at least a page. */
    u64 size = MAX(USUAL_KERNEL_STACK_BYTES, 1ULL << probe_config.page_shift);

    if (!HAS_TASK_REGS)
        return (void *)(stack + size - bpf_core_type_size(struct pt_regs));
    if (!user_regs_place)
        user_regs_place = as_number((void *)bpf_task_pt_regs(bpf_get_current_task_btf())) - stack;
    return (void *)(stack + user_regs_place);
}

/* The size of each task's kernel stack, which starts at a multiple of it. */
INLINE u64 kernel_stack_bytes(void)
{
    return (((u64)probe_user_regs() - (u64)CURRENT(stack)) | (USUAL_KERNEL_STACK_BYTES - 1)) + 1;
}

/* False for the stack of an interrupt. */
INLINE bool on_current_stack(u64 address)
{
    u64 stack = (u64)CURRENT(stack);

    return address - stack < (u64)probe_user_regs() - stack;
}

#ifdef __TARGET_ARCH_x86
INLINE bool regs_are_32_bit(struct pt_regs *regs)
{
    return KREAD(regs, cs) == USER32_CS;
}

INLINE u64 regs_pc(struct pt_regs *regs)
{
    return KREAD(regs, ip);
}

/* The system call in progress, or a negative number in a fault or an interrupt. */
INLINE s32 regs_syscall(struct pt_regs *regs)
{
    return (s32)KREAD(regs, orig_ax);
}

INLINE u64 regs_argument(struct pt_regs *regs, const int index)
{
    return index == 0   ? KREAD(regs, di)
           : index == 1 ? KREAD(regs, si)
           : index == 2 ? KREAD(regs, dx)
           : index == 3 ? KREAD(regs, r10)
           : index == 4 ? KREAD(regs, r8)
                        : KREAD(regs, r9);
}
#else
INLINE bool regs_are_32_bit(struct pt_regs *regs)
{
    return KREAD(regs, pstate) & PSR_MODE32_BIT;
}

INLINE u64 regs_pc(struct pt_regs *regs)
{
    return KREAD(regs, pc);
}

INLINE s32 regs_syscall(struct pt_regs *regs)
{
    return KREAD(regs, syscallno);
}

INLINE u64 regs_argument(struct pt_regs *regs, const int index)
{
    return index ? kernel_load(KADDR(regs, regs) + index * sizeof(u64), 8) : KREAD(regs, orig_x0);
}
#endif

INLINE struct kernfs_node *kernfs_parent(struct kernfs_node *node)
{
    if (KHAS(struct kernfs_node___rcu, __parent))
        return KREAD((struct kernfs_node___rcu *)node, __parent);
    return KREAD(node, parent);
}

/* The I/O controller's state for the task, or NULL. */
INLINE struct cgroup_subsys_state *task_io_state(struct task_struct *task)
{
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, io_cgrp_id))
        return NULL;
    u64 slot = KADDR(KREAD(task, cgroups), subsys) +
               bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id) * sizeof(void *);

    return (void *)kernel_load(slot, 8);
}

/* The cgroup whose I/O limits bind the task, or NULL. */
INLINE struct cgroup *task_io_cgroup(struct task_struct *task)
{
    return KREAD(task_io_state(task), cgroup);
}

/* Its blkio cgroup if it has one of version 1; else its cgroup in the unified hierarchy. */
INLINE struct cgroup *task_cgroup(struct task_struct *task)
{
    struct cgroup *io = task_io_cgroup(task);

    if (KREAD(io, level) && KREAD(KREAD(io, root), hierarchy_id))
        return io;
    return KREAD(KREAD(task, cgroups), dfl_cgrp);
}
