/*
 * The block collector's hooks. They are attached in this order, so that nothing is seen to begin
 * whose end could be missed. They keep their tables up to date while recording is paused.
 */
#include "diskio/record/bios.bpf.h"
#include "diskio/record/deferred_io.bpf.h"
#include "diskio/record/fs_hooks.bpf.h"
#include "diskio/record/reap.bpf.h"
#include "diskio/record/requests.bpf.h"

/*
 * The kernel skips a program that would interrupt itself, and completions do come in interrupts.
 * Each has a twin that finishes what the first one missed, on kernels that can skip.
 */
SEC("raw_tp/block_rq_complete")
int paired_complete(u64 *ctx)
{
    METERED;
    if (!probe_config.lean)
        probe_note_completion(ARGUMENT(ctx, 0, void *));
    return request_completed(ctx, true);
}

SEC("raw_tp/block_rq_complete")
int paired_complete_again(u64 *ctx)
{
    METERED;
    return request_completed(ctx, false);
}

SEC("raw_tp/block_bio_complete")
int paired_bio_complete(u64 *ctx)
{
    METERED;
    return bio_ended(ARGUMENT(ctx, 1, void *), false);
}

SEC("raw_tp/block_bio_complete")
int paired_bio_complete_again(u64 *ctx)
{
    METERED;
    return bio_ended(ARGUMENT(ctx, 1, void *), true);
}

SEC("raw_tp/block_rq_requeue")
int on_requeue(u64 *ctx)
{
    METERED;
    return request_requeued(REQUEST_ARGUMENT(ctx));
}

/* This and the first twin are detached on the short path: see short_path.h. */
SEC("raw_tp/block_rq_issue")
int on_issue(u64 *ctx)
{
    METERED;
    return request_issued(REQUEST_ARGUMENT(ctx));
}

/* platio runs this itself, for I/O that has long seemed to be in flight, or does at the end. */
SEC("raw_tp")
int reap(u64 *ctx)
{
    return reap_io(as_number((void *)ctx[0]), ctx[1]);
}

SEC("raw_tp/block_rq_remap")
int on_clone(u64 *ctx)
{
    METERED;
    return request_cloned(REQUEST_ARGUMENT(ctx));
}

SEC("raw_tp/block_split")
int on_split(u64 *ctx)
{
    METERED;
    return bio_split(BIO_ARGUMENT(ctx));
}

SEC("raw_tp/block_bio_queue")
int on_queue(u64 *ctx)
{
    METERED;
    return bio_queued(ctx, BIO_ARGUMENT(ctx));
}

SEC("raw_tp/mm_filemap_add_to_page_cache")
int on_cache_fill(u64 *ctx)
{
    METERED;
    return cache_fill_add(ARGUMENT(ctx, 0, u64));
}

SEC("raw_tp/mm_filemap_delete_from_page_cache")
int on_evict(u64 *ctx)
{
    METERED;
    return folio_evicted(ARGUMENT(ctx, 0, u64));
}

/* platio attaches this to extent_writepage, by whichever name the kernel has for it. */
SEC("raw_tp")
int on_btrfs_writepage(u64 *ctx)
{
    METERED;
    return btrfs_folio_leaves(ARGUMENT(ctx, 0, u64), ARGUMENT(ctx, 1, void *));
}

/* platio runs this itself, for each file that seems to be dirty at the end. */
SEC("raw_tp")
int count_dirty_pages(u64 *ctx)
{
    return most_dirty_pages(ctx[0], ctx[1]);
}

/*
 * Each program that takes a stack is verified with an unwinder of its own, which is most of the
 * time that platio takes to start. So where the kernel has cookies, one on_any_ program serves in
 * place of the file systems' own: see fs_hooks.c.
 */
SEC("raw_tp")
int on_any_write(u64 *ctx)
{
    METERED;
    return write_seen(ctx, bpf_get_attach_cookie(ctx), true);
}

/* It is also attached to ext4_write_end, which serves where allocation is not delayed. */
SEC("raw_tp/ext4_da_write_end")
int on_ext4_write(u64 *ctx)
{
    METERED;
    return write_seen(ctx, HOOK_EXT4_WRITE, false);
}

SEC("raw_tp/xfs_file_buffered_write")
int on_xfs_write(u64 *ctx)
{
    METERED;
    return write_seen(ctx, HOOK_XFS_WRITE, false);
}

SEC("raw_tp/btrfs_set_extent_bit")
int on_btrfs_write(u64 *ctx)
{
    METERED;
    return write_seen(ctx, HOOK_BTRFS_WRITE, false);
}

SEC("raw_tp/writeback_dirty_folio")
int on_dirty_folio(u64 *ctx)
{
    METERED;
    return folio_dirtied(ctx, ARGUMENT(ctx, 0, u64), ARGUMENT(ctx, 1, u64));
}

SEC("raw_tp/writeback_dirty_page")
int on_dirty_page(u64 *ctx)
{
    METERED;
    return folio_dirtied(ctx, ARGUMENT(ctx, 0, u64), ARGUMENT(ctx, 1, u64));
}

