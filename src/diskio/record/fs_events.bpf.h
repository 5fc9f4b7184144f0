/* Reports who syncs and changes metadata, for journal_attribution.h; and whom dirty data stalls. */
#pragma once

#include "diskio/record/disks.bpf.h"
#include "diskio/record/io_owner.bpf.h"
#include "diskio/record/open_file.bpf.h"

/* A thread that keeps changing metadata is sampled this often. */
#define CHANGE_INTERVAL_NS (200 * NS_PER_US)

struct last_change {
    u64 thread, super, volume, time_ns;
};

/* The last change that each CPU reported. */
PROBE_MAP(last_changes, PERCPU_ARRAY, struct last_change, 1, 0);

INLINE bool send_fs_event(u32 kind, u32 volume, const struct origin_record *origin, u64 duration_ns)
{
    struct fs_event *event = probe_reserve(sizeof(*event));

    if (!event) {
        probe_count(COUNTER_LOST_FS_EVENTS, 1);
        return false;
    }
    *event = (struct fs_event){
        kind,         volume,        bpf_ktime_get_ns(), duration_ns, (u64)current_task(),
        origin->task, origin->stack, origin->file};
    probe_submit(event);
    return true;
}

/* Without the file system's own structures, the current call's file has to name it. */
GLOBAL u32 followed_volume(u32 hook, u64 address)
{
    struct super_block *super =
        address ? (void *)address : KREAD(KREAD((struct file *)call_file(), f_inode), i_sb);
    struct gendisk *disk = KREAD(KREAD(super, s_bdev), bd_disk);

    if (!super || current_is_kernel() ||
        (config.filtered && !is_btrfs(super) && !followed_disk(hook, disk)))
        return 0;
    return super_volume(super);
}

/* `inode` is the file acted on, or 0 for that of the current call. */
GLOBAL int report_fs_event(u32 hook, u32 kind, u32 volume, u64 inode)
{
    struct hook_scratch *scratch = scratch_of(hook);
    u64 mapping = (u64)KREAD((struct inode *)inode, i_mapping);

    if (!scratch)
        return 0;
    origin_begin(scratch);
    find_owner(hook);
    scratch->new_origin.record.file =
        inode ? mapping_file_id(mapping, open_file_of(mapping)) : call_file_id(volume);
    return send_fs_event(kind, volume, &scratch->new_origin.record, 0);
}

/* Syncing a whole file system, as platio's --flush may, leaves the charge with the changers. */
INLINE bool syncs_for_others(void)
{
    int syscall = current_syscall();

    return syscall == __NR_sync || syscall == __NR_syncfs || current_role() == ROLE_OWN;
}

INLINE int sync_began(u32 hook, u32 kind, struct super_block *super, struct inode *inode)
{
    u32 volume = followed_volume(hook, (u64)super);

    if (probe_config.lean && kind == EVENT_SYNC_BEGIN)
        probe_call_began();
    return volume && !syncs_for_others() ? report_fs_event(hook, kind, volume, (u64)inode) : 0;
}

INLINE int sync_ended(struct inode *inode)
{
    u32 volume = super_volume(KREAD(inode, i_sb));

    if (probe_config.lean)
        probe_call_ended();
    return !current_is_kernel() &&
           send_fs_event(EVENT_SYNC_END, volume, &(struct origin_record){0}, 0);
}

INLINE bool only_reads(int syscall)
{
    return syscall == __NR_read || syscall == __NR_pread64 || syscall == __NR_readv ||
           syscall == __NR_preadv || syscall == __NR_preadv2 || syscall == __NR_mmap ||
           syscall == __NR_getdents64 || syscall == __NR_readlinkat;
}

INLINE int metadata_changed(u32 hook, struct super_block *super, struct inode *inode)
{
    struct last_change *last = map_at(&last_changes, 0);

    if (!last || current_is_kernel())
        return 0;
    u64 now = last->thread == (u64)current_task() ? bpf_ktime_get_ns() : 0;
    bool too_soon = now && now - last->time_ns < CHANGE_INTERVAL_NS;
    u32 volume = too_soon && super && last->super == (u64)super ? last->volume
                                                                : followed_volume(hook, (u64)super);

    if (!volume)
        return 0;
    follow_copy_up();
    if (too_soon && last->volume == volume)
        return 0;
    int syscall = current_syscall();

    /* What a sync changes, it changes for those who wrote before it. */
    if (syscall == __NR_sync || syscall == __NR_syncfs ||
        (syscall == __NR_fsync && current_role() == ROLE_OWN))
        return 0;
    *last =
        (struct last_change){(u64)current_task(), (u64)super, volume, now ?: bpf_ktime_get_ns()};
    return report_fs_event(hook, only_reads(syscall) ? EVENT_ACCESS : EVENT_CHANGE, volume,
                           inode_type(inode) == MODE_REGULAR ? (u64)inode : 0);
}

INLINE int writer_paused(u64 jiffies)
{
    struct hook_scratch *scratch = scratch_of(HOOK_STALL);

    if (!scratch || !probe_recording())
        return 0;
    origin_begin(scratch);
    find_owner(HOOK_STALL);
    scratch->new_origin.record.file = probe_file_id((struct file *)call_file());
    return send_fs_event(EVENT_STALL, 0, &scratch->new_origin.record, jiffies * config.jiffy_ns);
}
