/* Finds the origin of a bio as it is queued. */
#pragma once

#include "diskio/record/cache_fill.bpf.h"
#include "diskio/record/origin_stacked.bpf.h"
#include "diskio/record/origin_writeback.bpf.h"

#define JOURNAL_FLAGS (REQ_META | REQ_SYNC | REQ_IDLE)
#define MAX_COMPRESSED_EXTENT (128 << 10)
#define DEMAND_SLOTS (1 << 12)
#define JBD2_NAME 0x2f3264626aULL            /* "jbd2/" */
#define LAZY_INIT_NAME 0x797a616c34747865ULL /* "ext4lazy" */

/* What is left to do once a bio is classified. */
enum verdict {
    VERDICT_NOT_THIS,
    VERDICT_DONE,         /* work->io.part is complete */
    VERDICT_NEEDS_ACTOR,  /* work->made has its cause and file */
    VERDICT_INFERS_ACTOR, /* the same, but the current actor is only the likely one */
    VERDICT_HAS_ACTOR,    /* work->made has its task and stack too */
};

/* Kernels differ in whether iomap counts a bio before it submits it. A first bio tells. */
bool iomap_counts_late = false;

INLINE u64 folio_key(u64 mapping, u64 index)
{
    return hash_add(mapping, index) | 1;
}

/* The bytes that a thread needs now, as against those that are read ahead with them. */
struct demand {
    u64 thread, mapping, start, end;
};

PROBE_MAP(demands, ARRAY, struct demand, DEMAND_SLOTS, 0);

INLINE struct demand *demand_slot(void)
{
    return map_at(&demands, hash_add(0, (u64)current_task()) >> 40 & (DEMAND_SLOTS - 1));
}

INLINE int verdict(struct work *work, enum cause cause, u64 file, u64 offset)
{
    work->made.origin.cause = cause;
    work->made.origin.file = file;
    work->io.part.offset = offset;
    return work->made.origin.task || current_is_kernel() ? VERDICT_HAS_ACTOR : VERDICT_NEEDS_ACTOR;
}

INLINE void adopt_intent(struct work *work, const struct intent *intent)
{
    origin_adopt(work, intent);
    if (intent->thread == (u64)current_task())
        work->own_task = intent->task;
    if (intent->time_ns && intent->time_ns < work->io.queued_ns && current_is_kernel())
        work->io.held_ns = work->io.queued_ns - intent->time_ns;
}

/* A thread that waits for its own I/O keeps `address` on its kernel stack. Returns that thread. */
GLOBAL u64 adopt_sleeper(u32 hook, u64 address)
{
    const struct intent *intent = intent_find(address & -kernel_stack_bytes());
    struct work *work = work_of(hook);

    if (!work || !intent ||
        intent->token != KTRY((struct task_struct___diskio *)intent->thread, nvcsw))
        return 0;
    adopt_intent(work, intent);
    return intent->thread;
}

/* `kiocb` is a guess. */
INLINE bool is_direct(struct kiocb *kiocb, u32 volume)
{
    if (!kiocb || !(KTRY(kiocb, ki_flags) & IOCB_DIRECT))
        return false;
    struct file *file = KTRY(kiocb, ki_filp);

    return is_mapping((u64)KTRY(file, f_mapping)) && file_fits(file, volume);
}

/* The offset, plus 1, in a device's node. Where bios forget their partition, only a disk has one.
 */
INLINE u64 device_offset(struct bio *bio, struct inode *node)
{
    u64 sector = KREAD(bio, bi_iter.bi_sector);

    if (KHAS(struct bio, bi_bdev) && KHAS(struct block_device, bd_start_sect))
        sector -= KREAD(KREAD(bio, bi_bdev), bd_start_sect);
    else if (KREAD(node, i_rdev) != disk_device(bio_disk(bio)))
        return 0;
    return sector * SECTOR_BYTES + 1;
}

/* The file offset, plus 1, of one of the bios that iomap makes for a call. */
INLINE u64 iomap_offset(struct iomap_dio *dio, struct kiocb *kiocb, u32 bytes)
{
    u64 start = KREAD(kiocb, ki_pos) + 1, counted = KREAD(dio, size);

    /* By the time a held bio is released, the count has run on to the end of the call. */
    if (current_is_kernel())
        return counted == bytes ? start : 0;
    if (counted < bytes && !iomap_counts_late)
        iomap_counts_late = true;
    return start + counted - (iomap_counts_late ? 0 : bytes);
}

