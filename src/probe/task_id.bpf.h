/* The definitions of tasks. */
#pragma once

#include "probe/title.bpf.h"

GLOBAL u64 add_cgroup_name(u32 level, u64 address)
{
    struct scratch *scratch = map_at(&shared_scratch, level);
    struct kernfs_node *node = (void *)address, *parent = kernfs_parent(node);

    if (!scratch || !parent ||
        !scratch_add_name(scratch, sizeof(struct task_event), KREAD(node, name)))
        return 0;
    return (u64)parent;
}

/* Returns the hash of the title that the event has now: none, if another thread is changing it. */
GLOBAL u64 add_title(u32 level, u32 tgid, u64 title_hash)
{
    struct scratch *scratch = map_at(&shared_scratch, level);
    const struct title *title = title_slot(tgid);

    if (!scratch || !title)
        return 0;
    struct task_event *event = &scratch->task;

    event->title_unseen = title->tgid != tgid;
    __builtin_memcpy(event->title, title->text, sizeof(event->title));
    if (title_hash && hash_words(0, event->title, TITLE_WORDS) == title_hash)
        return title_hash;
    __builtin_memset(event->title, 0, sizeof(event->title));
    return 0;
}

GLOBAL u64 define_task(u64 address, u64 hash, u32 flags, u64 title_hash)
{
    struct task_struct *task = (void *)address;
    u32 level = scratch_claim();
    struct scratch *scratch = map_at(&shared_scratch, level);

    if (!scratch)
        return 0;
    u64 node = (u64)KREAD(task_cgroup(task), kn), id = probe_new_id();

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && node; depth++)
        node = add_cgroup_name(level, node);
    scratch->task.kind = EVENT_TASK;
    scratch->task.pid = task_pid(task);
    scratch->task.tid = task_tid(task);
    scratch->task.flags = flags;
    scratch->task.id = id;
    scratch->task.born_ns = KREAD(KREAD(task, group_leader), start_time);
    hash = hash_add(hash, add_title(level, KREAD(task, tgid), title_hash));
    bpf_probe_read_kernel(scratch->task.thread, PROBE_NAME_BYTES, (void *)KADDR(task, comm));
    bpf_probe_read_kernel(scratch->task.process, PROBE_NAME_BYTES,
                          (void *)KADDR(KREAD(task, group_leader), comm));
    id = scratch_send(scratch, sizeof(struct task_event), hash, id);
    claim_drop(&scratch->claims);
    return id;
}

INLINE u64 hash_name(u64 hash, struct task_struct *task)
{
    u64 name = KADDR(task, comm);

    return hash_add(hash_add(hash, kernel_load(name, 8)), kernel_load(name + 8, 8));
}

INLINE_IF_RECENT u64 task_id_of(u64 address)
{
    struct task_struct *task = (void *)address, *leader = KREAD(task, group_leader);
    u32 kernel_flags = KREAD(task, flags), role = task_role(task);
    u32 flags = (role == ROLE_TARGET ? TASK_TARGET : 0) | (role == ROLE_OWN ? TASK_OWN : 0) |
                (kernel_flags & PF_KTHREAD ? TASK_KERNEL : 0) |
                (kernel_flags & PF_IO_WORKER ? TASK_IO_THREAD : 0);

    if (!(flags & (TASK_KERNEL | TASK_IO_THREAD)) && task == current_task() &&
        regs_are_32_bit(probe_user_regs()))
        flags |= TASK_32_BIT;
    u64 hash = hash_add(hash_add(address, KREAD(task, start_time)), flags);

    hash = hash_name(hash_add(hash, (u64)KREAD(task, cgroups)), task);
    if (leader != task)
        hash = hash_name(hash, leader);
    u64 title_hash = role == ROLE_TARGET ? title_hash_of(task) : 0;
    u64 id = probe_known_id(hash_add(hash, title_hash));

    return id ? id : define_task(address, hash, flags, title_hash);
}

/* The id of any task's task_record, or 0 if its definition was lost. */
GLOBAL_IF_RECENT u64 probe_task_id_of(u64 address)
{
    return task_id_of(address);
}

INLINE u64 probe_task_id(void)
{
    return probe_task_id_of((u64)current_task());
}
