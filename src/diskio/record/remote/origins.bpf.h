/*
 * The ways in which a request to a remote mount gets its origin. Each is for the request that
 * remote_prepare made, and returns the enum classification that remote_begin takes.
 */
#pragma once

#include "diskio/record/origin_cache_read.bpf.h"
#include "diskio/record/origin_writeback.bpf.h"
#include "diskio/record/remote/mounts.bpf.h"
#include "probe/call_rules.h"
#include "probe/sleeper.bpf.h"
#include "probe/typed_path.bpf.h"

const volatile struct call_rule call_rules[SYSCALL_RULES];

/* NULL for a call that has nothing to do with files, and for a negative number. */
INLINE const volatile struct call_rule *rule_of(s32 syscall)
{
    u64 number = (u32)syscall;

    barrier_var(number);
    if (number >= SYSCALL_RULES || !call_rules[number].action)
        return NULL;
    return &call_rules[number];
}

/* An argument of the current call, numbered as in rules. */
GLOBAL u64 call_argument(u32 number)
{
    struct pt_regs *regs = probe_user_regs();

#pragma unroll
    for (int i = 0; i < 6; i++) {
        u64 value = regs_argument(regs, i);

        barrier_var(value);
        if (number == (u32)i + 1)
            return value;
    }
    return 0;
}

/* The file that an argument names as a descriptor, if it is of a kind that a server holds; or 0. */
GLOBAL u64 served_file(u32 argument)
{
    struct file *file = argument ? probe_fd_file(call_argument(argument)) : NULL;
    u32 type = inode_type(KREAD(file, f_inode));

    return type == MODE_REGULAR || type == MODE_DIRECTORY ? (u64)file : 0;
}

INLINE bool lies_on(u64 file, u32 device)
{
    struct super_block *super = KREAD(KREAD((struct file *)file, f_inode), i_sb);

    return file && (KREAD(super, s_dev) == MOUNT_DEVICE(device) ||
                    KREAD(super, s_magic) == OVERLAYFS_MAGIC);
}

/* The id of the path that the current thread walks, or that its call names; or 0. */
INLINE u64 current_path_id(void)
{
    const volatile struct call_rule *rule = rule_of(current_syscall());
    struct nameidata *walk = current_walk();

    if (!walk && !(rule && rule->path))
        return 0;
    if (walk)
        return typed_path_id(KREAD(walk, dfd), kernel_load((u64)KREAD(walk, name), 8), true);
    int fd = rule->fd ? (int)call_argument(rule->fd) : AT_FDCWD;

    return typed_path_id(fd, call_argument(rule->path), false);
}

/* The open file on this mount that the current call is about, or 0. */
GLOBAL u64 current_open_file(u32 device)
{
    const volatile struct call_rule *rule = rule_of(current_syscall());
    u64 file;

    if (!rule || rule->action == ACTION_BATCH) {
        file = call_file();
    } else if (rule->call == CALL_CLOSE) {
        file = 0; /* the descriptor is gone, and may be another file's by now */
    } else {
        file = served_file(rule->fd);
        if (!lies_on(file, device))
            file = served_file(rule->second_fd);
    }
    return lies_on(file, device) ? file : 0;
}

/*
 * The current call made it, as with metadata, a sync or a write that goes straight through. Its
 * file is the one that the call names. `inode` is for a call that names none, and may be 0.
 */
GLOBAL int classify_remote_call(u32 hook, u32 cause, u64 inode)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return CLASS_DONE;
    u64 file = current_path_id();

    if (!file)
        file = probe_file_id((struct file *)current_open_file(scratch->io.device));
    if (!file && inode)
        file = probe_inode_id((struct inode *)inode);
    return classified(scratch, cause, file, scratch->io.part.offset);
}

/* The current thread reads scratch->io.part into this page cache. */
GLOBAL int classify_remote_read(u32 hook, u64 mapping)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return CLASS_DONE;
    u64 file = open_file_of(mapping), offset = scratch->io.part.offset;
    int cause = read_cause(mapping, file, offset - 1, scratch->io.part.bytes);

    if (current_serves_loop())
        backs_loop(mapping);
    scratch->io.flags |= cause == CAUSE_READAHEAD ? REQUEST_READAHEAD : 0;
    return classified(scratch, cause, mapping_file_id(mapping, file), offset);
}

/* The current thread reads or writes this open file past the page cache. */
GLOBAL int classify_remote_direct(u32 hook, u64 file)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return CLASS_DONE;
    if (current_serves_loop())
        backs_loop((u64)KREAD((struct file *)file, f_mapping));
    return classified(scratch, CAUSE_DIRECT, probe_file_id((struct file *)file),
                      scratch->io.part.offset);
}

/* For one that another thread made earlier, and that the current thread only passes on. */
GLOBAL int classify_remote_deferred(u32 hook, u32 cause, u64 mapping, u64 caller_key)
{
    const struct saved_caller *caller = saved_caller_find(caller_key);
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return CLASS_DONE;
    scratch->io.device |= backs_loop(mapping) ? UNDER_LOOP_DEVICE : 0;
    scratch->io.syscall = SYSCALL_unknown;
    scratch->new_origin.record.cause = cause;
    scratch->new_origin.record.file = mapping_file_id(mapping, 0);
    if (caller)
        origin_from_caller(scratch, caller);
    scratch->target = false; /* so that it gets no kernel stack of this thread */
    return CLASS_HAS_OWNER;
}

/* With equal sizes, the walk over a compressed extent is one over a plain range of a file. */
DEFINE_LOOP(gather_written_runs, gather_compressed_run, 64, 64)

/* It carries scratch->io.part out of this page cache, and goes to those who dirtied that. */
INLINE int classify_remote_writeback(u32 hook, struct hook_scratch *scratch, u64 mapping)
{
    u32 bytes = scratch->io.part.bytes;

    scratch->io.device |= backs_loop(mapping) ? UNDER_LOOP_DEVICE : 0;
    scratch->extent = (struct compressed_extent){mapping, scratch->io.part.offset - 1, bytes, 0};
    note_syncer(hook, scratch);
    origin_list_begin(scratch, false);
    if (bytes)
        gather_written_runs(hook);
    origin_list_end(hook, scratch, bytes);
    return CLASS_DONE;
}