INLINE struct inode *btrfs_bio_inode(struct btrfs_bio *btrfs)
{
    return (void *)KADDR(KREAD(btrfs, inode), vfs_inode);
}

/* btrfs has several pools, and some put more than this structure before a bio. */
HOT u64 btrfs_bio_of(u64 bio)
{
    if (!KHAS(struct btrfs_bio, inode) ||
        KREAD(KREAD((struct bio *)bio, bi_pool), front_pad) < KOFFSET(struct btrfs_bio, bio))
        return 0;
    struct btrfs_bio *btrfs = KCONTAINER(bio, struct btrfs_bio, bio);

    return KTRY(KTRY(btrfs_bio_inode(btrfs), i_sb), s_magic) == BTRFS_MAGIC ? (u64)btrfs : 0;
}

/* Before Linux 6.3 it has no inode, and direct I/O is cloned from a bio that iomap made. */
INLINE struct btrfs_bio *older_btrfs_bio_of(struct bio *bio)
{
    if (KHAS(struct btrfs_bio, inode) || !KHAS(struct btrfs_bio, private) ||
        !KHAS(struct btrfs_dio_private, bio))
        return NULL;
    return BIO_WRAPPER(bio, struct btrfs_bio);
}

/* Each kind of direct I/O keeps its kiocb in the first word of a structure of its own. */
HOT u64 find_kiocb(u32 hook)
{
    struct work *work = work_of(hook);

    if (!work)
        return 0;
    struct bio *bio = work->bio;
    u32 volume = bio_volume(bio);
    void *dio = BIO_WRAPPER(bio, struct iomap_dio_simple);
    struct kiocb *kiocb = dio ? (void *)kernel_load((u64)dio, 8) : NULL;

    if (is_direct(kiocb, volume)) {
        work->io.part.offset = KREAD(kiocb, ki_pos) + 1;
        return (u64)kiocb;
    }
    struct btrfs_bio *btrfs = KHAS(struct btrfs_bio, inode) ? (void *)btrfs_bio_of((u64)bio) : NULL;

    if (btrfs)
        dio = KREAD(btrfs, private);
    else if ((btrfs = older_btrfs_bio_of(bio)))
        dio = KREAD((struct btrfs_dio_private *)KREAD(btrfs, private), bio.bi_private);
    else if (!(dio = BIO_WRAPPER(bio, struct blkdev_dio)))
        dio = KREAD(bio, bi_private);
    kiocb = dio ? (void *)kernel_try_load((u64)dio, 8) : NULL;
    if (!is_direct(kiocb, volume))
        return 0;
    if (btrfs)
        work->io.part.offset = KREAD(btrfs, file_offset) + 1;
    else if (KHAS(struct iomap_dio, size))
        work->io.part.offset = inode_type(KREAD(KREAD(kiocb, ki_filp), f_inode)) == MODE_BLOCK
                                   ? 0
                                   : iomap_offset(dio, kiocb, work->io.part.bytes);
    return (u64)kiocb;
}

INLINE int direct_verdict(u32 hook, struct work *work, struct file *file)
{
    struct inode *inode = KREAD(file, f_inode);
    bool raw = inode_type(inode) == MODE_BLOCK;

    return verdict(work, CAUSE_DIRECT, file_id(hook, (u64)file, work->viewer ?: current_viewer()),
                   raw ? device_offset(work->bio, inode) : work->io.part.offset);
}

HOT int classify_direct(u32 hook)
{
    struct kiocb *kiocb = (void *)find_kiocb(hook);
    struct work *work = work_of(hook);

    if (!work || !kiocb)
        return VERDICT_NOT_THIS;
    bool own = on_current_stack((u64)kiocb); /* the thread waits for it */
    const struct intent *intent = own ? NULL : intent_find((u64)kiocb);

    if (intent && (intent->token == uring_token((u64)kiocb) ||
                   (current_is_kernel() && intent->token == aio_token(kiocb))))
        adopt_intent(work, intent);
    else if (current_is_kernel())
        adopt_sleeper(hook, (u64)kiocb);
    return direct_verdict(hook, work, KREAD(kiocb, ki_filp));
}

