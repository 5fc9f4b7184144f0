/* Tells platio of processes that enter a cgroup, and knows the cgroups of target containers. */
#pragma once

#include "probe/container_moves.h"

/* Its reader is woken at once: a container's files may be gone within a tenth of a second. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 18);
} cgroup_moves SEC(".maps");

struct task_struct___moves {
    struct task_struct *real_parent;
} __attribute__((preserve_access_index));

GLOBAL int is_target_container(u64 node)
{
    struct probe_state *state = map_at(&shared_state, 0);
    u64 name[CGROUP_NAME_WORDS] = {0};

    if (!state ||
        bpf_probe_read_kernel_str(name, sizeof(name), KREAD((struct kernfs_node *)node, name)) <= 0)
        return false;
    u64 key = cgroup_name__key(name);

    return state->target_containers[key % TARGET_CONTAINER_SLOTS] == key;
}

GLOBAL int in_target_container(u64 task)
{
    struct probe_state *state = map_at(&shared_state, 0);

    if (!state || !state->has_target_containers)
        return false;
    struct kernfs_node *node = KREAD(task_cgroup((void *)task), kn);

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && node; depth++, node = kernfs_parent(node)) {
        if (is_target_container((u64)node))
            return true;
    }
    return false;
}

/* `path` is the address of the cgroup's path, or 0. */
GLOBAL int tell_of_move(u64 task, u64 path)
{
    u32 pid = task_pid((void *)task);
    u32 parent = task_pid(KREAD((struct task_struct___moves *)task, real_parent));
    struct cgroup_move *move = bpf_ringbuf_reserve(&cgroup_moves, sizeof(*move), 0);

    if (!move) {
        probe_count(COUNTER_MISSED_MOVES, 1);
        return 0;
    }
    move->pid = pid;
    move->parent = parent;
    if (!path || bpf_probe_read_kernel_str(move->cgroup, sizeof(move->cgroup), (void *)path) <= 0)
        move->cgroup[0] = '\0';
    bpf_ringbuf_submit(move, 0);
    return 0;
}
