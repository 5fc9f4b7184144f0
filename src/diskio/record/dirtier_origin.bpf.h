/*
 * Puts together the origin of dirtied data. A hook keeps the last one that it took on each CPU, and
 * takes anew only the parts that may differ: none within a call, and the owner alone while calls
 * write to one file. Nothing is kept beyond a path_epoch.
 */
#pragma once

#include "diskio/record/io_owner.bpf.h"
#include "diskio/record/open_file.bpf.h"

INLINE bool is_write_call(int syscall)
{
    return syscall == __NR_write || syscall == __NR_pwrite64 || syscall == __NR_writev ||
           syscall == __NR_pwritev || syscall == __NR_pwritev2;
}

/*
 * Stands for the folios that one call dirties in one file, from one depth of the kernel's stack;
 * or 0. The kernel counts a thread's writes as each returns, which tells a call from the next.
 */
INLINE u64 current_dirty_run(u64 *ctx, u64 mapping, int syscall)
{
    struct task_struct___diskio *task = (void *)current_task();
    const struct probe_state *state = map_at(&shared_state, 0);

    if (!KHAS(struct task_struct___diskio, ioac.syscw) || !state || !is_write_call(syscall))
        return 0;
    u64 call = hash_add(hash_add((u64)task, CURRENT(start_time)), KREAD(task, ioac.syscw));

    return hash_add(hash_add(hash_add(call, as_number(ctx)), mapping), state->path_epoch);
}

/* Stands for the path of the file that a call writes, if that has this cache; or 0. */
INLINE u64 written_file_key(u64 mapping, int syscall)
{
    const struct probe_state *state = map_at(&shared_state, 0);

    if (!state || !is_write_call(syscall))
        return 0;
    struct file *file = argument_file(0);
    struct dentry *dentry = KREAD(file, f_path.dentry);
    struct inode *inode = KREAD(dentry, d_inode);

    if ((u64)KREAD(file, f_mapping) != mapping)
        return 0;
    u64 identity = mounted_inode_key(inode, (u64)KREAD(file, f_path.mnt));
    u64 key = path_key(identity, dentry, inode, current_root_fs(), state);

    return hash_add(hash_add(key, mapping), (u64)dentry);
}

INLINE bool is_last_dirtiers_file(const struct hook_scratch *scratch, u64 file_key)
{
    return file_key && file_key == scratch->last_dirtier.file_key;
}

INLINE void take_dirtied_file(struct hook_scratch *scratch, u64 mapping, u64 file_key)
{
    struct inode *inode = mapping_inode(mapping);

    origin_begin(scratch);
    scratch->new_origin.record.file = mapping_file_id(mapping, open_file_of(mapping));
    scratch->new_origin.volume = KREAD(KREAD(inode, i_sb), s_dev);
    scratch->new_origin.cache.mapping = mapping;
    scratch->new_origin.cache.check = inode_check(KREAD(inode, i_ino), KREAD(inode, i_generation));
    scratch->last_dirtier.file_key = scratch->new_origin.record.file ? file_key : 0;
    scratch->last_dirtier.id = 0;
}

/* Makes the current owner, and the file, those of scratch->new_origin. */
INLINE void take_dirtier(u64 *ctx, u32 hook, struct hook_scratch *scratch, u64 mapping, int syscall,
                         u64 file_key)
{
    u64 run = current_dirty_run(ctx, mapping, syscall);

    if (run && run == scratch->dirty_run)
        return;
    if (!is_last_dirtiers_file(scratch, file_key))
        take_dirtied_file(scratch, mapping, file_key);
    scratch->dirty_run = run;
    find_owner(hook);
    scratch->new_origin.record.kernel_stack = scratch->target ? stack_kernel(ctx, hook) : 0;
    scratch->new_origin.cache.of_target = scratch->target;
}

/* The id of that dirtier, or 0. */
INLINE u64 dirtier_id(u32 hook, struct hook_scratch *scratch)
{
    const struct origin_record *origin = &scratch->new_origin.record;
    struct last_dirtier *last = &scratch->last_dirtier;

    if (last->id && last->task == origin->task && last->stack == origin->stack &&
        last->kernel_stack == origin->kernel_stack && last->basis == origin->basis)
        return last->id;
    last->task = origin->task;
    last->stack = origin->stack;
    last->kernel_stack = origin->kernel_stack;
    last->basis = origin->basis;
    return last->id = origin_id(hook, CAUSE_WRITEBACK);
}

/* An entry for that dirtier, less its size. */
INLINE u64 dirtier_entry(u32 hook, struct hook_scratch *scratch, enum basis basis)
{
    scratch->new_origin.record.basis = basis;
    u64 origin = dirtier_id(hook, scratch);

    if (origin >> (64 - DIRTY_ORIGIN_SHIFT)) {
        probe_count(COUNTER_FORGOTTEN_FOLIOS, 1);
        origin = 0;
    }
    return origin << DIRTY_ORIGIN_SHIFT | (scratch->target ? DIRTY_OF_TARGET : 0);
}