/* The end of the bytes that the current call reads from `file`, or 0 if it is not such a call. */
GLOBAL u64 asked_end(u64 address)
{
    struct kiocb *request = (void *)current_uring_request();
    struct pt_regs *regs = probe_user_regs();
    struct file *file = (void *)address;
    int syscall = current_syscall();
    u64 position = regs_argument(regs, 3), length = regs_argument(regs, 2);

    if (!file)
        return 0;
    if (request && KREAD(request, ki_filp) == file && KHAS(struct io_rw, len))
        return KREAD(request, ki_pos) + KREAD((struct io_rw *)request, len);
    if (syscall == __NR_read || syscall == __NR_readv || position == ~0ULL)
        position = KREAD(file, f_pos);
    /* Of several buffers, only the first is counted. */
    if (syscall == __NR_readv || syscall == __NR_preadv || syscall == __NR_preadv2)
        bpf_probe_read_user(&length, sizeof(length), (void *)regs_argument(regs, 1) + sizeof(u64));
    else if (syscall != __NR_read && syscall != __NR_pread64)
        return 0;
    return position + length;
}

INLINE bool asks_for_readahead(int syscall)
{
    return syscall == __NR_readahead || syscall == __NR_fadvise64 || syscall == __NR_madvise;
}

/* Why the current thread reads these bytes into a page cache. */
GLOBAL int read_cause(u64 mapping, u64 file, u64 offset, u64 bytes)
{
    const struct demand *demand = demand_slot();
    int syscall = current_syscall(), wanted = syscall == -1 ? CAUSE_FAULT : CAUSE_CACHE_MISS;
    u64 end = asked_end(file);

    if (asks_for_readahead(syscall))
        return CAUSE_READAHEAD;
    if (demand && demand->thread == (u64)current_task() && demand->mapping == mapping &&
        offset < demand->end && offset + bytes > demand->start)
        return wanted;
    if (end)
        return offset < end ? wanted : CAUSE_READAHEAD;
    return config.has_demand_hooks ? CAUSE_READAHEAD : wanted;
}

GLOBAL int classify_cache_read(u32 hook, u64 folio, u64 within)
{
    u64 mapping = folio_mapping(folio), index = folio_index(folio), file = open_file_of(mapping);
    u64 offset = (index << probe_config.page_shift) + within;
    struct work *work = work_of(hook);

    if (!work || (!file && KREAD(KREAD(mapping_inode(mapping), i_sb), s_magic) == BDEVFS_MAGIC))
        return VERDICT_NOT_THIS;
    int cause = read_cause(mapping, file, offset, work->io.part.bytes);
    const struct intent *intent = intent_find(folio_key(mapping, index));

    if (cause == CAUSE_READAHEAD && !(work->io.flags & REQUEST_READAHEAD))
        cause = current_syscall() == -1 ? CAUSE_FAULT : CAUSE_CACHE_MISS;
    if (intent && intent->token == folio && current_is_kernel()) {
        adopt_intent(work, intent);
        cause = intent->thread;
    }
    /* erofs reads compressed data into a cache of its own, or into any pages of the file. */
    bool lent = KREAD(KREAD(mapping_inode(mapping), i_sb), s_magic) == EROFS_MAGIC &&
                KREAD(work->bio, bi_private);

    if (lent && cache_fill_find(bio_volume(work->bio)))
        return VERDICT_NOT_THIS;
    return verdict(work, cause, mapping_file_id(hook, mapping, file), lent ? 0 : offset + 1);
}

/* A read into pages that name no file. Compressed bytes have no offset in it. */
GLOBAL int classify_buffer_read(u32 hook)
{
    struct work *work = work_of(hook);

    if (!work)
        return VERDICT_NOT_THIS;
    struct cache_fill *fill = cache_fill_find(bio_volume(work->bio));
    bool pending = fill && cache_fill_is_pending(fill);

    if (!pending && current_needs_metadata())
        return verdict(work, CAUSE_METADATA, 0, 0);
    if (!fill)
        return VERDICT_NOT_THIS;
    u64 mapping = fill->mapping, file = open_file_of(mapping);

    /* A folio that readahead left empty is read later, when nothing is added. */
    if (!pending && (!file || KREAD((struct file *)file, f_flags) & OPEN_DIRECT))
        return VERDICT_NOT_THIS;
    int cause = read_cause(mapping, file, fill->first_index << probe_config.page_shift,
                           (fill->last_index + 1 - fill->first_index) << probe_config.page_shift);
    int syscall = current_syscall();

    fill->submitted = true;
    /* squashfs makes the caller wait even for what it reads ahead. */
    if (cause == CAUSE_READAHEAD && !(work->io.flags & REQUEST_READAHEAD) &&
        !asks_for_readahead(syscall))
        cause = syscall == -1 ? CAUSE_FAULT : CAUSE_CACHE_MISS;
    int found = verdict(work, cause, mapping_file_id(hook, mapping, file), 0);

    return pending ? found : VERDICT_INFERS_ACTOR;
}

