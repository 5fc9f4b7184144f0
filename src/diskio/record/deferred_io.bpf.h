/* The work of the hooks that may take a stack. */
#pragma once

#include "diskio/record/fs_events.bpf.h"

INLINE int bio_queued(u64 *ctx, struct bio *bio)
{
    struct gendisk *disk = bio_disk(bio);
    u32 device = disk_device(disk);
    const struct disk_state *state = followed_disk(HOOK_QUEUE, disk);
    struct work *work = work_of(HOOK_QUEUE);
    struct thread_note *note = thread_note();

    if (!state || !work || !note)
        return 0;
    u32 flags = KREAD(bio, bi_opf), bytes = KREAD(bio, bi_iter.bi_size);

    note->bios++;
    work->own_task = 0;
    work->bio = bio;
    work->io = (struct io){
        .part.bytes = bytes,
        .sector = KREAD(bio, bi_iter.bi_sector),
        .queued_ns = bpf_ktime_get_ns(),
        .device = device,
        .flags = flags_of(flags),
        .cpu = bpf_get_smp_processor_id(),
        .bios = 1,
        .op = op_of(flags, bytes),
        .state = state->bio_based ? IO_BIO_BASED : 0,
    };
    find_origin(ctx, HOOK_QUEUE, work);
    work->io.submitter = work->own_task ?: probe_task_id(HOOK_QUEUE);
    if (work->io.state & IO_BIO_BASED)
        add_root(HOOK_QUEUE);
    struct flight *flight = flight_put_bio((u64)work->bio);

    if (flight)
        flight->io = work->io;
    return 0;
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
    u64 *submission = map_at(&submissions, 0);
    u32 opcode = KREAD((struct io_kiocb *)request, opcode);

    if (!submission)
        return 0;
    submission[1] = 0;
    if (!uring_moves_file_data(opcode) || !(current_is_target() || current_may_be_throttled()))
        intent_forget(request);
    else
        leave_intent(HOOK_URING, request, uring_token(request),
                     CURRENT(flags) & PF_IO_WORKER ? 0 : (u64)current_task());
    submission[0] = request;
    submission[1] = (u64)current_task();
    return 0;
}

INLINE int thread_sleeps(void)
{
    struct task_struct___diskio *task = (void *)current_task();

    leave_intent(HOOK_SLEEP, (u64)CURRENT(stack), KREAD(task, nvcsw), (u64)task);
    return 0;
}

INLINE int folio_cached(u64 folio)
{
    u64 mapping = folio_mapping(folio), index = folio_index(folio);
    struct super_block *super = KREAD(mapping_inode(mapping), i_sb);

    if (is_btrfs(super) || queue_may_throttle(KREAD(KREAD(KREAD(super, s_bdev), bd_disk), queue)))
        leave_intent(HOOK_CACHE, folio_key(mapping, index), folio,
                     read_cause(mapping, open_file_of(mapping), index << probe_config.page_shift,
                                1ULL << (folio_order(folio) + probe_config.page_shift)));
    return 0;
}
