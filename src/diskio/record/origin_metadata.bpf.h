/* The origin of a file system's own I/O, and of cache flushes. journal_attribution.h infers most.
 */
#pragma once

#include "diskio/record/classification.bpf.h"
#include "diskio/record/directory.bpf.h"

#define JOURNAL_FLAGS (REQ_META | REQ_SYNC | REQ_IDLE)

INLINE bool current_is_syncing(void)
{
    int syscall = current_syscall();

    return (syscall == __NR_fsync || syscall == __NR_fdatasync) && current_role() != ROLE_OWN;
}

/* What a file system writes for itself is for many callers at once, so it is always inferred. */
GLOBAL int classify_metadata(u32 hook, u32 volume, u32 tree)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return CLASS_DONE;
    if (scratch->io.op == OP_READ)
        return classified(scratch, CAUSE_METADATA, directory_read_by((u64)scratch->bio), 0);
    /* Initialising a new file system is nobody else's doing. */
    if (current_is_kernel_thread("ext4lazy")) {
        classified(scratch, CAUSE_METADATA, 0, 0);
        return CLASS_NEEDS_OWNER;
    }
    bool syncing = current_is_syncing();
    bool journal = (KREAD(scratch->bio, bi_opf) & JOURNAL_FLAGS) == JOURNAL_FLAGS ||
                   current_is_jbd2() || (tree && syncing);
    enum cause cause = journal ? CAUSE_JOURNAL : CAUSE_METADATA;

    if (syncing) {
        classified(scratch, cause, call_file_id(volume), 0);
        return CLASS_INFERS_OWNER;
    }
    scratch->io.part.origin = PENDING_ORIGIN(cause, volume);
    return CLASS_DONE;
}

/* Who asks for the cache flushes that go with a bio. platio's own sync is for the target. */
GLOBAL int find_flush_origin(u32 hook, u64 kernel_stack)
{
    struct hook_scratch *scratch = scratch_of(hook);
    int syscall = current_syscall();

    if (!scratch)
        return 0;
    u32 volume = bio_volume(scratch->bio);

    if (scratch->io.part.origin & PENDING_BIT)
        volume = PENDING_VOLUME(scratch->io.part.origin);
    if (current_is_kernel() || current_role() == ROLE_OWN) {
        scratch->io.flush_origin = PENDING_ORIGIN(CAUSE_SYNC, volume);
    } else {
        origin_begin(scratch);
        find_owner(hook);
        scratch->new_origin.record.kernel_stack = kernel_stack;
        scratch->new_origin.record.file = syscall == __NR_syncfs ? 0 : call_file_id(volume);
        scratch->io.flush_origin = origin_id(hook, CAUSE_SYNC);
    }
    if (scratch->io.op == OP_FLUSH)
        scratch->io.part.origin = scratch->io.flush_origin;
    return 0;
}