/* The first eight bytes. */
INLINE u64 current_name(void)
{
    return kernel_load(KADDR(current_task(), comm), 8);
}

INLINE bool current_is_jbd2(void)
{
    return current_is_kernel() && (current_name() & 0xffffffffffULL) == JBD2_NAME;
}

INLINE bool current_is_syncing(void)
{
    int syscall = current_syscall();

    return (syscall == __NR_fsync || syscall == __NR_fdatasync) && current_role() != ROLE_OWN;
}

INLINE u64 call_file_id(u32 hook, u32 volume)
{
    struct file *file = (void *)call_file();

    return file_fits(file, volume) ? probe_file_id(hook, file) : 0;
}

/* What a file system writes for itself is for many callers at once, so it is always inferred. */
GLOBAL int classify_metadata(u32 hook, u32 volume, u32 tree)
{
    struct work *work = work_of(hook);

    if (!work)
        return VERDICT_DONE;
    if (work->io.op == OP_READ)
        return verdict(work, CAUSE_METADATA, 0, 0);
    /* Initialising a new file system is nobody else's doing. */
    if (current_is_kernel() && current_name() == LAZY_INIT_NAME) {
        verdict(work, CAUSE_METADATA, 0, 0);
        return VERDICT_NEEDS_ACTOR;
    }
    bool syncing = current_is_syncing();
    bool journal = (KREAD(work->bio, bi_opf) & JOURNAL_FLAGS) == JOURNAL_FLAGS ||
                   current_is_jbd2() || (tree && syncing);
    enum cause cause = journal ? CAUSE_JOURNAL : CAUSE_METADATA;

    if (syncing) {
        verdict(work, cause, call_file_id(hook, volume), 0);
        return VERDICT_INFERS_ACTOR;
    }
    work->io.part.origin = PENDING_ORIGIN(cause, volume);
    return VERDICT_DONE;
}

/* A folio under I/O of its own is locked and empty for a read, and flagged for a write. */
GLOBAL int classify_memory(u32 hook)
{
    struct work *work = work_of(hook);
    u64 within;

    if (!work)
        return VERDICT_NOT_THIS;
    rewind_bio(work);
    u64 folio = folio_at(work, &within), flags = kernel_load(folio, 8);
    /* A page that is in no page cache may hold anything in that place. */
    u64 mapping = is_mapping(folio_mapping(folio)) ? folio_mapping(folio) : 0;
    struct inode *inode = mapping_inode(mapping);
    bool reading = work->io.op == OP_READ;
    bool busy = reading ? FOLIO_HAS(flags, PG_locked) && !FOLIO_HAS(flags, PG_uptodate)
                        : FOLIO_HAS(flags, PG_writeback);

    if (busy && FOLIO_HAS(flags, PG_swapbacked)) {
        work->made.volume = bio_volume(work->bio);
        int found = verdict(work, CAUSE_SWAP, 0, 0);

        return reading ? found : VERDICT_NEEDS_ACTOR;
    }
    if (mapping && is_btrfs_tree(inode))
        return classify_metadata(hook, super_volume(KREAD(inode, i_sb)), true);
    if (!mapping || work->io.flags & REQUEST_META)
        return VERDICT_NOT_THIS;
    if (KREAD(KREAD(inode, i_sb), s_magic) == BDEVFS_MAGIC &&
        !(reading ? open_file_of(mapping) : (u64)dirty_find(mapping, folio_index(folio)) != 0))
        return classify_metadata(hook, bio_volume(work->bio), false);
    if (reading)
        return busy ? classify_cache_read(hook, folio, within) : VERDICT_NOT_THIS;
    /* jbd2 and buffer heads write a file's pages without the flag. */
    if (!busy &&
        (!KREAD(KREAD(inode, i_sb), s_bdev) ||
         (!current_is_kernel() && KREAD((struct file *)call_file(), f_flags) & OPEN_DIRECT)))
        return VERDICT_NOT_THIS;
    gather_writeback(hook, work);
    return VERDICT_DONE;
}