SEC("raw_tp/io_uring_submit_req")
int on_uring_submit(u64 *ctx)
{
    METERED;
    return uring_submitted(ctx[0]);
}

SEC("raw_tp/io_uring_submit_sqe")
int on_uring_submit_sqe(u64 *ctx)
{
    METERED;
    return uring_submitted(ctx[0]);
}

/* platio runs this itself, at intervals. */
SEC("raw_tp")
int find_limits(u64 *ctx)
{
    return find_any_limit();
}

/*
 * A cgroup holds a bio before it is queued. These three save its caller for its release. They are
 * attached only while limits_exist.
 */
SEC("raw_tp/iomap_dio_rw_begin")
int on_direct(u64 *ctx)
{
    METERED;
    /* `monitor` has no hook on sleeps, so there this serves calls that wait, too. */
    if (current_may_be_throttled() &&
        (current_syscall() == __NR_io_submit || (probe_config.lean && on_current_stack(ctx[0]))))
        save_caller(HOOK_AIO, ctx[0], aio_token((void *)ctx[0]), 0);
    return 0;
}

SEC("raw_tp/sched_switch")
int on_sleep(u64 *ctx)
{
    METERED;
    struct task_struct___diskio *task = (void *)current_task();

    if (current_may_be_throttled() && BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) &&
        !current_is_kernel())
        thread_sleeps();
    return 0;
}

SEC("raw_tp/mm_filemap_add_to_page_cache")
int on_cache(u64 *ctx)
{
    METERED;
    if (current_may_be_throttled() && !current_is_kernel())
        folio_cached(ctx[0]);
    return 0;
}

INLINE int pages_requested(u64 mapping, u64 index, u64 count)
{
    struct requested_range *range = requested_range_slot();

    if (range)
        *range =
            (struct requested_range){(u64)current_task(), mapping, index << probe_config.page_shift,
                                     (index + count) << probe_config.page_shift};
    return 0;
}

SEC("raw_tp/mm_filemap_fault")
int on_fault(u64 *ctx)
{
    METERED;
    return pages_requested(ctx[0], ctx[1], 1);
}

SEC("raw_tp/page_cache_sync_ra")
int on_miss(u64 *ctx)
{
    METERED;
    return pages_requested((u64)KREAD(ARGUMENT(ctx, 0, struct inode *), i_mapping), ctx[1], ctx[3]);
}

SEC("raw_tp/balance_dirty_pages")
int on_pause(u64 *ctx)
{
    METERED;
    s64 jiffies =
        (s64)ARGUMENT_AT(ctx, config.pause_argument, PAUSE_ARGUMENT, OLDER_PAUSE_ARGUMENT);

    return jiffies > 0 ? writer_paused(jiffies) : 0;
}

SEC("raw_tp/ext4_sync_file_exit")
int on_ext4_synced(u64 *ctx)
{
    METERED;
    return sync_ended(ARGUMENT(ctx, 0, void *));
}

SEC("raw_tp/btrfs_sync_file_exit")
int on_btrfs_synced(u64 *ctx)
{
    METERED;
    return sync_ended(file_argument_inode(ctx));
}

SEC("raw_tp")
int on_any_sync(u64 *ctx)
{
    METERED;
    return sync_seen(ctx, bpf_get_attach_cookie(ctx));
}

SEC("raw_tp/ext4_sync_file_enter")
int on_ext4_sync(u64 *ctx)
{
    METERED;
    return sync_seen(ctx, HOOK_EXT4_SYNC);
}

SEC("raw_tp/xfs_log_force")
int on_xfs_sync(u64 *ctx)
{
    METERED;
    return sync_seen(ctx, HOOK_XFS_SYNC);
}

SEC("raw_tp/btrfs_sync_file_enter")
int on_btrfs_sync(u64 *ctx)
{
    METERED;
    return sync_seen(ctx, HOOK_BTRFS_SYNC);
}

SEC("raw_tp/btrfs_sync_file")
int on_btrfs_force(u64 *ctx)
{
    METERED;
    return sync_seen(ctx, HOOK_BTRFS_FORCE);
}

SEC("raw_tp")
int on_any_change(u64 *ctx)
{
    METERED;
    return change_seen(ctx, bpf_get_attach_cookie(ctx), true);
}

SEC("raw_tp/ext4_mark_inode_dirty")
int on_ext4_change(u64 *ctx)
{
    METERED;
    return change_seen(ctx, HOOK_EXT4_CHANGE, false);
}

SEC("raw_tp/xfs_trans_commit")
int on_xfs_change(u64 *ctx)
{
    METERED;
    return change_seen(ctx, HOOK_XFS_CHANGE, false);
}

SEC("raw_tp/btrfs_space_reservation")
int on_btrfs_change(u64 *ctx)
{
    METERED;
    return change_seen(ctx, HOOK_BTRFS_CHANGE, false);
}
