/* Keeps the kernel's notes of processes true as they fork, exec, map code and end. */
#include "stacks/stacks.bpf.h"

INLINE bool hook_is_atomic(u32 hook)
{
    return false;
}

INLINE void forget_interpreter(u32 pid)
{
    if (map_at(&shared_stack_interpreters, pid))
        bpf_map_delete_elem(&shared_stack_interpreters, &pid);
}

INLINE void inherit_interpreter(u32 parent_pid, u32 pid)
{
    const struct stack_interpreter *found = map_at(&shared_stack_interpreters, parent_pid);

    if (!found) {
        forget_interpreter(pid);
        return;
    }
    struct stack_interpreter interpreter = *found;

    interpreter.serial = hash_add(bpf_ktime_get_ns(), pid);
    bpf_map_update_elem(&shared_stack_interpreters, &pid, &interpreter, BPF_ANY);
}

/* The child has its parent's code, so its stacks are unwound here from its first instruction. */
SEC("raw_tp/sched_process_fork")
int inherit_code_map(u64 *ctx)
{
    METERED;
    struct task_struct *parent = ARGUMENT(ctx, 0, struct task_struct *);
    struct task_struct *child = ARGUMENT(ctx, 1, struct task_struct *);

    if (KREAD(child, tgid) == KREAD(parent, tgid) || !task_is_target(parent))
        return 0;
    u32 parent_pid = task_pid(parent), pid = task_pid(child);

    inherit_interpreter(parent_pid, pid);
    stack_epoch(parent_pid, stack_current_mm());
    struct stack_process *process = map_at(&shared_stack_processes, parent_pid);
    struct code_map *code_map = map_at(&shared_stack_code_maps, parent_pid);

    /* An entry all the same, as the child's first stack may be a sample's, which cannot add one. */
    if (!process || !code_map || code_map->epoch != process->epoch) {
        bpf_map_update_elem(&shared_stack_processes, &pid, &(struct stack_process){0}, BPF_ANY);
        return 0;
    }
    bpf_map_update_elem(&shared_stack_processes, &pid, process, BPF_ANY);
    bpf_map_update_elem(&shared_stack_code_maps, &pid, code_map, BPF_ANY);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int forget_at_exec(u64 *ctx)
{
    METERED;
    u32 pid = current_pid();

    bpf_map_delete_elem(&shared_stack_processes, &pid);
    forget_interpreter(pid);
    if (current_is_target())
        stack_epoch(pid, stack_current_mm());
    return 0;
}

SEC("raw_tp/vm_unmapped_area")
int check_before_mmap(u64 *ctx)
{
    METERED;
    if (current_is_target())
        stack_epoch(current_pid(), stack_current_mm());
    return 0;
}

SEC("raw_tp/sched_process_exit")
int forget_at_exit(u64 *ctx)
{
    METERED;
    u32 pid = current_pid();

    if (stack_live_threads())
        return 0;
    forget_interpreter(pid);
    if (!bpf_map_delete_elem(&shared_stack_processes, &pid))
        bpf_map_delete_elem(&shared_stack_code_maps, &pid);
    return 0;
}