/* The front of a bio that btrfs has split names the whole in its private data. */
INLINE struct compressed_bio *compressed_bio_of(struct btrfs_bio *btrfs)
{
    if (!KHAS(struct compressed_bio, bbio))
        return NULL;
    u64 wrapped = KOFFSET(struct compressed_bio, bbio.bio);
    struct btrfs_bio *whole =
        KREAD(KREAD(btrfs, bio.bi_pool), front_pad) == wrapped ? btrfs : KREAD(btrfs, private);

    return KTRY(KTRY(whole, bio.bi_pool), front_pad) == wrapped &&
                   KTRY(whole, inode) == KREAD(btrfs, inode)
               ? KCONTAINER(whole, struct compressed_bio, bbio)
               : NULL;
}

/* Sets work->extent to what a write of btrfs holds, if that is a compressed extent. */
GLOBAL int find_compressed_extent(u32 hook)
{
    struct work *work = work_of(hook);
    struct compressed_bio *compressed = NULL;
    struct inode *inode = NULL;
    struct btrfs_bio *btrfs;

    if (!work || !KHAS(struct compressed_bio, len))
        return false;
    if (KHAS(struct btrfs_bio, inode) && (btrfs = (void *)btrfs_bio_of((u64)work->bio))) {
        compressed = compressed_bio_of(btrfs);
        inode = btrfs_bio_inode(btrfs);
    } else if (KHAS(struct compressed_bio, inode) && (btrfs = older_btrfs_bio_of(work->bio))) {
        compressed = KREAD(btrfs, private);
        inode = KTRY(compressed, inode);
    }
    work->extent = (struct compressed_extent){(u64)KTRY(inode, i_mapping), KTRY(compressed, start),
                                              KTRY(compressed, len), 0};
    return is_mapping(work->extent.mapping) && is_btrfs(KREAD(inode, i_sb)) && work->extent.bytes &&
           work->extent.bytes <= MAX_COMPRESSED_EXTENT;
}

/* Compressed btrfs data travels in pages of its own; the bio still names its place in the file. */
GLOBAL int classify_compressed(u32 hook)
{
    struct work *work = work_of(hook);
    struct btrfs_bio *btrfs = work ? (void *)btrfs_bio_of((u64)work->bio) : NULL;

    if (!KHAS(struct btrfs_bio, inode) || !work || !btrfs)
        return VERDICT_NOT_THIS;
    struct inode *inode = btrfs_bio_inode(btrfs);
    u64 mapping = (u64)KREAD(inode, i_mapping), offset = KREAD(btrfs, file_offset);

    if (inode_type(inode) != MODE_REGULAR)
        return VERDICT_NOT_THIS;
    if (work->io.op == OP_READ) {
        struct compressed_bio *compressed = compressed_bio_of(btrfs);
        u64 file = open_file_of(mapping);
        int cause = read_cause(mapping, file, offset,
                               compressed ? KREAD(compressed, len) : work->io.part.bytes);

        return verdict(work, cause, mapping_file_id(hook, mapping, file), offset + 1);
    }
    work->io.part.origin = file_origin(hook, mapping);
    work->io.part.offset = offset + 1;
    return VERDICT_DONE;
}

/* The first argument of a sleeping thread's call, as a file. */
INLINE struct file *sleeper_file(struct task_struct *task)
{
    struct pt_regs *regs =
        (void *)((u64)KREAD(task, stack) + (u64)probe_user_regs() - (u64)CURRENT(stack));
    struct fdtable *table = KREAD(KREAD(task, files), fdt);
    u32 fd = regs_argument(regs, 0);

    if (regs_syscall(regs) < 0 || fd >= KREAD(table, max_fds))
        return NULL;
    return (void *)kernel_load((u64)KREAD(table, fd) + (u64)fd * sizeof(void *), 8);
}

