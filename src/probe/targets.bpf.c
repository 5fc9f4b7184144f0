/* Keeps the set of targets up to date. This object also makes the probe's shared maps. */
#include "probe/probe.bpf.h"

#include "probe/container_moves.bpf.h"

GLOBAL int within_target_cgroup(u64 address)
{
    struct probe_state *state = map_at(&shared_state, 0);
    struct cgroup *cgroup = (void *)address;

    if (!state || !state->cgroup_id ||
        (u32)KREAD(KREAD(cgroup, root), hierarchy_id) != state->cgroup_hierarchy)
        return false;
    struct kernfs_node *node = KREAD(cgroup, kn);

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && node; depth++, node = kernfs_parent(node)) {
        if (KREAD(node, id) == state->cgroup_id)
            return true;
    }
    return false;
}

/* Whether its name begins as FILE_WORKER_NAME of platform/file_worker.h does. */
INLINE bool is_file_worker(struct task_struct *task)
{
    return kernel_try_load(KADDR(task, comm), 8) == 0x772d6f6974616c70; /* "platio-w" */
}

/* Every new process gets a role, so a reused pid never keeps an old one. */
SEC("raw_tp/sched_process_fork")
int on_fork(u64 *ctx)
{
    METERED;
    struct task_struct *parent = ARGUMENT(ctx, 0, void *), *child = ARGUMENT(ctx, 1, void *);

    if (KREAD(child, pid) != KREAD(child, tgid))
        return 0;
    u32 pid = task_pid(child);
    u8 *role = role_slot(pid), *parent_role = role_slot(task_pid(parent));

    if (!pid || !role || !parent_role)
        return 0;
    /* CLONE_INTO_CGROUP starts a child in a cgroup without attaching it. */
    struct cgroup *cgroup = KREAD(KREAD(child, cgroups), dfl_cgrp);
    bool target = *parent_role == ROLE_TARGET || within_target_cgroup((u64)cgroup) ||
                  in_target_container((u64)child);

    *role = target ? ROLE_TARGET : ROLE_NONE;
    if (*parent_role == ROLE_OWN && is_file_worker(child))
        *role = ROLE_OWN;
    title_forget(KREAD(child, tgid));
    if (current_is_target())
        title_hand_down(KREAD(child, tgid));
    if (cgroup != KREAD(KREAD(parent, cgroups), dfl_cgrp))
        tell_of_move((u64)child, 0);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(u64 *ctx)
{
    METERED;
    u8 *role = role_slot(current_pid());

    if (role && (*role == ROLE_TARGET_AT_EXEC ||
                 (*role == ROLE_NONE && current_pid() && in_target_container((u64)current_task()))))
        *role = ROLE_TARGET;
    title_forget(CURRENT(tgid));
    if (current_is_target())
        title_hash_of(current_task());
    return 0;
}

SEC("raw_tp/cgroup_attach_task")
int on_cgroup_attach(u64 *ctx)
{
    METERED;
    struct task_struct *task = ARGUMENT(ctx, 2, void *);
    u64 cgroup = ARGUMENT(ctx, 0, u64), path = ARGUMENT(ctx, 1, u64);
    u32 pid = task_pid(task);
    u8 *role = role_slot(pid);

    if (pid && role && *role == ROLE_NONE && within_target_cgroup(cgroup))
        *role = ROLE_TARGET;
    /* Version 1 has a move for each hierarchy. */
    if (cgroup == (u64)task_cgroup(task))
        tell_of_move((u64)task, path);
    return 0;
}
