/* The origin of a read into the page cache, and whether it is a miss, a fault or readahead. */
#pragma once

#include "diskio/record/cache_fill.bpf.h"
#include "diskio/record/classification.bpf.h"

#define REQUESTED_RANGE_SLOTS (1 << 12)

/* The bytes that a thread needs now, as against those that are read ahead with them. */
struct requested_range {
    u64 thread, mapping, start, end;
};

PROBE_MAP(requested_ranges, ARRAY, struct requested_range, REQUESTED_RANGE_SLOTS, 0);

INLINE struct requested_range *requested_range_slot(void)
{
    return map_at(&requested_ranges, slot_for((u64)current_task(), REQUESTED_RANGE_SLOTS));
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
    const struct requested_range *range = requested_range_slot();
    int syscall = current_syscall(), wanted = syscall == IN_FAULT ? CAUSE_FAULT : CAUSE_CACHE_MISS;
    u64 end = asked_end(file);

    if (asks_for_readahead(syscall))
        return CAUSE_READAHEAD;
    if (range && range->thread == (u64)current_task() && range->mapping == mapping &&
        offset < range->end && offset + bytes > range->start)
        return wanted;
    if (end)
        return offset < end ? wanted : CAUSE_READAHEAD;
    return config.sees_requested_ranges ? CAUSE_READAHEAD : wanted;
}

GLOBAL int classify_cache_read(u32 hook, u64 folio, u64 within)
{
    u64 mapping = folio_mapping(folio), index = folio_index(folio), file = open_file_of(mapping);
    u64 offset = (index << probe_config.page_shift) + within;
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || (!file && KREAD(KREAD(mapping_inode(mapping), i_sb), s_magic) == BDEVFS_MAGIC))
        return CLASS_NO_MATCH;
    int cause = read_cause(mapping, file, offset, scratch->io.part.bytes);
    const struct saved_caller *caller = saved_caller_find(folio_key(mapping, index));

    if (cause == CAUSE_READAHEAD && !(scratch->io.flags & REQUEST_READAHEAD))
        cause = current_syscall() == IN_FAULT ? CAUSE_FAULT : CAUSE_CACHE_MISS;
    if (caller && caller->token == folio && current_is_kernel()) {
        adopt_caller(scratch, caller);
        cause = caller->cause;
    }
    /* erofs reads compressed data into a cache of its own, or into any pages of the file. */
    bool lent = KREAD(KREAD(mapping_inode(mapping), i_sb), s_magic) == EROFS_MAGIC &&
                KREAD(scratch->bio, bi_private);

    if (lent && cache_fill_find(bio_volume(scratch->bio)))
        return CLASS_NO_MATCH;
    return classified(scratch, cause, mapping_file_id(mapping, file), lent ? 0 : offset + 1);
}

/* A read into pages that name no file. Compressed bytes have no offset in it. */
GLOBAL int classify_buffer_read(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return CLASS_NO_MATCH;
    struct cache_fill *fill = cache_fill_find(bio_volume(scratch->bio));
    bool pending = fill && cache_fill_is_pending(fill);

    if (!pending && current_needs_metadata())
        return classified(scratch, CAUSE_METADATA, 0, 0);
    if (!fill)
        return CLASS_NO_MATCH;
    u64 mapping = fill->mapping, file = open_file_of(mapping);

    /* A folio that readahead left empty is read later, when nothing is added. */
    if (!pending && (!file || KREAD((struct file *)file, f_flags) & OPEN_DIRECT))
        return CLASS_NO_MATCH;
    int cause = read_cause(mapping, file, fill->first_index << probe_config.page_shift,
                           (fill->last_index + 1 - fill->first_index) << probe_config.page_shift);
    int syscall = current_syscall();

    fill->submitted = true;
    /* squashfs makes the caller wait even for what it reads ahead. */
    if (cause == CAUSE_READAHEAD && !(scratch->io.flags & REQUEST_READAHEAD) &&
        !asks_for_readahead(syscall))
        cause = syscall == IN_FAULT ? CAUSE_FAULT : CAUSE_CACHE_MISS;
    int found = classified(scratch, cause, mapping_file_id(mapping, file), 0);

    return pending ? found : CLASS_INFERS_OWNER;
}