/* Bios that lead to no kernel object: the call in progress is all there is to go by. */
GLOBAL int classify_by_call(u32 hook)
{
    struct work *work = work_of(hook);

    if (!work)
        return VERDICT_DONE;
    u32 volume = bio_volume(work->bio);
    struct file *file = (void *)call_file();
    bool moves_data = work->io.op <= OP_WRITE && !(work->io.flags & REQUEST_ZEROES);
    u64 sleeper = current_is_kernel() ? adopt_sleeper(hook, (u64)KREAD(work->bio, bi_private)) : 0;

    if (sleeper)
        file = sleeper_file((void *)sleeper);
    bool raw = inode_type(KREAD(file, f_inode)) == MODE_BLOCK;

    if (file_fits(file, volume) && (moves_data ? KREAD(file, f_flags) & OPEN_DIRECT : raw)) {
        int found = direct_verdict(hook, work, file);

        /* A device's node has no other I/O; a file system may have, within the same call. */
        return found == VERDICT_NEEDS_ACTOR && !raw ? VERDICT_INFERS_ACTOR : found;
    }
    if (!moves_data && !current_is_kernel())
        return verdict(work, CAUSE_METADATA, call_file_id(hook, volume), 0);
    if (!moves_data || current_is_jbd2())
        return classify_metadata(hook, volume, false);
    verdict(work, CAUSE_UNKNOWN, 0, 0);
    return current_is_kernel() ? VERDICT_HAS_ACTOR : VERDICT_INFERS_ACTOR;
}

INLINE int classify(u32 hook, struct work *work)
{
    bool moves_data = work->io.op <= OP_WRITE && !(work->io.flags & REQUEST_ZEROES);
    int found = VERDICT_NOT_THIS;

    if (work->io.op == OP_FLUSH)
        return VERDICT_DONE;
    if (moves_data && (found = classify_direct(hook)))
        return found;
    if (inherit_origin(hook, work->bio))
        return VERDICT_DONE;
    if (moves_data && (found = classify_memory(hook)))
        return found;
    if (work->io.flags & REQUEST_META)
        return classify_metadata(hook, bio_volume(work->bio), false);
    if (moves_data && work->io.op == OP_WRITE && find_compressed_extent(hook)) {
        gather_compressed(hook, work);
        return VERDICT_DONE;
    }
    if (moves_data && (found = classify_compressed(hook)))
        return found;
    if (work->io.op == OP_READ && (found = classify_buffer_read(hook)))
        return found;
    return classify_by_call(hook);
}

/* Who asks for the cache flushes that go with a bio. platio's own sync is for the target. */
GLOBAL int find_flush_origin(u32 hook, u64 kernel_stack)
{
    struct work *work = work_of(hook);
    int syscall = current_syscall();

    if (!work)
        return 0;
    u32 volume = bio_volume(work->bio);

    if (work->io.part.origin & PENDING_BIT)
        volume = PENDING_VOLUME(work->io.part.origin);
    if (current_is_kernel() || current_role() == ROLE_OWN) {
        work->io.flush_origin = PENDING_ORIGIN(CAUSE_SYNC, volume);
    } else {
        origin_begin(work);
        find_actor(hook);
        work->made.origin.kernel_stack = kernel_stack;
        work->made.origin.file = syscall == __NR_syncfs ? 0 : call_file_id(hook, volume);
        work->io.flush_origin = origin_id(hook, CAUSE_SYNC);
    }
    if (work->io.op == OP_FLUSH)
        work->io.part.origin = work->io.flush_origin;
    return 0;
}

/* Completes work->io, whose other fields describe work->bio. */
INLINE void find_origin(u64 *ctx, u32 hook, struct work *work)
{
    origin_begin(work);
    int found = classify(hook, work);
    bool flushes = work->io.flags & (REQUEST_PREFLUSH | REQUEST_FUA) && !work->io.flush_origin;
    u64 kernel_stack = 0;

    if (found == VERDICT_NEEDS_ACTOR || found == VERDICT_INFERS_ACTOR)
        take_actor(hook);
    if (found == VERDICT_INFERS_ACTOR)
        work->made.origin.basis = BASIS_INFERRED;
    if ((found != VERDICT_DONE && work->target) || (flushes && current_is_target()))
        kernel_stack = stack_kernel(ctx, hook);
    if (found != VERDICT_DONE) {
        work->made.origin.kernel_stack = kernel_stack;
        work->io.part.origin = identify_origin(hook, work->made.origin.cause);
    }
    if (flushes)
        find_flush_origin(hook, kernel_stack);
}
