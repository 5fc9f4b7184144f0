/* Saves the caller of I/O that a worker may submit later: for io_uring, or past a cgroup's limit.
 */
#pragma once

#include "diskio/record/cgroup_limits.bpf.h"
#include "diskio/record/io_owner.bpf.h"
#include "diskio/record/origin_cache_read.bpf.h"

/* Saves the current owner for whoever later finds `key`. */
INLINE void save_caller(u32 hook, u64 key, u64 token, u64 thread_or_cause)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return;
    if (hook == HOOK_URING)
        take_owner(hook);
    else
        find_owner(hook);
    saved_caller_put((struct saved_caller){
        .key = key,
        .token = token,
        .task = scratch->new_origin.record.task,
        .stack = scratch->new_origin.record.stack,
        .time_ns = current_may_be_throttled() ? bpf_ktime_get_ns() : 0,
        .thread = thread_or_cause,
        .target = scratch->target,
        .root_fs = current_root_fs(),
    });
}

/* These numbers are part of the kernel's interface, but older headers lack some. */
enum uring_opcode {
    URING_READV = 1,
    URING_WRITEV = 2,
    URING_FSYNC = 3,
    URING_READ_FIXED = 4,
    URING_WRITE_FIXED = 5,
    URING_SYNC_FILE_RANGE = 8,
    URING_FALLOCATE = 17,
    URING_READ = 22,
    URING_WRITE = 23,
    URING_SPLICE = 30,
    URING_READV_FIXED = 60,
    URING_WRITEV_FIXED = 61,
};

/* Any opcode that is newer than those might. */
INLINE bool uring_moves_file_data(u32 opcode)
{
    const u64 known = 1ULL << URING_READV | 1ULL << URING_WRITEV | 1ULL << URING_FSYNC |
                      1ULL << URING_READ_FIXED | 1ULL << URING_WRITE_FIXED |
                      1ULL << URING_SYNC_FILE_RANGE | 1ULL << URING_FALLOCATE | 1ULL << URING_READ |
                      1ULL << URING_WRITE | 1ULL << URING_SPLICE | 1ULL << URING_READV_FIXED |
                      1ULL << URING_WRITEV_FIXED;

    return opcode > URING_WRITEV_FIXED || known >> opcode & 1;
}

INLINE int uring_submitted(u64 request)
{
    struct uring_submission *submission = map_at(&submissions, 0);
    u32 opcode = KREAD((struct io_kiocb *)request, opcode);

    if (!submission)
        return 0;
    submission->thread = 0;
    if (!uring_moves_file_data(opcode) || !(current_is_target() || current_may_be_throttled()))
        saved_caller_forget(request);
    else
        save_caller(HOOK_URING, request, uring_token(request),
                    CURRENT(flags) & PF_IO_WORKER ? 0 : (u64)current_task());
    submission->request = request;
    submission->thread = (u64)current_task();
    return 0;
}

INLINE int thread_sleeps(void)
{
    struct task_struct___diskio *task = (void *)current_task();

    save_caller(HOOK_SLEEP, (u64)CURRENT(stack), KREAD(task, nvcsw), (u64)task);
    return 0;
}

INLINE int folio_cached(u64 folio)
{
    u64 mapping = folio_mapping(folio), index = folio_index(folio);
    struct super_block *super = KREAD(mapping_inode(mapping), i_sb);

    if (is_btrfs(super) || queue_may_throttle(KREAD(KREAD(KREAD(super, s_bdev), bd_disk), queue)))
        save_caller(HOOK_CACHE, folio_key(mapping, index), folio,
                    read_cause(mapping, open_file_of(mapping), index << probe_config.page_shift,
                               1ULL << (folio_order(folio) + probe_config.page_shift)));
    return 0;
}
